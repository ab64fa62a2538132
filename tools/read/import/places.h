/* Turns an import's slices into stacks, and says where each thread was before its launches. */
#ifndef READ_IMPORT_PLACES_H
#define READ_IMPORT_PLACES_H

#include "import.h"

/* The import must be linked. Events are appended to `queue`. */
struct places *places_new(struct import *import, GArray *queue);
void places_rewind(struct places *places);
void places_free(struct places *places);

/* Queues the places of the next long stretch between two launches, if it begins by `ns`. */
bool places_queue_next(struct places *places, int64_t ns);

/* The stack that a call was made in, or 0. Each thread's calls must come in order. */
uint32_t places_stack_of(struct places *places, const struct import_call *call);

#endif
