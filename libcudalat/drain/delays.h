/* Measures launches while the job runs, so that the flight recorder knows which stalls to keep. */
#ifndef DRAIN_DELAYS_H
#define DRAIN_DELAYS_H

#include "launches.h"

void delays_forget(void);

/* Takes each operation on a GPU whose times are good, with its launch's number. */
void delays_note(uint64_t number, const struct cudalat_operation *operation, bool is_first);

/* Records come unordered, so a round's are measured together, in the order of their launches. */
void delays_measure_round(void);

#endif
