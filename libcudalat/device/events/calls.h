/* On a job's thread: sets stamps around some of its work, and passes on what it did. */
#ifndef EVENTS_CALLS_H
#define EVENTS_CALLS_H

#include "record/api.h"
#include "record/ring.h"
#include "record/words.h"

enum noting {
	NOTING_NOTHING, /* the call leaves our thread nothing to follow */
	NOTING_DONE,
	NOTING_LOST, /* the queue was full */
};

/* If `enter_ns` is 0, they only keep our thread away from what the call ends. */
void event_call_begin(enum api_number number, const word words[MAX_WORDS], int64_t enter_ns);
enum noting event_call_end(const struct raw_call *call, const word words[MAX_WORDS]);

#endif
