/* The readers behind sources_open(). Each adds a `struct source *` for each process it finds. */
#ifndef READ_FORMATS_H
#define READ_FORMATS_H

#include <glib.h>

#include "source.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* Where an event's numbers lie, with the pointers to its strings after them. */
#define EVENT_FIELDS(event) ((const char *)(event) + offsetof(struct cudalat_event, call))

/* One process's folder of chunks. With `follow`, it is read as it grows. */
bool ctf_open(GPtrArray *sources, const char *folder, bool follow, struct error *error);
/* A recording that went on in another folder, after a change of user, becomes one source again. */
void ctf_join_moved(GPtrArray *sources);
bool is_chunk_name(const char *name, uint32_t *number);

struct lttng_trace {
	GPtrArray *folders; /* there are several after rotations or snapshots */
	bool is_ctf_2;
};

bool lttng_open(GPtrArray *sources, const struct lttng_trace *trace, struct error *error);

enum open_result {
	OPEN_OK,
	OPEN_NOT_A_TRACE,
	OPEN_NO_CUDA, /* a trace without CUDA activity */
	OPEN_CUT_OFF, /* it ends before any CUDA activity */
	OPEN_FAILED,
};

/* Other profilers' files. Every result but the first comes with an error. */
enum open_result pytorch_open(GPtrArray *sources, const char *path, struct error *error);
enum open_result nsys_open(GPtrArray *sources, const char *path, struct error *error);
#define fail_with(result, error, ...) (fail(error, __VA_ARGS__), result)

/* What could not be read. It adds up until the owner clears it, and keeps the first reason. */
struct damage {
	uint64_t bytes;
	char reason[160];
};

void damage_add(struct damage *damage, uint64_t bytes, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Stands in for a `process` event that a trace lacks. */
struct cudalat_event unknown_process(const char *host, int32_t pid, int64_t began_ns);
/* The refusal of a trace whose format is `format`, if that is newer than this tool. */
bool check_format(const char *path, unsigned long format, struct error *error);

/* A template for mkstemp() or mkdtemp(), and the error for this trace when writing there fails. */
char *temporary_name(void);
bool fail_to_keep(const char *path, struct error *error);

#endif
