/* Whether a traced process is gone, for a trace that stopped without its last `progress`. */
#ifndef READ_CTF_LIVENESS_H
#define READ_CTF_LIVENESS_H

#include <stdbool.h>

#include <cudalat/events.h>

/* A process that cannot be seen from here counts as gone once it has not written for this long. */
#define ABANDONED_SECONDS 600

/* All zeros is a process of which nothing is known. */
struct liveness {
	bool is_described;
	int32_t pid;		  /* 0 if the process runs where we cannot see it */
	uint64_t namespace;	  /* in which `pid` is valid, until it is looked up in ours; or 0 */
	int64_t born_ns;	  /* on the host's CLOCK_MONOTONIC; or 0 */
	int64_t missing_since_us; /* or 0 */
};

struct liveness liveness_of(const struct cudalat_process *process);

/* `chunk` is the descriptor of its latest chunk in `folder`, or -1. */
bool liveness_is_gone(struct liveness *liveness, const char *folder, int chunk);

#endif
