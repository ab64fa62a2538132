/*
 * A weighted sample of stalls, which always includes the worst.
 *
 * It shrinks by ordered pivotal sampling: of two neighbours in one stratum, one stays, with a
 * chance in proportion to its weight, and takes on the other's. So each stratum's total stays
 * exact, and the estimate for any part of it is unbiased.
 */
#ifndef COMMON_RETENTION_RESERVOIR_H
#define COMMON_RETENTION_RESERVOIR_H

#include <stdbool.h>

#include <cudalat/events.h>

#define MAX_SAMPLED 4096
/* In a stall's `group`: like stalls may get different verdicts, so more of them are kept. */
#define GROUP_IN_DOUBT 0x8000

struct reservoir {
	unsigned count;
	struct sampled {
		struct cudalat_stall stall;
		bool is_worst;
		/* Of its stratum and group, among all of them; from 0. */
		uint16_t stratum, group;
		double stratum_ns;
	} items[2 * MAX_SAMPLED];
	/* Room to work in. */
	double costs[2 * MAX_SAMPLED], sorted[2 * MAX_SAMPLED];
	uint16_t in_stratum[2 * MAX_SAMPLED], in_group[2 * MAX_SAMPLED];
};

/* A stall that has no weight stands for itself. */
void reservoir_add(struct reservoir *sample, const struct cudalat_stall *stall);

/* Leaves at most `most` stalls, in no order. */
void reservoir_shrink(struct reservoir *sample, unsigned most);

#endif
