/* The recordings that are or were followed, so that none is read twice, even once it is renamed. */
#ifndef READ_FOLLOWED_H
#define READ_FOLLOWED_H

#include <stdbool.h>

struct followed *followed_new(void);
void followed_free(struct followed *followed);

bool followed_has(const struct followed *followed, const char *folder);
/* False if it is a known recording under a new name. */
bool followed_add(struct followed *followed, const char *folder);
/* Call it before each search. It forgets those that the last search did not find anywhere. */
void followed_forget_removed(struct followed *followed);

#endif
