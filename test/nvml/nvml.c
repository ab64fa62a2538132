/*
 * A stand-in for NVML. STANDIN_NVML_PIDS lists the GPU's processes, with 0 for the caller.
 * STANDIN_NVML_INIT_MS and STANDIN_NVML_LIST_MS make starting and listing slow, and
 * STANDIN_NVML_ERROR makes listing fail.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "../standin/standin.h"

struct process {
	unsigned int pid;
	unsigned long long memory;
};

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device);
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned int *count, struct process *list);

static atomic_bool starting, started;

__attribute__((destructor)) static void tear_down(void)
{
	if (starting)
		standin_crash("NVML was torn down while it was starting");
}

/* Tests wait for these words. */
static void announce(const char *word)
{
	dprintf(STDOUT_FILENO, "%s\n", word);
}

int nvmlInit_v2(void)
{
	starting = true;
	announce("starting");
	standin_sleep(standin_setting("STANDIN_NVML_INIT_MS", 0) * 1000000);
	starting = false;
	started = true;
	return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device)
{
	*device = &started;
	return !started || !*bus_id;
}

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned int *count, struct process *list)
{
	char *pids = getenv("STANDIN_NVML_PIDS");
	unsigned int room = *count;

	if (device != &started)
		standin_crash("not a device");
	for (*count = 0; pids && *pids && *count < room; ++*count) {
		long pid = strtol(pids, &pids, 10);

		list[*count] = (struct process){ pid ? pid : getpid(), 1 << 20 };
	}
	announce("listed");
	standin_sleep(standin_setting("STANDIN_NVML_LIST_MS", 0) * 1000000);
	return (int)standin_setting("STANDIN_NVML_ERROR", 0);
}
