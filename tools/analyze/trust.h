/* What a trace lacks: senses, losses, unfinished work, and the tallies that stand in for chunks. */
#ifndef ANALYZE_TRUST_H
#define ANALYZE_TRUST_H

#include "analysis.h"
#include "catalog.h"

struct sight {
	int64_t at_ns;
	bool seen;
	const char *reason;
};

struct trust {
	GArray *sights[CUDALAT_SENSE_COUNT]; /* in order of time */
	struct coverage records_lost, evidence_lost;
	GArray *unfinished;
	bool tally_due;	     /* records are gone that the next tally includes */
	struct tally *tally; /* the one being read, or NULL */
	bool chunks_gone, tallied[MEASURE_COUNT];
	/* Pending entries numbered below this are in the last tally already. */
	uint64_t tallied_entries;
};

struct tracee;

void trust_init(struct trust *trust);
void trust_clear(struct trust *trust);

/* Takes a `sight`, `loss`, `unfinished` or `tally` event. False if it makes no sense. */
bool trust_note(struct tracee *tracee, const struct cudalat_event *event);

/* A launch that was reported as unfinished has ended after all. */
void trust_finished(struct trust *trust, uint64_t correlation);

/* Never NULL: before the first `sight` event a sense is unseen. */
static inline const struct sight *trust_sight(const struct trust *trust, enum cudalat_sense sense,
					      int64_t ns)
{
	const GArray *sights = trust->sights[sense];
	const struct sight *sight = &g_array_index(sights, struct sight, sights->len - 1);

	while (sight->at_ns > ns)
		sight--;
	return sight;
}

/* Fills in the process's blind spots and unfinished work. */
void trust_conclude(struct tracee *tracee);

#endif
