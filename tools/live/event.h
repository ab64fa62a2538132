/* Something that has just been judged. It stands alone, and is a counted reference. */
#ifndef LIVE_EVENT_H
#define LIVE_EVENT_H

#include "summary/analysis.h"

enum event_kind {
	EVENT_STARTED,
	EVENT_STALL,
	EVENT_HANG,
	EVENT_RESUMED,
	EVENT_ENDED,
};

/* Its text comes from the trace and is not sanitised. */
struct live_event {
	enum event_kind kind;
	struct process process; /* without its lists; `index` counts all that were followed */
	int64_t wall_ns;	/* or UNKNOWN_NS */

	struct outlier stall;

	struct hang {
		struct silence
			silence; /* only its length so far, step, threads and `in_collective` */
		bool missed_collective; /* other ranks hang in one that it has not begun */
		enum cause cause;
		const char *culprit, *place, *advice; /* each may be NULL */
		const char *evidence;
	} hang;

	/* What the pointers above lead into. */
	struct process culprit_process;
	struct outlier *original;
	GHashTable *texts;
	GStringChunk *own_texts; /* or NULL */
};

/* `texts` holds the process's strings, and `ns` is on its clock. */
struct live_event *event_new(enum event_kind kind, const struct process *process, size_t number,
			     GHashTable *texts, int64_t ns);
void event_set_stall(struct live_event *event, struct outlier *outlier);
/* `finding` is NULL if all that is known is that the trace has stopped growing. */
void event_set_hang(struct live_event *event, const struct analysis *analysis,
		    const struct finding *finding, int64_t silent_ns);

struct live_event *event_ref(struct live_event *event);
void event_unref(struct live_event *event);

/* As users see them: "stall", "resumed" and so on. */
const char *event_name(enum event_kind kind);

#endif
