/* What the verbs that follow traces share. */
#ifndef CMD_FOLLOWING_H
#define CMD_FOLLOWING_H

#include "live/live.h"

/* Where a person reads along, smaller stalls would bury those that matter. */
#define NOTABLE_STALL_NS MS

#define HANG_OPTION(text)                                                                        \
	VALUE_OPTION("hang", 0, text, "TIME",                                                    \
		     "How long a process must be silent before its hang is announced; at least " \
		     "1s, and by default 30s")

/* Complains of a bad text. */
bool option_live(const char *threshold, const char *hang, struct live_options *options);

#endif
