#include "process.h"

const char *capability_name(enum cudalat_capability capability)
{
	static const char *const names[CUDALAT_CAPABILITY_COUNT] = {
		[CUDALAT_CAPABILITY_DEVICE_TIMES] = "device times",
		[CUDALAT_CAPABILITY_ORDERING] = "event and synchronize calls",
		[CUDALAT_CAPABILITY_DRIVER_OVERHEAD] = "driver overhead records",
		[CUDALAT_CAPABILITY_THREAD_TIMES] = "thread scheduling",
		[CUDALAT_CAPABILITY_CPU_QUOTA] = "CPU quota",
		[CUDALAT_CAPABILITY_STACKS] = "stacks",
		[CUDALAT_CAPABILITY_PYTHON] = "Python's collections",
		[CUDALAT_CAPABILITY_NEIGHBOURS] = "other users of the GPU",
		[CUDALAT_CAPABILITY_GPU_SWITCHES] = "GPU context switches",
		[CUDALAT_CAPABILITY_MARKS] = "NVTX ranges and marks",
		[CUDALAT_CAPABILITY_TRACER] = "the tracer's own work",
		[CUDALAT_CAPABILITY_SAMPLES] = "samples of stalled threads",
		[CUDALAT_CAPABILITY_RUNNING_STACKS] = "native stacks of running threads",
		[CUDALAT_CAPABILITY_GIL] = "Python's GIL",
	};

	return names[capability];
}

bool share_a_host(const struct process *a, const struct process *b)
{
	if (!a->boot_id || !b->boot_id)
		return false;
	return *a->boot_id ? a->boot_id == b->boot_id : *a->host && a->host == b->host;
}

char *host_key(const char *boot_id, const char *host, size_t index)
{
	if (boot_id && *boot_id)
		return g_strconcat("boot ", boot_id, NULL);
	if (boot_id && host && *host)
		return g_strconcat("host ", host, NULL);
	return g_strdup_printf("process %zu", index);
}

const struct stack *stack_ref(const struct stack *stack)
{
	if (stack)
		((struct stack *)stack)->extra_refs++;
	return stack;
}

void stack_unref(const struct stack *shared)
{
	struct stack *stack = (struct stack *)shared;

	if (!stack || stack->extra_refs--)
		return;
	g_free(stack->native);
	g_free(stack->python);
	g_free(stack);
}
