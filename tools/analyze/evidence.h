/* The sparse events that explain stalls. They come late and unordered, and are kept by their end.
 */
#ifndef ANALYZE_EVIDENCE_H
#define ANALYZE_EVIDENCE_H

#include "names.h"
#include "ring.h"

#define SPAN_KINDS (CUDALAT_SPAN_SWITCHED_OUT + 1)

/* Its items begin with their end, and are in that order. */
struct log {
	struct ring ring;
	int64_t longest_ns;
};

struct evidence {
	struct log spans[SPAN_KINDS], thread_times, sites, throttles, neighbours;
};

struct scene;

void evidence_init(struct evidence *evidence);
void evidence_clear(struct evidence *evidence);

/* False if the event makes no sense. */
bool evidence_note(struct evidence *evidence, struct names *names,
		   const struct cudalat_event *event);

/* Drops most of what ended before `ns`. */
void evidence_trim(struct evidence *evidence, int64_t ns);

/* Fills in what the evidence says about a stall. */
void evidence_gather(const struct evidence *evidence, struct scene *scene);

#endif
