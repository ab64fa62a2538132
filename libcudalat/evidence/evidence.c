/*
 * Starts and stops the gathering of evidence.
 *
 * There are three background threads. One loads libunwind and asks NVML, which both keep
 * descriptors in the job's table and can take long. One reads CPU quotas and must be punctual, and
 * one looks for untraced children. These two open files all the time, in tables of their own.
 */
#include "evidence.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "children.h"
#include "gate.h"
#include "nccl.h"
#include "nvml.h"
#include "nvtx.h"
#include "omission.h"
#include "process.h"
#include "python.h"
#include "record/record.h"
#include "record/ring.h"
#include "throttle.h"
#include "worker.h"

/* Bounded, because the thread that waits may hold the loader's lock, which the other one needs. */
#define LOADER_PATIENCE_NS 50000000
/* Outlasts a throttled period of the thread that is taking a stack. */
#define FORK_PATIENCE_NS 1000000000

static struct gate preparing;

static void run_libraries(struct worker *worker)
{
	stacks_start();
	gate_reset(&preparing);
	nvml_sample(worker);
}

static struct worker libraries = { .name = "cudalat-nvml", .run = run_libraries };

static THREAD_LOCAL int64_t fork_start_ns;

static void before_fork(void)
{
	gate_close(&loader_gate, FORK_PATIENCE_NS);
	fork_start_ns = now_ns();
}

/* A fork stops every thread that writes to memory, so no sample can show it. */
static void in_parent(void)
{
	const struct ring *ring = this_thread.ring;
	int saved_errno = errno;

	gate_reopen(&loader_gate);
	/* A signal handler may fork while its thread is writing a record. */
	if (now_ns() - fork_start_ns >= MILLISECOND && !this_thread.busy &&
	    !(ring && ring->open_ns))
		record_span(CUDALAT_SPAN_FORK, fork_start_ns, 0);
	errno = saved_errno;
}

static void in_child(void)
{
	gate_reset(&loader_gate);
	gate_reset(&nvml_gate);
	gate_reset(&python_gate);
	gate_reset(&throttle_gate);
}

static void guard_fork_and_exit(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
	atexit(nvml_finish);
}

void evidence_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *no_thread = "no thread could be started";

	pthread_once(&once, guard_fork_and_exit);
	process_record_settings();
	omissions_record();
	threads_start();
	nvtx_start();
	python_start();

	if (!throttle_start())
		record_capability(CUDALAT_CAPABILITY_CPU_QUOTA, no_thread);
	gate_reset(&preparing);
	gate_enter(&preparing);
	if (worker_start(&libraries)) {
		/* It takes a millisecond, and the first launches' stacks are never taken again. */
		gate_close(&preparing, LOADER_PATIENCE_NS);
	} else {
		record_capability(CUDALAT_CAPABILITY_STACKS, no_thread);
		record_capability(CUDALAT_CAPABILITY_NEIGHBOURS, no_thread);
	}
	children_start();
}

void evidence_stop(void)
{
	worker_stop(&libraries);
	children_stop();
	throttle_stop();
	nvml_forget_devices();
}

void evidence_device(const struct cudalat_device *device, const char *pci_bus_id)
{
	struct cudalat_device placed = *device;

	if (!pci_bus_id)
		pci_bus_id = "";
	placed.numa_node = pci_numa_node(pci_bus_id);
	record_event(CUDALAT_EVENT_DEVICE, &placed);
	nccl_note_device(device->id);
	nvml_watch_device(device->id, pci_bus_id, device->uuid);
}
