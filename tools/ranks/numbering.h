/*
 * Gives collective kernels their communicator and sequence. The trace notes each call of NCCL, but
 * a call may launch no kernel, share one with others, or leave the launch to another thread.
 */
#ifndef RANKS_NUMBERING_H
#define RANKS_NUMBERING_H

#include "model/record.h"
#include "util/ring.h"

struct note {
	int64_t at_ns;
	uint64_t correlation, communicator, sequence;
	int32_t tid;
	bool may_send, may_be_collective; /* which kind of kernel it can launch */
};

struct numbering {
	struct ring coming;  /* notes from after the latest settled call */
	GArray *open;	     /* the earlier ones that no kernel has taken */
	GHashTable *callers; /* the threads that have made notes */
	/* The latest numbered launch had the choice between communicators. */
	bool had_choice;
	int32_t chooser;
};

enum numbered {
	NUMBERED_NOT,
	NUMBERED,
	/* Nor is the one before: a group launched several, and nothing says which is which. */
	NUMBERED_IN_DOUBT,
};

void numbering_init(struct numbering *numbering);
void numbering_clear(struct numbering *numbering);
void numbering_note(struct numbering *numbering, const struct cudalat_collective *event);

/* Takes each settled call while there are notes, and before numbering_take(). */
void numbering_advance(struct numbering *numbering, const struct call *call);
/* For the one kernel of an ordinary launch. `note` is filled in if it is NUMBERED. */
enum numbered numbering_take(struct numbering *numbering, const struct call *call,
			     const struct name *kernel, struct note *note);

static inline bool numbering_has_notes(const struct numbering *numbering)
{
	return ring_count(&numbering->coming) || numbering->open->len;
}

#endif
