/* Notices that the whole process was stopped, by how late the sampling thread wakes. */
#ifndef SAMPLE_STOP_H
#define SAMPLE_STOP_H

#include "base/bell.h"

/* Zeroed at first. */
struct stop_watch {
	int64_t read_ns; /* when the next two were read */
	int64_t runnable_ns, process_cpu_ns;
};

/* Waits for the bell, at most until `due_ns`, and records a `stop` if there was one. */
void stop_watch_sleep(struct stop_watch *watch, struct bell *bell, int64_t due_ns);

#endif
