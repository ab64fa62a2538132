/* What holds for the whole recording, and so opens every chunk. */
#ifndef DRAIN_FACTS_H
#define DRAIN_FACTS_H

#include <cudalat/events.h>

void facts_forget(void);

/* Keeps a copy if the event is a fact. */
void facts_keep(const struct cudalat_event *event);

void facts_emit(void);

#endif
