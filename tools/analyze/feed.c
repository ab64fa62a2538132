#include "feed.h"

#include <cudalat/packet.h>

#define BATCHES 4
#define UNTHREADED_EVENTS 64
/* With more, each gets too little ahead, and the two threads only wait for each other. */
#define MOST_SOURCES 4
#define TEXT_BYTES_PER_EVENT 64

struct batch {
	struct feed *feed;
	GStringChunk *texts;
	double done;
	size_t count; /* 0 past the source's end */
	struct cudalat_event events[];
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

static void fill(void *pointer, G_GNUC_UNUSED void *unused)
{
	struct batch *batch = pointer;
	struct feed *feed = batch->feed;
	struct source *source = feed->source;
	const size_t most = feed->batch_events;
	size_t count = 0, text_bytes = 0;

	g_string_chunk_clear(batch->texts);
	while (source && count < most && text_bytes < most * TEXT_BYTES_PER_EVENT) {
		const struct cudalat_event *event = source->next(source);

		if (!event) {
			feed->source = source = NULL;
			break;
		}
		batch->events[count] = *event;
		if (event->type < CUDALAT_EVENT_COUNT && cudalat_layouts[event->type].texts)
			text_bytes += copy_texts(batch, &batch->events[count]);
		count++;
	}
	batch->count = count;
	batch->done = source ? source->done : 1;

	/* The last batch lets the other thread close the feed, perhaps before this push returns. */
	GAsyncQueue *filled = g_async_queue_ref(feed->filled);

	g_async_queue_push(filled, batch);
	g_async_queue_unref(filled);
}

GThreadPool *feed_reader_new(size_t sources)
{
	g_autoptr(GError) error = NULL;
	GThreadPool *reader =
		sources <= MOST_SOURCES ? g_thread_pool_new(fill, NULL, 1, TRUE, &error) : NULL;

	if (error)
		g_clear_pointer(&reader, feed_reader_free);
	return reader;
}

void feed_reader_free(GThreadPool *reader)
{
	if (reader)
		g_thread_pool_free(reader, FALSE, TRUE);
}

/* A container at its limit of tasks gives no thread, and still gets its report. */
static void order_filling(struct batch *batch)
{
	if (batch->feed->reader)
		g_thread_pool_push(batch->feed->reader, batch, NULL);
	else
		fill(batch, NULL);
}

void feed_open(struct feed *feed, GThreadPool *reader, struct source *source, size_t sources)
{
	*feed = (struct feed){
		.source = source,
		.reader = reader,
		.filled = g_async_queue_new(),
		.batch_events = reader ? FEED_MAX_EVENTS / BATCHES / sources : UNTHREADED_EVENTS,
	};
	for (int i = 0; i < BATCHES; i++) {
		struct batch *batch =
			g_malloc(sizeof(*batch) + feed->batch_events * sizeof(*batch->events));

		batch->feed = feed;
		batch->texts = g_string_chunk_new(4096);
		order_filling(batch);
	}
}

static void free_batch(struct batch *batch)
{
	g_string_chunk_free(batch->texts);
	g_free(batch);
}

bool feed_take_batch(struct feed *feed)
{
	if (feed_has_ended(feed))
		return false;
	if (feed->batch)
		order_filling(feed->batch);
	feed->batch = g_async_queue_pop(feed->filled);
	feed->done = feed->batch->done;
	if (feed->batch->count) {
		feed->at = feed->batch->events;
		feed->end = feed->at + feed->batch->count;
		return true;
	}
	g_clear_pointer(&feed->batch, free_batch);
	for (int i = 1; i < BATCHES; i++)
		free_batch(g_async_queue_pop(feed->filled));
	g_clear_pointer(&feed->filled, g_async_queue_unref);
	feed->at = feed->end = NULL;
	return false;
}
