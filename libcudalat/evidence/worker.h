/* A background thread that lives for as long as a recording does. Nobody ever waits for its end. */
#ifndef EVIDENCE_WORKER_H
#define EVIDENCE_WORKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct worker {
	const char *name;
	void (*run)(struct worker *worker); /* once for each recording */
	_Atomic uint32_t state;
};

/* A thread that is still finishing the last recording serves this one too. */
bool worker_start(struct worker *worker);
void worker_stop(struct worker *worker);

/* From `run`, which is to return once this gives false. */
bool worker_sleep(struct worker *worker, int64_t duration_ns);

/* For one that sleeps in its own way. */
bool worker_goes_on(const struct worker *worker);

#endif
