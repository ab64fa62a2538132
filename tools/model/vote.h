/* One stack that stands for many. */
#ifndef MODEL_VOTE_H
#define MODEL_VOTE_H

#include "stretches.h"

/*
 * Ends at the innermost function in which the stretches spent over half of `whole_ns`, at its
 * busiest line. So a loader that calls three functions in turn ends at the loader. With a
 * `whole_ns` of 0, their own time counts, and the longest wins if no function has half.
 * NULL if there is none; otherwise the caller must stack_unref() it.
 */
const struct stack *vote_on_stack(struct model *model, const GArray *stretches, int64_t whole_ns);

#endif
