/* What one process's definition events name: calls, kernels, stacks, threads and GPUs. */
#ifndef ANALYZE_CATALOG_H
#define ANALYZE_CATALOG_H

#include "coverage.h"
#include "names.h"
#include "table.h"

struct api {
	const char *name;
	uint16_t id;
	enum cudalat_class call_class;
	uint64_t count;
	struct histogram call;
};

struct kernel {
	struct name *name;
	uint32_t stack, parameter_bytes;
	bool launched;
};

struct thread {
	const char *name, *affinity; /* NULL if unknown */
	struct gpu *gpu;	     /* of its latest launch; NULL if it has made none */
	const struct api *last_api;
	uint64_t last_signature;
	int64_t last_exit_ns;
	int64_t work_end_ns; /* of its latest work, which ran in `work_stream`; or 0 */
	uint32_t work_stream;
};

struct gpu {
	struct device device;
	unsigned int multiprocessors;
	struct interval active;
	struct coverage busy, lost;
	int64_t drained_ns; /* when the work launched so far ends; 0 if that is unknown */
	uint64_t last_signature;
	bool unseen_nodes;     /* `busy` holds graphs whose kernels may be missing */
	uint32_t slice_delays; /* a bit for each recent launch: was it late by a time slice? */
};

struct catalog {
	struct names *names;
	struct table apis, kernels, modules, stacks, threads;
	struct gpu *gpus[CUDALAT_NO_DEVICE + 1];
	GArray *settings;
	size_t frames;
};

void catalog_init(struct catalog *catalog, struct names *names);
void catalog_clear(struct catalog *catalog);

/* False if the definition makes no sense or lies past a limit. */
bool catalog_define(struct catalog *catalog, const struct cudalat_event *event);

struct gpu *gpu_new(uint8_t ordinal);

/* These three make a blank record for an id that was never defined. */
static inline struct api *catalog_api(struct catalog *catalog, uint16_t id)
{
	struct api *api = table_get(&catalog->apis, id);

	if (!api->name)
		*api = (struct api){ .name = "(unknown call)", .id = id };
	return api;
}

static inline struct gpu *catalog_gpu(struct catalog *catalog, uint8_t ordinal)
{
	if (!catalog->gpus[ordinal])
		catalog->gpus[ordinal] = gpu_new(ordinal);
	return catalog->gpus[ordinal];
}

/* Valid until the next call. */
static inline struct thread *catalog_thread(struct catalog *catalog, int32_t tid)
{
	return table_get_or_forget(&catalog->threads, (uint32_t)tid);
}

/* NULL if unknown. */
const struct stack *catalog_stack(struct catalog *catalog, uint32_t id);
const char *catalog_setting(const struct catalog *catalog, const char *name);

static inline struct kernel *catalog_kernel(struct catalog *catalog, uint32_t id)
{
	return id ? table_find(&catalog->kernels, id) : NULL;
}

#endif
