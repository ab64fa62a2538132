/* The sparse events that explain stalls. They come late and unordered, so they are sorted. */
#ifndef MODEL_EVIDENCE_H
#define MODEL_EVIDENCE_H

#include "names.h"
#include "util/ring.h"

#define SPAN_KINDS (CUDALAT_SPAN_FORK + 1)

/* Events of one type, sorted by the time at which they end. */
struct log {
	struct ring ring;
	int64_t longest_ns;
};

/* A `sample` event. Those of one instant stay in the order in which they were written. */
struct thread_sample {
	int64_t since_ns, at_ns;
	const char *system_call, *wait_channel, *name;
	int32_t tid, victim, owner;
	uint32_t stack;
	uint8_t role, state, wait, flags;
	char target[52]; /* its end. A job may open files without number, so it is no kept text */
};

struct evidence {
	struct log spans[SPAN_KINDS], thread_times, thread_places, sites, throttles, neighbours;
	struct log samples, stops;
	bool uses_sockets; /* some thread has been seen to wait on one */
};

void evidence_init(struct evidence *evidence);
void evidence_clear(struct evidence *evidence);

/* False if the event makes no sense. */
bool evidence_note(struct evidence *evidence, struct names *names,
		   const struct cudalat_event *event);

/* Drops most of what ended before `ns`. */
void evidence_trim(struct evidence *evidence, int64_t ns);

/* How long the thread wanted a CPU in a reading. If it never slept, that is all the rest. */
int64_t reading_wanting_ns(const struct cudalat_thread_time *time);
/* The least for which it did so within an interval, by the readings so far. */
int64_t evidence_wanting_ns(const struct evidence *evidence, int32_t tid, struct interval during);

struct log_cursor {
	const struct ring *ring;
	uint64_t at, stop;
};

/* Finds the events that may touch the interval. log_next() gives each, and then NULL. */
struct log_cursor log_search(const struct log *log, int64_t start_ns, int64_t end_ns);
const void *log_next(struct log_cursor *cursor);
/* Goes back from there, as far as the log does. */
const void *log_previous(struct log_cursor *cursor);

#endif
