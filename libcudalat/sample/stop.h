/* Notices that the whole process was stopped, by how late the sampling thread is. */
#ifndef SAMPLE_STOP_H
#define SAMPLE_STOP_H

#include "base/bell.h"

struct stop_counters {
	int64_t read_ns; /* when the next two were read */
	int64_t runnable_ns, process_cpu_ns;
};

/* Zeroed at first. */
struct stop_watch {
	struct stop_counters counters;
	int64_t woke_ns;
	long major_faults; /* before the last sleep */
};

/* Waits for the bell, at most until `due_ns`, and records any `stop` since the last call. */
void stop_watch_sleep(struct stop_watch *watch, struct bell *bell, int64_t due_ns);

#endif
