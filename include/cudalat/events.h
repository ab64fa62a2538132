/*
 * The event table: all that the library records and the tool reads.
 *
 * It yields the structs below, the CTF metadata and the LTTng-UST provider. N(type, name) is a
 * number and T(name) a string; strings come last.
 *
 * The table may grow with no new format: add an event or enumerator at the end of its list, a
 * number after an event's last number, and a string after its last string. In older traces a new
 * field reads as 0 or "", so that must mean "absent". Nothing may be moved, resized or removed.
 *
 * Times are nanoseconds of the process's CLOCK_MONOTONIC. An id of 0 means none or unknown.
 */
#ifndef CUDALAT_EVENTS_H
#define CUDALAT_EVENTS_H

#include <stdint.h>

#define CUDALAT_FORMAT_VERSION 2

/* What a call does. It decides how the call orders work, and how long it usually takes. */
enum cudalat_class {
	CUDALAT_CLASS_OTHER,
	CUDALAT_CLASS_LAUNCH,
	CUDALAT_CLASS_GRAPH_LAUNCH,
	CUDALAT_CLASS_HOST_FUNCTION,
	CUDALAT_CLASS_COPY,
	CUDALAT_CLASS_SET,
	CUDALAT_CLASS_EVENT_RECORD,
	CUDALAT_CLASS_EVENT_QUERY,
	CUDALAT_CLASS_EVENT_SYNC,
	CUDALAT_CLASS_EVENT_DESTROY,
	CUDALAT_CLASS_STREAM_WAIT,   /* for the event in `value` */
	CUDALAT_CLASS_STREAM_OPAQUE, /* work or a wait in a stream that leaves no device record */
	CUDALAT_CLASS_STREAM_CREATE,
	CUDALAT_CLASS_STREAM_DESTROY,
	CUDALAT_CLASS_STREAM_QUERY,
	CUDALAT_CLASS_STREAM_SYNC,
	CUDALAT_CLASS_CAPTURE_BEGIN,
	CUDALAT_CLASS_CAPTURE_END,
	CUDALAT_CLASS_CONTEXT_SYNC,
	CUDALAT_CLASS_CONTEXT, /* initialising; making, changing or destroying a context */
	CUDALAT_CLASS_ALLOC,
	CUDALAT_CLASS_FREE,
	CUDALAT_CLASS_PIN,
	CUDALAT_CLASS_UNPIN,
	CUDALAT_CLASS_MAP,
	CUDALAT_CLASS_MODULE_LOAD,
	CUDALAT_CLASS_MODULE_UNLOAD,
	CUDALAT_CLASS_FUNCTION_LOAD, /* asking a module for a kernel, which may load it */
	CUDALAT_CLASS_GRAPH_BUILD,
	CUDALAT_CLASS_QUERY,
	CUDALAT_CLASS_CONTEXT_RECORD, /* the event in `value`, behind all of a context's work */
	CUDALAT_CLASS_CONTEXT_WAIT,   /* all of a context's streams wait for it */
	CUDALAT_CLASS_COUNT
};

enum cudalat_call_flag {
	/* A device record is due. Not set for failed, empty or captured calls, or without CUPTI. */
	CUDALAT_CALL_EXPECTS_OPERATION = 1 << 0,
	CUDALAT_CALL_CAPTURED = 1 << 1,	    /* went into a graph and did not run */
	CUDALAT_CALL_BLOCKING = 1 << 2,	    /* a copy or set without "Async" */
	CUDALAT_CALL_FIRST_LAUNCH = 1 << 3, /* of this kernel or graph, as far as was seen */
	CUDALAT_CALL_NESTED = 1 << 4,	    /* made inside a runtime call that is recorded too */
	CUDALAT_CALL_MAY_OVERLAP = 1 << 5,  /* programmatic dependent launch */
	CUDALAT_CALL_PAGEABLE = 1 << 6,	    /* a slow copy, whose host memory was found pageable */
	/* From imports: `value` is a stream, not an event. The call waits for at most its work so
	 * far. */
	CUDALAT_CALL_AWAITS_STREAM = 1 << 7,
};

enum cudalat_stream_kind {
	CUDALAT_STREAM_UNKNOWN, /* its creation was not seen */
	CUDALAT_STREAM_LEGACY,
	CUDALAT_STREAM_PER_THREAD,
	CUDALAT_STREAM_BLOCKING,
	CUDALAT_STREAM_NON_BLOCKING,
};

enum cudalat_operation_kind {
	CUDALAT_OPERATION_KERNEL,
	CUDALAT_OPERATION_GRAPH,
	CUDALAT_OPERATION_SET,
	CUDALAT_OPERATION_HOST_FUNCTION, /* timed on the host; no GPU operation */
	CUDALAT_OPERATION_COPY_HTOD,
	CUDALAT_OPERATION_COPY_DTOH,
	CUDALAT_OPERATION_COPY_DTOD,
	CUDALAT_OPERATION_COPY_HTOH,
	CUDALAT_OPERATION_COPY_PTOP,
	CUDALAT_OPERATION_COPY_OTHER,
};

enum cudalat_operation_flag {
	CUDALAT_OPERATION_PAIRED = 1 << 0,     /* its call was seen, so queue_ns holds */
	CUDALAT_OPERATION_BAD_TIME = 1 << 1,   /* zero, reversed or impossible times */
	CUDALAT_OPERATION_GRAPH_NODE = 1 << 2, /* one of many with this correlation */
	/*
	 * From mode light. It began no sooner than `start_ns`. Its end is a CUDA event's, or lies
	 * between what was measured around it.
	 */
	CUDALAT_OPERATION_ESTIMATED = 1 << 8,
	/* With the last: both when its turn came and when it ended were measured. */
	CUDALAT_OPERATION_STAMPED = 1 << 9,
};

/* Bits 3 to 7 of `flags` number its green context from 1, or are 0. */
#define CUDALAT_PARTITION_SHIFT 3
#define CUDALAT_MAX_PARTITION 31

enum cudalat_memory {
	CUDALAT_MEMORY_UNKNOWN,
	CUDALAT_MEMORY_PAGEABLE,
	CUDALAT_MEMORY_PINNED,
	CUDALAT_MEMORY_DEVICE,
	CUDALAT_MEMORY_MANAGED,
};

/* The low bits of the driver's context flags. */
enum cudalat_scheduling {
	CUDALAT_SCHEDULING_AUTO = 0,
	CUDALAT_SCHEDULING_SPIN = 1,
	CUDALAT_SCHEDULING_YIELD = 2,
	CUDALAT_SCHEDULING_BLOCKING = 4,
	CUDALAT_SCHEDULING_UNKNOWN = 255,
};

enum cudalat_span_kind {
	CUDALAT_SPAN_TRACER,	   /* cudalat's own work, on thread `tid` */
	CUDALAT_SPAN_TRACER_FLUSH, /* cudalat in the driver; `detail` is an enum cudalat_tracer_task
				    */
	CUDALAT_SPAN_CUPTI,	   /* CUPTI's own work; `detail` is its overhead kind */
	CUDALAT_SPAN_FUNCTION_LOAD, /* the driver loaded a kernel lazily */
	CUDALAT_SPAN_MODULE_LOAD,   /* the runtime loaded a module lazily */
	CUDALAT_SPAN_COMPILE,	    /* the driver compiled PTX */
	CUDALAT_SPAN_QUEUE_FULL,    /* a call waited for room in the command buffer */
	CUDALAT_SPAN_PYTHON_GC,	    /* `detail` is the generation */
	CUDALAT_SPAN_SWITCHED_OUT,  /* GPU `detail` ran another context */
	CUDALAT_SPAN_FORK,	    /* thread `tid` was in fork() for a millisecond or more */
};

/* Why cudalat itself called the driver. */
enum cudalat_tracer_task {
	CUDALAT_TASK_CUPTI, /* it had CUPTI hand over its records, or start or stop */
	CUDALAT_TASK_NVML,  /* it asked who else uses the GPU */
};

/* What a `python_frame` stands for. Other profilers' files nest all of these in one stack. */
enum cudalat_frame_kind {
	CUDALAT_FRAME_PYTHON,	/* `file` is empty for a built-in function */
	CUDALAT_FRAME_OPERATOR, /* of a framework, such as aten::addmm */
	CUDALAT_FRAME_RANGE,	/* named by the program, as with NVTX or record_function */
};

/* What a thread's call to the OS waits for. */
enum cudalat_os_wait {
	CUDALAT_OS_OTHER, /* also: it is in no such call */
	CUDALAT_OS_SLEEP, /* a time to pass */
	CUDALAT_OS_INPUT, /* a terminal or a socket */
	CUDALAT_OS_IO,	  /* a file, a pipe, or a descriptor of unknown kind */
	CUDALAT_OS_LOCK,  /* a mutex, condition, semaphore or thread */
	CUDALAT_OS_COUNT
};

/* Why a thread was sampled. All but the first are about the stall of the sample's `victim`. */
enum cudalat_sample_role {
	CUDALAT_ROLE_STALLED,	 /* a launching thread that is silent, or inside a slow call */
	CUDALAT_ROLE_GIL_HOLDER, /* it held the GIL that the victim waited for */
	CUDALAT_ROLE_LOCK_OWNER, /* it owned the mutex, or was the thread to be joined */
	/* The victim runs no Python. This one does, launched last of those, and awaits a futex. */
	CUDALAT_ROLE_PYTHON_CALLER,
	/* The victim waits on a futex that has no owner. These are all other threads of Python. */
	CUDALAT_ROLE_BYSTANDER,
	CUDALAT_ROLE_COUNT
};

enum cudalat_thread_state {
	CUDALAT_THREAD_UNKNOWN,
	CUDALAT_THREAD_RUNNING, /* or waiting for a CPU; in user code or in the kernel */
	CUDALAT_THREAD_SLEEPING,
	CUDALAT_THREAD_UNINTERRUPTIBLE, /* with no system call, this is a page fault */
	CUDALAT_THREAD_STOPPED,		/* by a debugger */
	CUDALAT_THREAD_STATE_COUNT
};

/* What a sampled thread waits on. For poll, select and epoll it is one of their descriptors. */
enum cudalat_wait {
	CUDALAT_WAIT_NONE,  /* it is not asleep in a system call */
	CUDALAT_WAIT_OTHER, /* none of the following, or it cannot be told */
	CUDALAT_WAIT_TIME,  /* a sleep, a timerfd, or a poll of nothing */
	CUDALAT_WAIT_GIL,
	CUDALAT_WAIT_MUTEX,  /* a pthread mutex whose `owner` is known */
	CUDALAT_WAIT_FUTEX,  /* any other: a condition, semaphore, queue, future or Python lock */
	CUDALAT_WAIT_THREAD, /* the end of thread `owner` */
	CUDALAT_WAIT_CHILD,  /* the end of a child process */
	CUDALAT_WAIT_FILE,   /* also a call that takes a path, such as openat or rename */
	CUDALAT_WAIT_FILE_LOCK,
	CUDALAT_WAIT_PIPE,
	CUDALAT_WAIT_SOCKET,
	CUDALAT_WAIT_TERMINAL,
	CUDALAT_WAIT_GPU,	 /* a device file of NVIDIA's driver */
	CUDALAT_WAIT_DESCRIPTOR, /* of another kind, such as an eventfd or a device */
	CUDALAT_WAIT_COUNT
};

enum cudalat_sample_flag {
	CUDALAT_SAMPLE_IN_CALL = 1 << 0,   /* in the CUDA call that it entered at `since_ns` */
	CUDALAT_SAMPLE_TIMED = 1 << 1,	   /* the wait has a timeout */
	CUDALAT_SAMPLE_HOLDS_GIL = 1 << 2, /* so the other Python threads could not run */
	CUDALAT_SAMPLE_CUT = 1 << 3, /* the native frames, if any, end before the thread's root */
	/* A frame pointer was found by searching the stack, so one native frame may be stale. */
	CUDALAT_SAMPLE_SEARCHED = 1 << 4,
	/* Running, and just back from the system call that its innermost native frame made. */
	CUDALAT_SAMPLE_IN_KERNEL = 1 << 5,
	CUDALAT_SAMPLE_COLLECTING = 1 << 6, /* some thread was in Python's garbage collector */
	/* Its gap was under a millisecond old, and so was sampled only by chance. */
	CUDALAT_SAMPLE_EARLY = 1 << 7,
};

enum cudalat_mark_kind {
	CUDALAT_MARK_PUSH, /* ranges that nest on one thread, within one `id` (the NVTX domain) */
	CUDALAT_MARK_POP,
	CUDALAT_MARK_START, /* ranges matched by `id` */
	CUDALAT_MARK_END,
	CUDALAT_MARK_INSTANT,
	CUDALAT_MARK_STEP,   /* step `id` of the series `text` begins, and the one before it ends */
	CUDALAT_MARK_STEADY, /* warm-up ends here */
	CUDALAT_MARK_IDLE_BEGIN, /* the job has nothing to do, until the next IDLE_END */
	CUDALAT_MARK_IDLE_END,
};

enum cudalat_loss_kind {
	CUDALAT_LOSS_CALLS,	  /* a thread's ring was full */
	CUDALAT_LOSS_OPERATIONS,  /* CUPTI or the library dropped device records */
	CUDALAT_LOSS_EVIDENCE,	  /* other events found a ring full */
	CUDALAT_LOSS_OUTPUT,	  /* events of any type that the sink could not take */
	CUDALAT_LOSS_OVERWRITTEN, /* `count` chunks were deleted by retention */
	CUDALAT_LOSS_DAMAGE,	  /* from a reader: `count` bytes could not be read */
};

/* A capability: one kind of evidence. It counts as not recorded until a `sight` event says so. */
enum cudalat_capability {
	CUDALAT_CAPABILITY_DEVICE_TIMES,
	CUDALAT_CAPABILITY_ORDERING, /* event and synchronize calls are recorded */
	CUDALAT_CAPABILITY_DRIVER_OVERHEAD,
	CUDALAT_CAPABILITY_THREAD_TIMES,
	CUDALAT_CAPABILITY_CPU_QUOTA,
	CUDALAT_CAPABILITY_STACKS,
	CUDALAT_CAPABILITY_PYTHON, /* also "seen" in a process that has no Python */
	CUDALAT_CAPABILITY_NEIGHBOURS,
	CUDALAT_CAPABILITY_GPU_SWITCHES,
	CUDALAT_CAPABILITY_MARKS,
	CUDALAT_CAPABILITY_TRACER, /* the tracer's own work is timed */
	/* `sample` and `stop` events, with a sleeping thread's system call and native stack. */
	CUDALAT_CAPABILITY_SAMPLES,
	CUDALAT_CAPABILITY_RUNNING_STACKS, /* samples of running threads have native frames */
	CUDALAT_CAPABILITY_GIL, /* waits for it and its holder; also "seen" where there is none */
	CUDALAT_CAPABILITY_COUNT
};

enum cudalat_tally_kind {
	CUDALAT_TALLY_BEGIN,	  /* the tallies that follow replace all earlier counts */
	CUDALAT_TALLY_API,	  /* `count` calls of the api `value` */
	CUDALAT_TALLY_OPERATIONS, /* GPU operations */
	CUDALAT_TALLY_PAIRED,
	CUDALAT_TALLY_BAD_TIMES,
	CUDALAT_TALLY_DROPPED,
	CUDALAT_TALLY_CALL_NS, /* `count` durations of about `value`; the largest is exact */
	CUDALAT_TALLY_QUEUE_NS,
	CUDALAT_TALLY_DELAY_NS, /* only in format 1: the library's own estimate */
	CUDALAT_TALLY_GAP_NS,
	CUDALAT_TALLY_WAKE_NS,
	CUDALAT_TALLY_END, /* without it, the tallies are incomplete: ignore them */
};

enum cudalat_stall_kind {
	CUDALAT_STALL_IDLE, /* the GPU ran nothing; without device times, nothing was launched */
	CUDALAT_STALL_WAIT, /* a launch's stream ran nothing, mostly while the GPU was busy */
	CUDALAT_STALL_RUN,  /* its work ran for far longer than before */
	CUDALAT_STALL_SHARED_WAIT, /* a wait whose time is mostly that of an earlier stall */
	CUDALAT_STALL_KINDS
};

#define CUDALAT_NO_DEVICE 255
#define CUDALAT_NO_CHANNEL 65535

/* clang-format off */

/*
 * Definitions. Each precedes its first use in every chunk, so readers meet them many times.
 * Ids are never reused within a process.
 */

/*
 * `began_ns` is when recording began and `born_ns` when the process did. `clock_offset_ns` is its
 * time namespace's offset: subtract it to compare processes with one `boot_id`. `rank` is -1 if
 * unknown. `attached` says that CUDA was in use before. `mode` is "full", "calls" or an import's
 * format. `call_cost_ns` is what recording one call was measured to cost, or 0. `pid_namespace`
 * is the inode of the namespace in which `process_id` is valid, or 0.
 */
#define CUDALAT_FIELDS_process(N, T) \
	N(uint32_t, format) N(int32_t, process_id) N(int32_t, host_process_id) N(int32_t, rank) \
	N(int64_t, born_ns) N(int64_t, began_ns) N(int64_t, clock_offset_ns) \
	N(uint32_t, call_cost_ns) N(uint8_t, attached) N(uint64_t, pid_namespace) \
	T(mode) T(program) T(host) T(boot_id) T(container) T(version)

/* One instant on both clocks; repeated when the wall clock steps. */
#define CUDALAT_FIELDS_clock(N, T) N(int64_t, at_ns) N(int64_t, wall_ns)

/* A CUDA variable in the job's environment, or the driver's or CUPTI's version. */
#define CUDALAT_FIELDS_setting(N, T) T(name) T(value)

/* From `at_ns` on, the capability `sense` is recorded (`seen`) or not. `reason` says why not. */
#define CUDALAT_FIELDS_sight(N, T) N(int64_t, at_ns) N(uint8_t, sense) N(uint8_t, seen) T(reason)

/* `id` is the process's ordinal, from 0. `numa_node` is -1 if unknown. */
#define CUDALAT_FIELDS_device(N, T) \
	N(uint8_t, id) N(uint16_t, multiprocessors) N(uint8_t, copy_engines) N(int16_t, numa_node) \
	T(uuid) T(name)

#define CUDALAT_FIELDS_context(N, T) N(uint32_t, id) N(uint8_t, device) N(uint8_t, scheduling)

/* A stream as the calls name it; `kind` is an enum cudalat_stream_kind. */
#define CUDALAT_FIELDS_stream(N, T) N(uint32_t, id) N(uint32_t, context) N(uint8_t, kind)

/* `name` has no _v2 or _ptsz suffix. */
#define CUDALAT_FIELDS_api(N, T) N(uint16_t, id) N(uint8_t, call_class) T(name)

/* `name` is mangled. `stack` is that of its first launch. `parameter_bytes` is 0 if unknown. */
#define CUDALAT_FIELDS_kernel(N, T) \
	N(uint32_t, id) N(uint32_t, stack) N(uint32_t, parameter_bytes) T(name)

/* `build_id` is hexadecimal. */
#define CUDALAT_FIELDS_module(N, T) N(uint32_t, id) T(build_id) T(path)

/* `depth` 0 is innermost. `address` is a return address less its module's load bias. */
#define CUDALAT_FIELDS_frame(N, T) \
	N(uint32_t, stack) N(uint16_t, depth) N(uint32_t, module) N(uint64_t, address)

/* `kind` is an enum cudalat_frame_kind. */
#define CUDALAT_FIELDS_python_frame(N, T) \
	N(uint32_t, stack) N(uint16_t, depth) N(uint32_t, line) N(uint8_t, kind) T(function) T(file)

/* `affinity` is a CPU list such as "0-3,8". */
#define CUDALAT_FIELDS_thread(N, T) N(int32_t, tid) T(name) T(affinity)

/* What happened. Calls come roughly in order of exit. The other events come late and unordered. */

/*
 * `stream` is 0 for a call that has none; a context synchronize carries its context's legacy
 * stream. `value` is the bytes copied, set, allocated or pinned, or the handle of the event or
 * graph. `result` is CUDA's return code; 600 from a query is "not ready". `correlation` is 0 in
 * mode calls and for calls that start no work.
 */
#define CUDALAT_FIELDS_call(N, T) \
	N(int64_t, enter_ns) N(int64_t, exit_ns) N(uint64_t, correlation) N(uint64_t, value) \
	N(int32_t, tid) N(uint32_t, stream) N(uint32_t, kernel) N(uint16_t, api) \
	N(uint16_t, result) N(uint32_t, flags)

/*
 * The work that a call started; it follows its call in the trace. One call may have several.
 * `device_stream` is CUPTI's number for the stream, the one that users see. `size` is a kernel's
 * blocks or else bytes; `capacity` is how many such blocks its part of the device holds at once,
 * or 0.
 */
#define CUDALAT_FIELDS_operation(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int64_t, queue_ns) N(uint64_t, correlation) \
	N(uint64_t, size) N(uint32_t, kernel) N(uint32_t, device_stream) N(uint16_t, capacity) \
	N(uint16_t, channel) N(uint8_t, device) N(uint8_t, kind) N(uint32_t, flags) \
	N(uint8_t, source_memory) N(uint8_t, target_memory)

/* `kind` is an enum cudalat_span_kind. `tid` and `correlation` are 0 where unknown. */
#define CUDALAT_FIELDS_span(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(uint64_t, correlation) N(int32_t, tid) \
	N(uint32_t, detail) N(uint8_t, kind)

/*
 * How a thread spent an interval that ends with a slow call, or with a slow gap between two of its
 * calls, and begins at most about a millisecond before it. What is neither running nor runnable
 * was sleep. `runnable_ns` is -1 if unknown. `system_ns` is as coarse as the kernel's tick.
 * `children_ns` is the CPU time of child processes that were reaped meanwhile.
 */
#define CUDALAT_FIELDS_thread_time(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int64_t, running_ns) N(int64_t, runnable_ns) \
	N(int64_t, system_ns) N(int64_t, children_ns) N(int32_t, tid) N(uint32_t, minor_faults) \
	N(uint32_t, major_faults) N(uint32_t, sleeps) N(uint32_t, preemptions) N(int16_t, cpu) \
	N(int16_t, numa_node)

/* The stack of the call that thread `tid` entered at `enter_ns`. */
#define CUDALAT_FIELDS_site(N, T) N(int64_t, enter_ns) N(int32_t, tid) N(uint32_t, stack)

/*
 * Where thread `tid` was for an interval: in `stack`, or 0, and in `os_call`, or "". `os_wait` is
 * an enum cudalat_os_wait. The intervals of one thread do not overlap.
 */
#define CUDALAT_FIELDS_thread_place(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int32_t, tid) N(uint32_t, stack) \
	N(uint8_t, os_wait) T(os_call)

/*
 * What thread `tid` was doing at the instant `at_ns`. Samples are written as they are taken.
 *
 * A thread that has launched work is sampled once it has been in one call, or between two, for
 * about a millisecond: since `since_ns`, which is that call's entry or the last one's exit. Samples
 * grow rarer as the stall grows, so each stands for the time from `start_ns`, which is the previous
 * sample of that stall or else `since_ns`. The time after the last sample has none. A thread that
 * is idle for good is still sampled now and then, until it ends or the recording does. Any other
 * thread is sampled only inside a call. A synchronize is sampled only from 200 ms on.
 *
 * A younger gap may get samples by chance, flagged EARLY. None counts as a previous sample.
 *
 * `role` is an enum cudalat_sample_role. In ROLE_STALLED, `victim` is `tid`. A sample in another
 * role directly follows the victim's, and has its `since_ns`, `start_ns` and `at_ns`; its other
 * fields describe `tid`, and IN_CALL is never set. An owner that itself waits for an owner or for
 * the GIL is followed by that thread's sample, for the same victim. Bystanders come with only some
 * of a stall's samples, and not at all if another thread has launched since, or Python has over 64.
 *
 * `state` is an enum cudalat_thread_state, `wait` an enum cudalat_wait, and `flags` has enum
 * cudalat_sample_flag. `owner` is the thread that holds what it waits on (GIL, MUTEX, THREAD), or
 * 0. `object` is the futex's address, for a wait on one.
 *
 * `stack` may be 0, or have only native or only Python frames. A running thread has native frames
 * at most once in each of the kernel's ticks (1 to 10 ms), so many of its samples have none. The
 * innermost native address is that of the instruction plus 1, so it reads like a return address.
 *
 * `system_call` is a name such as "read", or "". `target` is the path of what it waits on, or the
 * kernel's name for that, such as "pipe:[4711]", or "". `wait_channel` is the kernel's function in
 * which it sleeps, or "". `name` is the thread's, and is given only in the other roles. A poll that
 * waits only for room to write is named like "write (poll)".
 */
#define CUDALAT_FIELDS_sample(N, T) \
	N(int64_t, since_ns) N(int64_t, start_ns) N(int64_t, at_ns) N(uint64_t, object) \
	N(int32_t, tid) N(int32_t, victim) N(int32_t, owner) N(uint32_t, stack) N(uint8_t, role) \
	N(uint8_t, state) N(uint8_t, wait) N(uint8_t, flags) \
	T(system_call) T(target) T(wait_channel) T(name)

/*
 * The whole process stood still: cudalat's own thread, due at `start_ns`, was neither running nor
 * waiting for a CPU until `end_ns`, and the job's threads used next to no CPU time. The stop began
 * up to one sampling period before `start_ns`. With `by_kernel`, the kernel was seen to stop that
 * thread, as for SIGSTOP, a debugger or cgroup v2's freezer. Without, it may also have been cgroup
 * v1's freezer or a paused virtual machine. A `throttle` of the same time explains it better. It is
 * written when the process goes on.
 */
#define CUDALAT_FIELDS_stop(N, T) N(int64_t, start_ns) N(int64_t, end_ns) N(uint8_t, by_kernel)

/* `kind` is an enum cudalat_mark_kind. */
#define CUDALAT_FIELDS_mark(N, T) \
	N(int64_t, at_ns) N(uint64_t, id) N(int32_t, tid) N(uint8_t, kind) T(text)

/* Between two readings, the cgroup's quota ran out in `periods` periods. */
#define CUDALAT_FIELDS_throttle(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int64_t, throttled_ns) N(uint32_t, periods) \
	N(uint32_t, quota_us) N(uint32_t, period_us) T(cgroup)

/* Another process had a context on `device`. `process_id` is 0 if it cannot be told. */
#define CUDALAT_FIELDS_neighbour(N, T) \
	N(int64_t, at_ns) N(int32_t, process_id) N(uint8_t, device) T(program) T(container)

/*
 * The launch with this `correlation`, or else the next by thread `tid` after `at_ns`, is collective
 * number `sequence` of its communicator.
 */
#define CUDALAT_FIELDS_collective(N, T) \
	N(int64_t, at_ns) N(uint64_t, correlation) N(uint64_t, communicator) N(uint64_t, sequence) \
	N(int32_t, tid) N(int32_t, ranks) T(name)

/* Events that say how complete the trace is. */

/*
 * Still under way at `at_ns`, and repeated while it lasts: a call that has not returned or, with
 * `returned` set, a stream's oldest launch whose work is not known to have ended.
 */
#define CUDALAT_FIELDS_unfinished(N, T) \
	N(int64_t, at_ns) N(int64_t, enter_ns) N(uint64_t, correlation) N(int32_t, tid) \
	N(uint32_t, stream) N(uint32_t, kernel) N(uint16_t, api) N(uint8_t, returned)

/* `kind` is an enum cudalat_loss_kind. Nothing may be concluded from silence in the interval. */
#define CUDALAT_FIELDS_loss(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(uint64_t, count) N(uint8_t, kind) T(reason)

/*
 * The watermark. Calls that returned before `at_ns` have been written; so have the operations of
 * calls that returned before `complete_ns`, unless they never will be. `awaited` launches have no
 * device record yet. `last` is set once, when recording ends in good order.
 *
 * It is also the heartbeat: a silent job has one every half second, so a job that was killed lived
 * until its last `at_ns`, and at most about that much longer unless it was stopped.
 */
#define CUDALAT_FIELDS_progress(N, T) \
	N(int64_t, at_ns) N(int64_t, complete_ns) N(uint32_t, awaited) N(uint8_t, last)

/* Totals of the run so far. Each later chunk begins with them, so they survive retention. */
#define CUDALAT_FIELDS_tally(N, T) N(int64_t, value) N(uint64_t, count) N(uint8_t, kind)

/* What retention keeps of the chunks that it deletes. Elsewhere, a reader can ignore both. */

/*
 * The sums for the work on one GPU that started from `start_ns` to before `end_ns`. Gaps are short
 * if they make no `stall`. To read on from `end_ns` takes the events from `since_ns` on.
 * `stands_in` says that the events in its interval are gone, but for excerpts.
 */
#define CUDALAT_FIELDS_usage(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int64_t, since_ns) N(int64_t, busy_ns) \
	N(int64_t, short_gaps_ns) N(uint64_t, short_gaps) N(uint64_t, launches) \
	N(uint8_t, device) N(uint8_t, stands_in)

/*
 * 100 us or more that a launch may have lost; `kind` is an enum cudalat_stall_kind. Its excerpt is
 * the events of that time, and those around the launch, from `since_ns` to `until_ns`. `excused_ns`
 * is the part that was marked as idle, or that the work usually takes. `correlation` is 0 for idle
 * time. Stalls of one `kind`, `group` and `place` are alike: they form a stratum. In a sample, it
 * stands for `weight` stalls that lasted `weight_ns` in all, itself included; otherwise both are 0.
 */
#define CUDALAT_FIELDS_stall(N, T) \
	N(int64_t, start_ns) N(int64_t, end_ns) N(int64_t, since_ns) N(int64_t, until_ns) \
	N(int64_t, excused_ns) N(int64_t, weight_ns) N(uint64_t, weight) N(uint64_t, correlation) \
	N(uint32_t, place) N(uint16_t, group) N(uint8_t, kind) N(uint8_t, device)

#define CUDALAT_EVENTS(E) \
	E(PROCESS, process) E(CLOCK, clock) E(SETTING, setting) E(SIGHT, sight) E(DEVICE, device) \
	E(CONTEXT, context) E(STREAM, stream) E(API, api) E(KERNEL, kernel) E(MODULE, module) \
	E(FRAME, frame) E(PYTHON_FRAME, python_frame) E(THREAD, thread) E(CALL, call) \
	E(OPERATION, operation) E(SPAN, span) E(THREAD_TIME, thread_time) E(SITE, site) \
	E(MARK, mark) E(THROTTLE, throttle) E(NEIGHBOUR, neighbour) E(COLLECTIVE, collective) \
	E(UNFINISHED, unfinished) E(LOSS, loss) E(PROGRESS, progress) E(TALLY, tally) \
	E(THREAD_PLACE, thread_place) E(SAMPLE, sample) E(STOP, stop) \
	E(USAGE, usage) E(STALL, stall)

#define CUDALAT_ENUMERATOR(NAME, name) CUDALAT_EVENT_##NAME,
enum cudalat_event_type { CUDALAT_EVENTS(CUDALAT_ENUMERATOR) CUDALAT_EVENT_COUNT };

/* A set of event types. */
typedef uint64_t cudalat_event_set;
#define CUDALAT_EVENT_BIT(type) ((cudalat_event_set)1 << (type))
_Static_assert(CUDALAT_EVENT_COUNT < 64, "a cudalat_event_set has a bit for each");

/* Packed, so that a struct's numbers are exactly the bytes of its full form. */
#define CUDALAT_NUMBER_MEMBER(type, name) type name;
#define CUDALAT_TEXT_MEMBER(name) const char *name;
#define CUDALAT_STRUCT(NAME, name) \
	struct __attribute__((packed)) cudalat_##name { \
		CUDALAT_FIELDS_##name(CUDALAT_NUMBER_MEMBER, CUDALAT_TEXT_MEMBER) \
	};
CUDALAT_EVENTS(CUDALAT_STRUCT)

#define CUDALAT_UNION_MEMBER(NAME, name) struct cudalat_##name name;
struct cudalat_event {
	enum cudalat_event_type type;
	union {
		CUDALAT_EVENTS(CUDALAT_UNION_MEMBER)
	};
};

/* clang-format on */

#endif
