/* Sums processes by their labels, for Prometheus. Any thread may call these. */
#ifndef LIVE_METRICS_H
#define LIVE_METRICS_H

#include "observer.h"

/* Past it, sets whose processes have ended give way, and then newcomers share one more. */
#define METRICS_MAX_LABEL_SETS 256

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

void metrics_update(struct metrics *metrics, const struct live_update *update);
/* Call it whenever all that the traces hold has been read. */
void metrics_note_caught_up(struct metrics *metrics);
/* Not before that first happens, since counters that race through the past make no rates. */
bool metrics_are_ready(const struct metrics *metrics);
/* In Prometheus's text format. For g_free(). */
char *metrics_page(struct metrics *metrics);

#endif
