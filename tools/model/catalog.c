#include "catalog.h"

#include <string.h>

#include "frameworks.h"

#define MAX_KERNELS 262144
#define MAX_MODULES 16384
#define MAX_STACKS 65536
#define MAX_FRAMES 1000000
#define MAX_THREADS 65536
#define MAX_SETTINGS 256

struct module {
	const char *path, *build_id;
};

static void free_api(void *pointer)
{
	histogram_clear(&((struct api *)pointer)->call);
	g_free(pointer);
}

static void free_stack(void *pointer)
{
	stack_unref(pointer);
}

void catalog_init(struct catalog *catalog, struct names *names)
{
	catalog->names = names;
	catalog->settings = g_array_new(FALSE, FALSE, sizeof(struct setting));
	id_table_init(&catalog->apis, sizeof(struct api), UINT16_MAX + 1, free_api);
	id_table_init(&catalog->kernels, sizeof(struct kernel), MAX_KERNELS, g_free);
	id_table_init(&catalog->modules, sizeof(struct module), MAX_MODULES, g_free);
	id_table_init(&catalog->stacks, sizeof(struct stack), MAX_STACKS, free_stack);
	id_table_init(&catalog->threads, sizeof(struct thread), MAX_THREADS, g_free);
}

void catalog_clear(struct catalog *catalog)
{
	id_table_clear(&catalog->apis);
	id_table_clear(&catalog->kernels);
	id_table_clear(&catalog->modules);
	id_table_clear(&catalog->stacks);
	id_table_clear(&catalog->threads);
	g_array_unref(catalog->settings);
	for (size_t i = 0; i < G_N_ELEMENTS(catalog->devices); i++)
		g_free(catalog->devices[i]);
}

struct device *device_new(uint8_t ordinal)
{
	struct device *device = g_new(struct device, 1);

	*device = (struct device){
		.ordinal = ordinal == CUDALAT_NO_DEVICE ? -1 : ordinal,
		.numa_node = -1,
		.uuid = "",
		.name = "",
	};
	return device;
}

const struct stack *catalog_stack(struct catalog *catalog, uint32_t id)
{
	struct stack *stack = id ? id_table_find(&catalog->stacks, id) : NULL;

	if (stack)
		stack->in_use = true;
	return stack;
}

static gboolean is_unused_kernel(G_GNUC_UNUSED void *id, void *pointer, void *catalog)
{
	struct kernel *kernel = pointer;

	if (!kernel->in_use)
		return TRUE;
	kernel->in_use = false;
	/* This keeps the stack of its first launch. */
	catalog_stack(catalog, kernel->stack);
	return FALSE;
}

static gboolean is_unused_stack(G_GNUC_UNUSED void *id, void *pointer, void *catalog)
{
	struct stack *stack = pointer;
	bool unused = !stack->in_use;

	stack->in_use = false;
	if (unused)
		((struct catalog *)catalog)->frames -= stack->native_count + stack->python_count;
	return unused;
}

void catalog_evict(struct catalog *catalog)
{
	catalog->has_evicted |=
		id_table_remove_if(&catalog->kernels, is_unused_kernel, catalog) > 0;
	id_table_remove_if(&catalog->stacks, is_unused_stack, catalog);
	catalog->growth = 0;
}

void catalog_mark_names(const struct catalog *catalog)
{
	g_autoptr(GPtrArray) kernels = id_table_records(&catalog->kernels);

	for (size_t i = 0; i < kernels->len; i++)
		((struct kernel *)kernels->pdata[i])->name->in_use = true;
}

static struct setting *find_setting(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; i < catalog->settings->len; i++) {
		struct setting *setting = &g_array_index(catalog->settings, struct setting, i);

		if (!strcmp(setting->name, name))
			return setting;
	}
	return NULL;
}

const char *catalog_setting(const struct catalog *catalog, const char *name)
{
	const struct setting *setting = find_setting(catalog, name);

	return setting ? setting->value : NULL;
}

static bool define_setting(struct catalog *catalog, const struct cudalat_setting *event)
{
	struct setting setting = { names_text(catalog->names, event->name),
				   names_text(catalog->names, event->value) };
	struct setting *known = find_setting(catalog, setting.name);

	if (known)
		*known = setting;
	else if (catalog->settings->len < MAX_SETTINGS)
		g_array_append_val(catalog->settings, setting);
	else
		return false;
	return true;
}

static bool define_device(struct catalog *catalog, const struct cudalat_device *event)
{
	struct device *device = catalog_device(catalog, event->id);

	device->multiprocessors = event->multiprocessors;
	device->numa_node = event->numa_node;
	device->uuid = names_text(catalog->names, event->uuid);
	device->name = names_text(catalog->names, event->name);
	return true;
}

static bool define_api(struct catalog *catalog, const struct cudalat_api *event)
{
	struct api *api = catalog_api(catalog, event->id);
	bool known = event->call_class < CUDALAT_CLASS_COUNT;

	api->name = names_text(catalog->names, event->name);
	api->call_class = known ? event->call_class : CUDALAT_CLASS_OTHER;
	return known;
}

static bool define_kernel(struct catalog *catalog, const struct cudalat_kernel *event)
{
	struct kernel *kernel = id_table_get(&catalog->kernels, event->id);
	double fullness = names_fullness(catalog->names);

	if (!kernel || !kernel->name)
		catalog->growth += 1.0 / MAX_KERNELS;
	if (!kernel)
		return false;
	kernel->id = event->id;
	kernel->in_use = true;
	if (!kernel->name || (event->name && *event->name))
		kernel->name = event->name && *event->name
				       ? names_kernel(catalog->names, event->name)
				       : catalog->names->kinds[CUDALAT_OPERATION_KERNEL];
	catalog->growth += names_fullness(catalog->names) - fullness;
	if (event->stack)
		kernel->stack = event->stack;
	if (event->parameter_bytes)
		kernel->parameter_bytes = event->parameter_bytes;
	return true;
}

static bool define_module(struct catalog *catalog, const struct cudalat_module *event)
{
	struct module *module = id_table_get(&catalog->modules, event->id);

	if (module)
		*module = (struct module){ names_text(catalog->names, event->path),
					   names_text(catalog->names, event->build_id) };
	return module;
}

/* Every chunk repeats the frames that it needs, so only the next deeper one is new. */
static bool add_frame(struct catalog *catalog, uint32_t id, uint16_t depth, struct frame frame)
{
	struct stack *stack = id_table_get(&catalog->stacks, id);

	if (!stack || !(stack->native_count + stack->python_count))
		catalog->growth += 1.0 / MAX_STACKS;
	if (!stack)
		return false;
	stack->in_use = true;

	struct frame **frames = frame.module ? &stack->native : &stack->python;
	size_t *count = frame.module ? &stack->native_count : &stack->python_count;

	if (depth < *count)
		return true;
	catalog->growth += 1.0 / MAX_FRAMES;
	if (depth > *count || catalog->frames == MAX_FRAMES)
		return false;
	*frames = g_renew(struct frame, *frames, *count + 1);
	(*frames)[(*count)++] = frame;
	catalog->frames++;
	catalog->trains = catalog->trains || (frame.file && known_frame(&frame, ACTIVITY_TRAINING));
	return true;
}

static bool define_frame(struct catalog *catalog, const struct cudalat_frame *event)
{
	const struct module *module = id_table_find(&catalog->modules, event->module);

	return add_frame(catalog, event->stack, event->depth,
			 (struct frame){ .module = module ? module->path : "",
					 .build_id = module ? module->build_id : "",
					 .address = event->address });
}

static bool define_python_frame(struct catalog *catalog, const struct cudalat_python_frame *event)
{
	return add_frame(catalog, event->stack, event->depth,
			 (struct frame){ .function = names_text(catalog->names, event->function),
					 .file = names_text(catalog->names, event->file),
					 .line = event->line,
					 .kind = event->kind });
}

static bool define_thread(struct catalog *catalog, const struct cudalat_thread *event)
{
	struct thread *thread = catalog_thread(catalog, event->tid);

	thread->name = names_text(catalog->names, event->name);
	thread->affinity = names_text(catalog->names, event->affinity);
	catalog->trains |=
		known_frame(&(struct frame){ .function = thread->name }, ACTIVITY_TRAINING) != NULL;
	return true;
}

bool catalog_define(struct catalog *catalog, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_SETTING:
		return define_setting(catalog, &event->setting);
	case CUDALAT_EVENT_DEVICE:
		return define_device(catalog, &event->device);
	case CUDALAT_EVENT_API:
		return define_api(catalog, &event->api);
	case CUDALAT_EVENT_KERNEL:
		return define_kernel(catalog, &event->kernel);
	case CUDALAT_EVENT_MODULE:
		return define_module(catalog, &event->module);
	case CUDALAT_EVENT_FRAME:
		return define_frame(catalog, &event->frame);
	case CUDALAT_EVENT_PYTHON_FRAME:
		return define_python_frame(catalog, &event->python_frame);
	case CUDALAT_EVENT_THREAD:
		return define_thread(catalog, &event->thread);
	default:
		return false;
	}
}
