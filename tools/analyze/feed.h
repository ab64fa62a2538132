/* A source's events, read ahead on a second thread: reading is a third of a report's work. */
#ifndef ANALYZE_FEED_H
#define ANALYZE_FEED_H

#include <glib.h>

#include "../read/source.h"

/* How far the reader may be ahead, over all sources. */
#define FEED_MAX_EVENTS 65536

struct feed {
	struct source *source;
	GThreadPool *reader;
	GAsyncQueue *filled;
	struct batch *batch; /* the one being taken */
	const struct cudalat_event *at, *end;
	size_t batch_events;
	double done; /* as the source's */
};

/* One thread reads for all feeds, since sources of one format may share their state. Or NULL. */
GThreadPool *feed_reader_new(size_t sources);
/* Once all its feeds have given their last event. */
void feed_reader_free(GThreadPool *reader);

/* From here on only the reader may touch the source. `sources` share the memory for batches. */
void feed_open(struct feed *feed, GThreadPool *reader, struct source *source, size_t sources);
bool feed_take_batch(struct feed *feed);

/* Valid until the next call. NULL at the end, where the feed releases what it holds. */
static inline const struct cudalat_event *feed_next(struct feed *feed)
{
	return feed->at < feed->end || feed_take_batch(feed) ? feed->at++ : NULL;
}

static inline bool feed_has_ended(const struct feed *feed)
{
	return !feed->filled;
}

#endif
