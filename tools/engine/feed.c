#include "feed.h"

#include <cudalat/packet.h>

#include "util/interval.h"

#define MIN_BATCH_EVENTS 64
#define MAX_BATCH_EVENTS 4096
#define TEXT_BYTES_PER_EVENT 64

struct batch {
	GStringChunk *texts;
	int64_t complete_ns; /* the source's watermark after it */
	double done;
	bool last;
	size_t count;
	struct cudalat_event events[];
};

struct feeder {
	GThread *thread; /* or NULL */
	size_t batch_events, most_batches;

	GMutex lock; /* for the rest, and the feeder's part of each feed */
	GCond may_read, has_read;
	GPtrArray *unfinished; /* feeds whose source has more */
	struct feed *next_due; /* or NULL, if that is to be worked out again */
	GQueue spare;
	size_t batches_out;
	/* Sources of one format may share their state, so only one is read at a time. */
	struct feed *being_read;
	bool must_yield;
};

/* A source's strings last only until its next event. Returns their size. */
static size_t copy_texts(struct batch *batch, struct cudalat_event *event)
{
	struct cudalat_layout layout = cudalat_layouts[event->type];
	char *member = (char *)event + offsetof(struct cudalat_event, call) + layout.number_bytes;
	size_t bytes = 0;

	for (int i = 0; i < layout.texts; i++, member += sizeof(char *)) {
		const char *text;

		memcpy(&text, member, sizeof(text));
		if (!text)
			continue;
		bytes += strlen(text);
		text = g_string_chunk_insert(batch->texts, text);
		memcpy(member, &text, sizeof(text));
	}
	return bytes;
}

static void fill(struct batch *batch, struct source *source, size_t most)
{
	const struct cudalat_event *event = NULL;
	size_t count = 0, text_bytes = 0;

	g_string_chunk_clear(batch->texts);
	while (count < most && text_bytes < most * TEXT_BYTES_PER_EVENT &&
	       (event = source->next(source))) {
		prefetch_ahead(&batch->events[count]);
		batch->events[count] = *event;
		if (event->type == CUDALAT_EVENT_PROGRESS)
			batch->complete_ns = clamp_time(event->progress.complete_ns);
		else if (event->type < CUDALAT_EVENT_COUNT && cudalat_layouts[event->type].texts)
			text_bytes += copy_texts(batch, &batch->events[count]);
		count++;
	}
	batch->count = count;
	batch->last = !event && source->has_ended;
	batch->done = batch->last ? 1 : source->done;
}

static struct batch *new_batch(size_t events)
{
	struct batch *batch = g_malloc(sizeof(*batch) + events * sizeof(*batch->events));

	batch->texts = g_string_chunk_new(4096);
	return batch;
}

static void free_batch(void *batch)
{
	g_string_chunk_free(((struct batch *)batch)->texts);
	g_free(batch);
}

/* On either thread. It lets go of the lock while it reads. */
static void read_batch(struct feeder *feeder, struct feed *feed)
{
	struct batch *batch = g_queue_pop_head(&feeder->spare);

	if (!batch)
		batch = new_batch(feeder->batch_events);
	batch->complete_ns = feed->complete_ns;
	feeder->batches_out++;
	feeder->being_read = feed;
	g_mutex_unlock(&feeder->lock);
	fill(batch, feed->source, feeder->batch_events);
	g_mutex_lock(&feeder->lock);
	feeder->being_read = NULL;
	if (batch->last)
		g_ptr_array_remove(feeder->unfinished, feed);
	if (batch->last || batch->complete_ns != feed->complete_ns)
		feeder->next_due = NULL;
	feed->complete_ns = batch->complete_ns;
	g_queue_push_tail(&feed->filled, batch);
}

/* The analysis asks for more of a feed when it gets to its watermark, so the lowest is next. */
static struct feed *find_next_due(const struct feeder *feeder)
{
	struct feed *next_due = NULL;

	for (size_t i = 0; i < feeder->unfinished->len; i++) {
		struct feed *feed = feeder->unfinished->pdata[i];

		if (!next_due || feed->complete_ns + feed->offset_ns <
					 next_due->complete_ns + next_due->offset_ns)
			next_due = feed;
	}
	return next_due;
}

static void *read_ahead(void *pointer)
{
	struct feeder *feeder = pointer;

	g_mutex_lock(&feeder->lock);
	while (feeder->unfinished->len) {
		if (feeder->being_read || feeder->must_yield ||
		    feeder->batches_out >= feeder->most_batches) {
			g_cond_wait(&feeder->may_read, &feeder->lock);
			continue;
		}
		if (!feeder->next_due)
			feeder->next_due = find_next_due(feeder);
		read_batch(feeder, feeder->next_due);
		g_cond_signal(&feeder->has_read);
	}
	g_mutex_unlock(&feeder->lock);
	return NULL;
}

struct feeder *feeder_new(size_t sources)
{
	struct feeder *feeder = g_new0(struct feeder, 1);

	/* Each feed holds on to one batch, and those are to take no more than a quarter. */
	feeder->batch_events =
		CLAMP(FEED_MAX_EVENTS / 4 / MAX(sources, 1), MIN_BATCH_EVENTS, MAX_BATCH_EVENTS);
	feeder->most_batches = FEED_MAX_EVENTS / feeder->batch_events;
	feeder->unfinished = g_ptr_array_new();
	g_mutex_init(&feeder->lock);
	g_cond_init(&feeder->may_read);
	g_cond_init(&feeder->has_read);
	return feeder;
}

/* A container at its limit of tasks gives no thread, and still gets its report. */
void feeder_start(struct feeder *feeder)
{
	feeder->thread = g_thread_try_new("cudalat-read", read_ahead, feeder, NULL);
}

void feeder_free(struct feeder *feeder)
{
	g_mutex_lock(&feeder->lock);
	g_cond_signal(&feeder->may_read);
	g_mutex_unlock(&feeder->lock);
	if (feeder->thread)
		g_thread_join(feeder->thread);
	g_queue_clear_full(&feeder->spare, free_batch);
	g_ptr_array_unref(feeder->unfinished);
	g_cond_clear(&feeder->has_read);
	g_cond_clear(&feeder->may_read);
	g_mutex_clear(&feeder->lock);
	g_free(feeder);
}

void feed_open(struct feed *feed, struct feeder *feeder, struct source *source)
{
	*feed = (struct feed){ .source = source, .feeder = feeder };
	if (feeder)
		g_ptr_array_add(feeder->unfinished, feed);
}

void feed_close(struct feed *feed)
{
	g_clear_pointer(&feed->batch, free_batch);
	g_queue_clear_full(&feed->filled, free_batch);
}

/* If the reading thread has no batch ready for this feed, read one on this thread. */
static struct batch *await_batch(struct feeder *feeder, struct feed *feed)
{
	while (g_queue_is_empty(&feed->filled)) {
		feeder->must_yield = feeder->being_read != feed;
		if (feeder->being_read)
			g_cond_wait(&feeder->has_read, &feeder->lock);
		else
			read_batch(feeder, feed);
	}
	feeder->must_yield = false;
	return g_queue_pop_head(&feed->filled);
}

static void give_back_batch(struct feeder *feeder, struct feed *feed)
{
	feed->has_ended = feed->batch->last;
	g_queue_push_head(&feeder->spare, g_steal_pointer(&feed->batch));
	feeder->batches_out--;
}

bool feed_take_batch(struct feed *feed)
{
	struct feeder *feeder = feed->feeder;

	g_mutex_lock(&feeder->lock);
	if (feed->batch)
		give_back_batch(feeder, feed);
	if (!feed->has_ended) {
		feed->batch = await_batch(feeder, feed);
		feed->done = feed->batch->done;
		if (!feed->batch->count)
			give_back_batch(feeder, feed);
	}
	/* Waking it for every batch would cost more than some batches do. */
	if (feeder->batches_out <= feeder->most_batches - feeder->most_batches / 8)
		g_cond_signal(&feeder->may_read);
	g_mutex_unlock(&feeder->lock);
	if (!feed->batch)
		return false;
	feed->at = feed->batch->events;
	feed->end = feed->at + feed->batch->count;
	return true;
}
