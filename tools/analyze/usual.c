#include "usual.h"

/* A duration's peers are at least this fraction of it, and make it common if this many are. */
#define PEER_FRACTION 8
#define MIN_PEERS 3

struct habit usual_habit(const struct usual *usual, int64_t ns)
{
	unsigned int count = MIN(usual->count, USUAL_WINDOW), peers = 0;
	float sorted[USUAL_WINDOW];

	if (!count)
		return (struct habit){ 0 };
	for (unsigned int i = 0; i < count; i++) {
		float sample = usual->samples[i];
		unsigned int at = i;

		for (; at && sorted[at - 1] > sample; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = sample;
		peers += sample * PEER_FRACTION >= (float)ns;
	}

	float low = sorted[count / 4], median = sorted[(count - 1) / 2];
	float high = sorted[count * 3 / 4];
	bool breaks_rhythm = count >= USUAL_MIN_SAMPLES && high <= low * 1.25f &&
			     high * PEER_FRACTION >= (float)ns && high * 2 < (float)ns;

	return (struct habit){
		.samples = count,
		.median_ns = (int64_t)median,
		.recurring = peers >= MAX(MIN_PEERS, count / PEER_FRACTION) && !breaks_rhythm,
	};
}

void watch_begin(struct watch *watch, struct usual *usual, int64_t ns)
{
	struct watch **link = &usual->watches;

	while (*link)
		link = &(*link)->next;
	*watch = (struct watch){ .usual = usual, .due = usual->count + USUAL_WINDOW, .ns = ns };
	*link = watch;
}

void watch_end(struct watch *watch)
{
	if (!watch->usual)
		return;

	struct watch **link = &watch->usual->watches;

	while (*link != watch)
		link = &(*link)->next;
	*link = watch->next;
	watch->habit = usual_habit(watch->usual, watch->ns);
	watch->usual = NULL;
}
