/*
 * Tells the records that CUPTI may be withholding from those that it does not have. A flush skips
 * each buffer that has unfinished work, so only one that finds the job at rest proves anything.
 */
#ifndef DRAIN_WITHHELD_H
#define DRAIN_WITHHELD_H

#include <stdbool.h>
#include <stdint.h>

void withheld_forget(void);

/* From the thread that flushes, when it has done so. */
void withheld_note_flush(int64_t start_ns, int64_t end_ns);

/* Takes every call before it has any effect, and now and then a moment between calls. */
void withheld_note_call(int64_t enter_ns, int64_t exit_ns);
void withheld_note_time(int64_t at_ns);

/* Whether the record of a launch that returned at `exit_ns` may still lie in a buffer. */
bool may_be_withheld(int64_t exit_ns);

#endif
