#include "task.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bell.h"
#include "base/state.h"
#include "evidence/peek.h"

/* Of glibc's struct pthread. */
#define PTHREAD_SEARCH_BYTES 1024
#define PTHREAD_ALIGNMENT 16

static long id_offset = -1;

struct procfs_path task_path(int32_t tid, const char *file)
{
	struct procfs_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/task/%d/%s", tid, file);
	return path;
}

/* "running", or the call's number, its six arguments unless that is -1, and two registers. */
bool task_read(int32_t tid, struct task *task)
{
	char text[192], *next;

	*task = (struct task){ .tid = tid, .system_call = NO_SYSTEM_CALL };
	if (procfs_text(task_path(tid, "syscall").text, text, sizeof(text)) <= 0)
		return false;
	task->is_running = *text == 'r';
	if (task->is_running)
		return true;
	task->system_call = strtol(text, &next, 10);
	for (int i = 0; i < 6 && task->system_call >= 0; i++)
		task->arguments[i] = strtoul(next, &next, 16);
	task->sp = strtoul(next, &next, 16);
	task->pc = strtoul(next, &next, 16);
	return task->pc;
}

bool task_exists(int32_t tid)
{
	return tid > 0 && tid < 1 << 22 && task_cpu_ns(tid) >= 0;
}

/* As glibc makes it from a pthread_t. The kernel refuses that of another process's thread. */
clockid_t task_cpu_clock(int32_t tid)
{
	return (clockid_t)(~(uint32_t)tid << 3 | 6);
}

int64_t task_cpu_ns(int32_t tid)
{
	struct timespec time;

	return clock_gettime(task_cpu_clock(tid), &time) ? -1 : time.tv_sec * SECOND + time.tv_nsec;
}

static int32_t id_at(uintptr_t address)
{
	int32_t tid;

	return peek(&tid, address, sizeof(tid)) && tid > 0 ? tid : 0;
}

int32_t task_of_pthread(uintptr_t pthread)
{
	return pthread && id_offset >= 0 ? id_at(pthread + id_offset) : 0;
}

bool task_id_lies_at(uintptr_t address)
{
	return id_offset >= 0 && (address - id_offset) % PTHREAD_ALIGNMENT == 0;
}

/* The field is private to glibc, and follows a list's two pointers. */
static void find_id_offset(void)
{
	for (long at = 16; id_offset < 0 && at < PTHREAD_SEARCH_BYTES; at += sizeof(uintptr_t))
		if (id_at(pthread_self() + at) == thread_id())
			id_offset = at;
}

const char *tasks_start(void)
{
	struct task own;

	if (!procfs_has_our_pids())
		return "/proc is missing, or is that of another pid namespace";
	if (!task_read(thread_id(), &own) || !peek_word((uintptr_t)&own.pc))
		return "the job may not read its threads' `syscall` and `mem` in /proc, as in "
		       "gVisor "
		       "or after a change of user";
	if (!task_exists(thread_id()))
		return "this sandbox refuses a thread's CPU clock";
	find_id_offset();
	return NULL;
}
