/* What the kernel tells of another thread of this process. Nothing here disturbs that thread. */
#ifndef SAMPLE_TASK_H
#define SAMPLE_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "common/procfs.h"

#define NO_SYSTEM_CALL (-1)

struct task {
	int32_t tid;
	bool is_running; /* if so, the rest is not known */
	long system_call;
	uintptr_t arguments[6], sp, pc;
};

/* On the sampling thread, first and now and then. Says why threads cannot be read here, or NULL. */
const char *tasks_start(void);

/* False if it has ended, or may not be read. */
bool task_read(int32_t tid, struct task *task);

bool task_exists(int32_t tid);

/* One of its files in /proc. */
struct procfs_path task_path(int32_t tid, const char *file);

clockid_t task_cpu_clock(int32_t tid);

/* It stands still for exactly as long as the thread does not run. -1 if that has ended. */
int64_t task_cpu_ns(int32_t tid);

/* The id of a pthread_t, which may be stale; 0 if it has none. */
int32_t task_of_pthread(uintptr_t pthread);

/* Whether a pthread_t keeps its id at `address`, which is where pthread_join waits. */
bool task_id_lies_at(uintptr_t address);

#endif
