/* A source's events, read ahead on a second thread: reading is a third of a report's work. */
#ifndef ENGINE_FEED_H
#define ENGINE_FEED_H

#include <glib.h>

#include "read/source.h"
#include "util/prefetch.h"

/* How far the feeder may be ahead, over all sources. */
#define FEED_MAX_EVENTS 65536

struct feed {
	struct feeder *feeder;
	int64_t offset_ns; /* from the source's clock to the job's */

	struct batch *batch; /* the one being taken */
	const struct cudalat_event *at, *end;
	double done; /* as the source's */
	bool has_ended;

	/* The feeder's. */
	struct source *source;
	GQueue filled;
	int64_t complete_ns;
};

struct feeder *feeder_new(size_t sources);
/* Begins to read ahead, once all feeds are open and have their `offset_ns`. None may say "not yet".
 */
void feeder_start(struct feeder *feeder);
/* If it was started, only once all its feeds have ended. */
void feeder_free(struct feeder *feeder);

/* From here on only the feed may touch the source. With no feeder, it is read as it is asked. */
void feed_open(struct feed *feed, struct feeder *feeder, struct source *source);
void feed_close(struct feed *feed);
/* False if there are no events: see `has_ended`. */
bool feed_take_batch(struct feed *feed);

/* Valid until the next call. NULL at the end if `has_ended` is then set, or else "not yet". */
static inline const struct cudalat_event *feed_next(struct feed *feed)
{
	if (!feed->feeder) {
		const struct cudalat_event *event =
			feed->has_ended ? NULL : feed->source->next(feed->source);

		feed->has_ended = !event && feed->source->has_ended;
		return event;
	}
	if (feed->at == feed->end && !feed_take_batch(feed))
		return NULL;
	/* The events lie in the other thread's cache. */
	prefetch_ahead(feed->at);
	return feed->at++;
}

static inline double feed_done(const struct feed *feed)
{
	return feed->feeder ? feed->done : feed->source->done;
}

#endif
