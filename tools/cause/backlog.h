/*
 * The fourth stage: the job's candidates in order of their end, while their contexts fill in.
 *
 * Each process adds what it knows to every candidate as its own time passes that candidate's
 * deadlines. So none waits for another, and it does not matter which one is read first.
 */
#ifndef CAUSE_BACKLOG_H
#define CAUSE_BACKLOG_H

#include "context.h"

struct backlog {
	GArray *entries; /* of struct backlog_entry */
	GArray *cursors; /* how far each process has come, by its index */
	bool draws_timelines;
};

struct backlog_entry {
	int64_t end_ns; /* in job time */
	struct stall_context *context;
	bool had_first_verdict, is_announced; /* in a live analysis */
};

void backlog_init(struct backlog *backlog, bool draws_timelines);
void backlog_clear(struct backlog *backlog);
/* Processes are added in the order of their indexes. */
void backlog_add_process(struct backlog *backlog, struct detector *detector);

/* Call it after settling some of a process's calls: takes its candidates, and adds surroundings. */
void backlog_add_settled(struct backlog *backlog, size_t process);
/* Call it after reading more of a process: adds its evidence where that is due. */
void backlog_add_evidence(struct backlog *backlog, size_t process);

/* How many candidates ended before `job_ns`. */
size_t backlog_count_before(const struct backlog *backlog, int64_t job_ns);
/* A copy of a context, with what is known so far from the processes that have not passed it. */
struct stall_context backlog_peek(const struct backlog *backlog, size_t index);
/* Call it once the copy has served. */
void backlog_release(const struct backlog *backlog, size_t index, struct stall_context *copy);
void backlog_drop_first(struct backlog *backlog, size_t count);

/* Keeps the kernels, names and stacks of its contexts from being evicted. */
void backlog_mark(const struct backlog *backlog);

static inline struct backlog_entry *backlog_entry(const struct backlog *backlog, size_t index)
{
	return &g_array_index(backlog->entries, struct backlog_entry, index);
}

#endif
