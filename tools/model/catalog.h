/* What one process's definition events name: calls, kernels, stacks, threads and GPUs. */
#ifndef MODEL_CATALOG_H
#define MODEL_CATALOG_H

#include "names.h"
#include "util/id_table.h"

struct api {
	const char *name;
	uint16_t id;
	enum cudalat_class call_class;
	uint64_t count;
	struct histogram call;
};

struct kernel {
	struct name *name;
	uint32_t id, stack, parameter_bytes;
	bool launched; /* set once its first launch has been settled */
	bool in_use;   /* since the last eviction */
};

struct thread {
	const char *name, *affinity; /* NULL if unknown */
};

struct catalog {
	struct names *names;
	struct id_table apis, kernels, modules, stacks, threads;
	struct device *devices[CUDALAT_NO_DEVICE + 1];
	GArray *settings;
	size_t frames;
	double growth; /* since the last eviction, as a share of the tables' limits */
	bool trains;   /* it was seen to compute gradients, or to apply them */
	bool has_evicted, missed_evicted; /* the latter: a call then named an unknown kernel */
};

void catalog_init(struct catalog *catalog, struct names *names);
void catalog_clear(struct catalog *catalog);

/* False if the definition makes no sense or lies past a limit. */
bool catalog_define(struct catalog *catalog, const struct cudalat_event *event);

/*
 * Eviction lets a process define new kernels and stacks for ever. Once it is due, mark whatever
 * is still pointed to as `in_use`; catalog_evict() then frees what was neither marked nor used
 * since the last eviction.
 */
static inline bool catalog_wants_eviction(const struct catalog *catalog)
{
	return catalog->growth >= 0.25;
}

void catalog_evict(struct catalog *catalog);
/* Marks the names of its kernels, for names_evict(). */
void catalog_mark_names(const struct catalog *catalog);

struct device *device_new(uint8_t ordinal);

/* These three make a blank record for an id that was never defined. */
static inline struct api *catalog_api(struct catalog *catalog, uint16_t id)
{
	struct api *api = id_table_get(&catalog->apis, id);

	if (!api->name)
		*api = (struct api){ .name = "(unknown call)", .id = id };
	return api;
}

static inline struct device *catalog_device(struct catalog *catalog, uint8_t ordinal)
{
	if (!catalog->devices[ordinal])
		catalog->devices[ordinal] = device_new(ordinal);
	return catalog->devices[ordinal];
}

/* Valid until the next call. */
static inline struct thread *catalog_thread(struct catalog *catalog, int32_t tid)
{
	return id_table_get_or_forget(&catalog->threads, (uint32_t)tid);
}

/* NULL if unknown. Looking up a stack or a kernel counts as using it. */
const struct stack *catalog_stack(struct catalog *catalog, uint32_t id);
const char *catalog_setting(const struct catalog *catalog, const char *name);

static inline struct kernel *catalog_kernel(struct catalog *catalog, uint32_t id)
{
	struct kernel *kernel = id ? id_table_find(&catalog->kernels, id) : NULL;

	if (kernel)
		kernel->in_use = true;
	else if (id)
		catalog->missed_evicted |= catalog->has_evicted;
	return kernel;
}

#endif
