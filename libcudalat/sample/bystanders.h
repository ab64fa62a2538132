/* Python's locks and queues name no owner. What its other threads do is the next best thing. */
#ifndef SAMPLE_BYSTANDERS_H
#define SAMPLE_BYSTANDERS_H

#include "probe.h"

/* Looks at each thread of Python but the victim. Returns how many it could read. */
unsigned bystanders_take(int32_t victim);

/* Records those that were last taken, as probe_record() does. */
size_t bystanders_record(const struct cudalat_sample *stall);

#endif
