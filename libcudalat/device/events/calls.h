/* On a job's thread: sets stamps around some of its work, and passes on what it did. */
#ifndef EVENTS_CALLS_H
#define EVENTS_CALLS_H

#include "record/api.h"
#include "record/words.h"

void event_call_begin(enum api_number number, const word words[MAX_WORDS]);

/* False if the queue was full, so that work will have no times. */
bool event_call_end(enum api_number number, const word words[MAX_WORDS], int result);

#endif
