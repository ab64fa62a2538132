/* What the rest of the library asks of evidence/. Findings go out through record.h. */
#ifndef EVIDENCE_EVIDENCE_H
#define EVIDENCE_EVIDENCE_H

#include <stdbool.h>
#include <stdint.h>

#include <cudalat/events.h>

/* A thread's time between two calls is slow from this length on. */
#define SLOW_NS 50000
/* From this length on it is sure of its evidence, and sampled for as long as it lasts. */
#define LONG_GAP_NS 1000000
/* A thread's counters are read again at its first call this long after the last reading. */
#define STALE_NS 1000000

typedef void emit_function(void *argument, enum cudalat_event_type type, const void *fields);

/*
 * For each recording, on a thread that is inside a CUDA call, or on the control thread. Stopping
 * must not wait for the job.
 */
void evidence_start(void);
void evidence_stop(void);

/* Fills in all but `format`, `began_ns`, `call_cost_ns`, `attached`, `mode` and `version`. */
void evidence_describe_process(struct cudalat_process *process);

/* A GPU that the job uses; `device` lacks only its NUMA node. Records it and watches its users. */
void evidence_device(const struct cudalat_device *device, const char *pci_bus_id);

/*
 * On a job's thread, outside the driver. Reads the thread's counters and, if `slow`, records a
 * thread_time since the last reading. The first reading of a recording also describes the thread.
 * Returns how often it was preempted since the last one.
 */
uint32_t evidence_read_thread(int64_t now, bool slow);

/* Makes every thread's next reading its first. */
void threads_start(void);

/* Loads libunwind and has it do its slow first walk. The thread needs the job's descriptors. */
void stacks_start(void);

/* On a job's thread: the id of its stack, native and Python, without our frames; 0 if none. */
uint32_t evidence_stack(void);
/* The same for a stack whose one frame is the start of this function. */
uint32_t evidence_function(uintptr_t function);

/*
 * On the drain thread: passes `emit` the module, frame and python_frame events of a stack, less the
 * stacks and modules that it has passed before with this `epoch`.
 */
void evidence_define_stack(uint32_t stack, uint32_t epoch, emit_function *emit, void *argument);

#endif
