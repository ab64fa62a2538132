/*
 * Starts and stops the gathering of evidence.
 *
 * There are two background threads. One loads libunwind and asks NVML, which both keep descriptors
 * in the job's table and can take long. The other must be punctual and opens files all the time, so
 * it has a table of its own.
 */
#include "evidence.h"

#include <stdio.h>
#include <stdlib.h>

#include "../guest.h"
#include "../record.h"
#include "gate.h"
#include "nccl.h"
#include "nvml.h"
#include "nvtx.h"
#include "process.h"
#include "procfs.h"
#include "python.h"
#include "stack.h"
#include "thread.h"
#include "throttle.h"
#include "worker.h"

/* Bounded, because the thread that waits may hold the loader's lock, which the other one needs. */
#define LOADER_PATIENCE_NS 100000000

static struct gate preparing;

static void run_libraries(struct worker *worker)
{
	stacks_start();
	gate_reset(&preparing);
	nvml_sample(worker);
}

static void run_quotas(struct worker *worker)
{
	struct throttle_watch watch = { 0 };

	guest_own_descriptors();
	while (worker_sleep(worker, throttle_sample(&watch, now_ns())))
		;
}

static struct worker libraries = { .name = "cudalat-nvml", .run = run_libraries };
static struct worker quotas = { .name = "cudalat-quota", .run = run_quotas };

static void before_fork(void)
{
	gate_close(&loader_gate, LOADER_PATIENCE_NS);
}

static void in_parent(void)
{
	gate_reopen(&loader_gate);
}

static void in_child(void)
{
	gate_reset(&loader_gate);
	gate_reset(&nvml_gate);
	gate_reset(&python_gate);
}

static void guard_fork_and_exit(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
	atexit(nvml_finish);
}

void evidence_preload(void)
{
	nvtx_preload();
}

void evidence_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *no_thread = "no thread could be started";

	pthread_once(&once, guard_fork_and_exit);
	process_record_settings();
	threads_start();
	nvtx_start();
	python_start();

	if (!worker_start(&quotas))
		record_sight(CUDALAT_SENSE_CPU_QUOTA, no_thread);
	gate_reset(&preparing);
	gate_enter(&preparing);
	if (worker_start(&libraries)) {
		/* It takes a millisecond, and the first launches' stacks are never taken again. */
		gate_close(&preparing, LOADER_PATIENCE_NS / 2);
	} else {
		record_sight(CUDALAT_SENSE_STACKS, no_thread);
		record_sight(CUDALAT_SENSE_NEIGHBOURS, no_thread);
	}
}

void evidence_stop(void)
{
	worker_stop(&libraries);
	worker_stop(&quotas);
	nvml_forget_devices();
}

/* CUDA writes "0000:3B:00.0", with four or eight digits of domain. */
static int16_t numa_node_of(const char *pci_bus_id)
{
	unsigned long parts[4];
	char path[96], text[16];

	for (int i = 0; i < 4; i++) {
		char *end;

		parts[i] = strtoul(pci_bus_id, &end, 16);
		if (end == pci_bus_id || *end != "::."[i])
			return -1;
		pci_bus_id = end + 1;
	}
	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%04lx:%02lx:%02lx.%lx/numa_node",
		 parts[0], parts[1], parts[2], parts[3]);
	return (int16_t)(procfs_text(path, text, sizeof(text)) > 0 ? strtol(text, NULL, 10) : -1);
}

void evidence_device(const struct cudalat_device *device, const char *pci_bus_id)
{
	struct cudalat_device placed = *device;

	if (!pci_bus_id)
		pci_bus_id = "";
	placed.numa_node = numa_node_of(pci_bus_id);
	record_fact(CUDALAT_EVENT_DEVICE, &placed);
	nccl_note_device(device->id);
	nvml_watch_device(device->id, pci_bus_id);
}
