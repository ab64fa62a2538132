/* Which events stay: those in an excerpt, and one copy of each definition that they use. */
#ifndef COMMON_RETENTION_SELECTION_H
#define COMMON_RETENTION_SELECTION_H

#include "reservoir.h"
#include "scan.h"

/* A power of two. Definitions beyond three quarters of it are all kept. */
#define DEFINITION_SLOTS (1U << 16)

struct selection {
	/* By their start. A stall has two if its launch lay in a queue for long. */
	unsigned count, latest;
	struct excerpt {
		int64_t since_ns, until_ns;
		bool is_timed;
		int64_t work_since_ns; /* work that ends earlier stays only with its call */
		unsigned stall;	       /* its index in the sample */
		unsigned owner;	       /* of the excerpts up to this one, the one that ends last */
	} excerpts[2 * MAX_SAMPLED + 1];
	uint64_t stall_bytes[MAX_SAMPLED + 1];

	unsigned definition_count;
	struct definition {
		uint64_t key;
		uint32_t file; /* the first that has it */
		uint32_t bytes, stack;
		bool is_used;
	} definitions[DEFINITION_SLOTS];

	uint64_t bytes; /* of all that was chosen */
};

/* `end` leads into the next chunk, and counts as one more stall. */
void selection_begin(struct selection *selection, const struct reservoir *sample,
		     struct excerpt end);

/* The first pass takes every event, and counts the bytes. */
void selection_measure(struct selection *selection, const struct scan *scan);
/* The second asks. */
bool selection_has(struct selection *selection, const struct scan *scan);

#endif
