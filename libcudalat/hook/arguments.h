/* What a driver call's arguments say, by the letters in driver_calls.h. */
#ifndef HOOK_ARGUMENTS_H
#define HOOK_ARGUMENTS_H

#include "record/api.h"
#include "record/ring.h"
#include "record/words.h"

void arguments_prepare(void);

/* Fills in a finished call. It follows pointers only if the driver found them good. */
void arguments_read(struct raw_call *call, enum api_number number, const word words[MAX_WORDS]);

/*
 * Before a call that starts work: only its stream, its kernel or graph, whether it may overlap, and
 * its size if no pointer leads to that.
 */
void arguments_read_target(struct raw_call *call, enum api_number number,
			   const word words[MAX_WORDS]);

/* The size of a launch's grid, or 0. */
uint32_t arguments_blocks(enum api_number number, const word words[MAX_WORDS]);

/* The words of a call, from the struct of its parameters that CUPTI gives a callback. */
void arguments_unpack(word words[MAX_WORDS], enum api_number number, const void *parameters);

#endif
