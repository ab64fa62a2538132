/*
 * Processes that are analysed together. An analyzer forgets no process, since others' verdicts
 * point to it. So newcomers go to a new cohort once many have ended, and each cohort is freed,
 * with all its names and texts, when its last process ends.
 */
#ifndef LIVE_COHORT_H
#define LIVE_COHORT_H

#include "engine/analyzer.h"
#include "observer.h"

/* `options` must outlive it. Its processes are numbered from `first_number`. */
struct cohort *cohort_new(const struct live_options *options, size_t first_number);
void cohort_free(struct cohort *cohort);

/* `ended` counts its processes that are over, but have not been read. */
bool cohort_has_room(const struct cohort *cohort, size_t ended);
/* It takes the source over. */
void cohort_add(struct cohort *cohort, struct source *source);
/* Until it has once read all that there was, or reached the time when the next cohort began. */
bool cohort_is_in_the_past(const struct cohort *cohort);

/* Analyses for a short while, and tells the observer. After STEP_ENDED, only free it. */
enum step cohort_poll(struct cohort *cohort);
/* Announces the stalls that still wait for their evidence. */
void cohort_flush(struct cohort *cohort);

#endif
