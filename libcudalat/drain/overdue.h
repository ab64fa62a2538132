/* Tells of the records that have not come: work that is unfinished, or a CUPTI fallen silent. */
#ifndef DRAIN_OVERDUE_H
#define DRAIN_OVERDUE_H

#include <stdbool.h>

#include <cudalat/events.h>

void overdue_forget(void);

/* For each launch that CUPTI owes a record, and each record that it gives. */
void overdue_note_launch(const struct cudalat_call *call);
void overdue_note_record(void);

/* Whether the record of a launch that returned at `exit_ns` is still worth waiting for. */
bool overdue_may_yet_come(int64_t exit_ns);

/* Emits each stream's oldest unfinished launch, and notices if CUPTI has fallen silent. */
void overdue_check(int64_t now, bool last);

#endif
