/* What a trace lacks: capabilities, lost records, unfinished work and overwritten chunks. */
#ifndef MODEL_TRUST_H
#define MODEL_TRUST_H

#include "process.h"
#include "util/coverage.h"

/* From `at_ns` on, one kind of evidence is recorded or not. */
struct capability_state {
	int64_t at_ns;
	bool seen;
	const char *reason;
};

struct under_way {
	struct unfinished unfinished;
	uint32_t stream;
};

struct trust {
	GArray *states[CUDALAT_CAPABILITY_COUNT]; /* in order of time */
	struct coverage records_lost, evidence_lost;
	GArray *unfinished;  /* of struct under_way */
	GArray *collectives; /* of struct latest_collective */
	bool tally_due;	     /* records are gone that the next tally includes */
	struct tally *tally; /* the one being read, or NULL */
	bool chunks_gone;
	bool calls_tallied, queues_tallied; /* the last tally had their distribution */
};

struct model;

void trust_init(struct trust *trust);
void trust_clear(struct trust *trust);

/* Takes a `sight`, `loss`, `unfinished` or `tally` event. False if it makes no sense. */
bool trust_note(struct model *model, const struct cudalat_event *event);

void trust_note_collective(struct trust *trust, const struct cudalat_collective *event);

/* A launch that was reported as unfinished has ended after all. */
void trust_finished(struct trust *trust, uint64_t correlation);

/* Never NULL: before the first `sight` event a capability counts as missing. */
static inline const struct capability_state *
trust_capability(const struct trust *trust, enum cudalat_capability capability, int64_t ns)
{
	const GArray *states = trust->states[capability];
	const struct capability_state *state =
		&g_array_index(states, struct capability_state, states->len - 1);

	while (state->at_ns > ns)
		state--;
	return state;
}

#endif
