/*
 * Logs each process's collective kernels. They are matched only once all hosts have been read, so
 * all but the latest go into a spill.
 */
#ifndef RANKS_COLLECTIVES_H
#define RANKS_COLLECTIVES_H

#include "numbering.h"
#include "order/order.h"
#include "spill.h"

#define BLOCK_COLLECTIVES 32

/* What a GPU did since the launch of its last collective. */
struct compute {
	int64_t ns, longest_ns; /* of its other kernels */
	char *longest;		/* its name, a GRefString; or NULL */
	int64_t starved_ns;	/* it had nothing to run, since the next launch was still to come */
};

/* Its pointers last as long as its log. */
struct collective {
	int64_t start_ns, end_ns; /* on its process's clock */
	uint64_t correlation;
	uint64_t communicator, sequence; /* if `numbered` */
	const char *name;		 /* mangled; equal names have one address */
	struct compute before;
	bool numbered, is_all_reduce;
};

struct collective_block {
	uint64_t next;
	struct collective items[BLOCK_COLLECTIVES];
};

/* One process's use of one GPU. */
struct track {
	struct compute compute;
	int64_t first_work_ns, busy_until_ns;

	uint64_t count, all_reduces, numbered_all_reduces;
	GHashTable *communicators; /* to how many all-reduces each had */
	/* In order of their end: `blocks` in the spill, and then `tail`. */
	uint64_t first_block, next_block, blocks;
	GArray *tail;
};

struct collective_log {
	size_t process; /* its index */
	struct spill *spill;
	struct track **tracks; /* by device; some may be NULL */
	size_t track_count;
	struct numbering numbering;
	struct {
		struct track *track;
		uint64_t correlation;
	} last_numbered;
	GHashTable *kernels; /* from a struct name to its text */
	GHashTable *longest; /* holds the names of struct compute */
	uint64_t left_out;   /* the spill failed */
	uint64_t whole_graphs;
};

/* The fifth stage: those of the whole job. */
struct collectives {
	GPtrArray *logs;
	struct spill *spill;
};

/* With `others`, which may be NULL, it shares a spill. */
void collectives_init(struct collectives *all, const struct collectives *others);
void collectives_clear(struct collectives *all);
/* The log belongs to `all`. */
struct collective_log *collectives_add_process(struct collectives *all, size_t process);
/* Takes over the logs of processes that have ended. `indexes` has the new index of each. */
void collectives_move(struct collectives *into, struct collectives *from, const size_t *indexes);

void collective_log_add_any(struct collective_log *log, const struct process *process,
			    const struct launch *launch, bool is_reported);

/* Returns whether it is the longest kernel so far. */
static inline bool track_add_work(struct track *track, const struct call *call,
				  const struct work *work)
{
	int64_t ns = work->kind <= CUDALAT_OPERATION_GRAPH && !work->name->collective
			     ? work->end_ns - work->start_ns
			     : 0;

	track->compute.starved_ns +=
		MAX(MIN(call->exit_ns, work->start_ns) - track->busy_until_ns, 0);
	track->busy_until_ns = MAX(track->busy_until_ns, work->end_ns);
	track->compute.ns = MIN(track->compute.ns + ns, END_OF_TIME);
	return ns > track->compute.longest_ns;
}

void track_set_longest(struct track *track, const struct work *work);

/* Takes every settled entry. Nearly all are one ordinary kernel, which is only summed. */
static inline void collective_log_add(struct collective_log *log, const struct process *process,
				      const struct launch *launch, bool is_reported)
{
	const struct work *work = launch->work;
	struct track *track =
		work && work->device < log->track_count ? log->tracks[work->device] : NULL;

	if (!track || !is_reported || work->kind != CUDALAT_OPERATION_KERNEL ||
	    work->name->collective || launch->entry->work_count > 1)
		collective_log_add_any(log, process, launch, is_reported);
	else if (track_add_work(track, launch->call, work))
		track_set_longest(track, work);
}

/* Reads a track from its beginning. */
struct track_reader {
	const struct track *track;
	struct spill *spill;
	uint64_t taken, spilled;
	struct collective_block *block;
};

/* It reads into `block`, which is apart so that many readers take few pages. */
void track_reader_init(struct track_reader *reader, const struct track *track, struct spill *spill,
		       struct collective_block *block);
/* Valid until the next call. NULL at the end. */
const struct collective *track_reader_next(struct track_reader *reader);

#endif
