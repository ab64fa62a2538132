#include "session.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include <cudalat/packet.h>

#include "base/child_exit.h"
#include "base/exit_budget.h"
#include "base/loader.h"
#include "base/quick_clock.h"
#include "base/settings.h"
#include "base/stack_room.h"
#include "common/protocol.h"
#include "control/channel.h"
#include "control/control.h"
#include "device/cupti/client.h"
#include "device/events/source.h"
#include "drain/drain.h"
#include "evidence/evidence.h"
#include "evidence/nvtx.h"
#include "hook/call.h"
#include "hook/hold.h"
#include "hook/partition.h"
#include "hook/query.h"
#include "hook/unloading.h"
#include "record/record.h"
#include "sample/sampler.h"
#include "sink/lttng.h"
#include "sink/output_folder.h"
#include "sink/writer.h"

#define EXIT_LOCK_NS (600 * MILLISECOND)
#define EXIT_SOURCE_NS SECOND
#define EXIT_RESERVE_NS (200 * MILLISECOND)
#define NOT_EXITING 0
#define DETACH_STEP_NS (10 * SECOND)
#define DETACH_RECORDS_NS SECOND
/* A thread that waits for the start may hold the loader's lock, which the start needs. */
#define BEGIN_NS (3 * SECOND)

const struct device_source *_Atomic device_source = &cupti_source;

/* Guards starting and stopping. Nothing that a hook or a thread of ours waits for is under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static _Atomic bool cuda_started;
static _Atomic pid_t owner;
static bool is_recording, has_own_trace, is_attached, has_source, attach_brought_source;
static bool is_forked;
static struct drain *drain;
/* The source that made way for an attach, or NULL. */
static const struct device_source *replaced_source;

static void name_folder(char *name, size_t size, const struct cudalat_process *process,
			uint32_t instance)
{
	snprintf(name, size, "%.64s-%d-%08x", process->host ? process->host : "",
		 process->process_id, instance);
	for (; *name; name++)
		if (!isascii(*name) || (!isalnum(*name) && *name != '-'))
			*name = '_';
}

/* `request` is NULL for the job's own trace. */
static const char *start_recording(enum mode mode, const struct attach_request *request)
{
	struct cudalat_process process = { 0 };
	char folder[128], version[16];

	quick_clock_prepare();
	evidence_describe_process(&process);
	process.format = CUDALAT_FORMAT_VERSION;
	process.call_cost_ns = call_measure_cost();
	process.began_ns = now_ns();
	process.attached = request != NULL;
	process.mode = mode_names[mode];
	process.version = CUDALAT_VERSION;
	if (request && *request->start->container)
		process.container = request->start->container;
	if (request && request->start->host_process_id)
		process.host_process_id = request->start->host_process_id;

	uint32_t instance = cudalat_checksum_step(clock_realtime(), process.process_id);

	name_folder(folder, sizeof(folder), &process, instance);
	if (!drain && !(drain = drain_new(partition_capacity)))
		return "there is no memory";
	if (!writer_start(folder))
		return "no thread could be started";
	if (request)
		writer_add(STORE_ATTACHED, request->store,
			   request->start->max_bytes ?: SIZE_UNLIMITED);
	else if (settings.sink != SINK_LTTNG)
		writer_add(STORE_OWN, &file_store, settings.max_size);
	session_number++;
	query_forget();
	lttng_sink_start(instance);
	if (!drain_start(drain, &process)) {
		writer_stop(DETACH_STEP_NS);
		return "there is no memory or thread to be had";
	}
	is_recording = true;
	current_session_state = request ? SESSION_CHANGING : SESSION_BEGINNING;
	snprintf(version, sizeof(version), "%d", query_driver_version());
	record_setting("driver version", version);
	record_capability(CUDALAT_CAPABILITY_ORDERING, NULL);
	record_capability(CUDALAT_CAPABILITY_TRACER, NULL);
	if (mode == MODE_CALLS)
		record_no_device_times("the mode is calls; use full");
	evidence_start();
	sampler_start();
	return NULL;
}

/* At an exit, a step that is stuck leaves time for those after it, which write the last calls. */
static int64_t patience(int64_t exit_deadline_ns, int64_t at_exit_ns, int later_steps)
{
	if (exit_deadline_ns == NOT_EXITING)
		return DETACH_STEP_NS;
	return exit_patience(exit_deadline_ns, at_exit_ns, later_steps * EXIT_RESERVE_NS);
}

static void stop_source(int64_t exit_deadline_ns)
{
	if (has_source)
		device_source->stop(patience(exit_deadline_ns, EXIT_SOURCE_NS, 2));
	has_source = false;
}

/* If a thread of ours is stuck, the session is over for good. */
static void stop_recording(int64_t exit_deadline_ns)
{
	bool exiting = exit_deadline_ns != NOT_EXITING;

	if (device_source->needs_calls)
		stop_source(exit_deadline_ns);
	current_session_state = SESSION_CHANGING;
	drain_end_at(drain, now_ns());
	hold_end();
	sampler_stop();
	evidence_stop();
	stop_source(exit_deadline_ns);
	is_recording = false;

	bool stopped = drain_stop(drain, patience(exit_deadline_ns, EXIT_BUDGET_NS, 1)) &&
		       writer_stop(patience(exit_deadline_ns, EXIT_BUDGET_NS, 0));

	writer_complain();
	current_session_state = stopped && !exiting ? SESSION_DORMANT : SESSION_OVER;
}

static void end_by(int64_t deadline_ns)
{
	int cancel_state;

	if (!guest_lock(&lock, exit_patience(deadline_ns, EXIT_LOCK_NS, 0)))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (is_recording)
		stop_recording(deadline_ns);
	current_session_state = SESSION_OVER;
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void end_with_process(void)
{
	int saved_errno = errno;

	/* A child that was made without fork's handlers has none of our threads either. */
	if (owner != getpid() || session_state() == SESSION_OVER)
		return;

	int64_t deadline_ns = exit_wait_begin();

	end_by(deadline_ns);
	exit_wait_end(deadline_ns);
	errno = saved_errno;
}

/* Handlers run newest first, and ours must come before those of the CUPTI that was just loaded. */
static void watch_exit(void)
{
	static bool watched, watched_after_source;

	owner = getpid();
	if (!watched || (has_source && !watched_after_source))
		atexit(end_with_process);
	watched = true;
	watched_after_source |= has_source;
}

/* CUDA itself does not work in the child of a process that has started it. */
static void forget_in_child(void)
{
	this_thread.tid = 0;
	if (session_state() == SESSION_WAITING && !cuda_started) {
		pthread_mutex_init(&lock, NULL);
		is_forked = true;
		return;
	}
	current_session_state = SESSION_OVER;
	hold_end();
	this_thread.ring = NULL;
	channel_forget();
}

/* A library that an attach has loaded must leave the environment alone: threads are reading it. */
static void prepare(void)
{
	int saved_errno = errno;
	bool preloaded = loader_is_preloaded();

	child_exit_preload();
	if (getauxval(AT_SECURE)) {
		current_session_state = SESSION_OVER;
		return;
	}
	guest_prepare(preloaded);
	settings_read();
	output_folder_choose(preloaded);
	if (preloaded) {
		lttng_sink_preload();
		nvtx_preload();
	} else {
		settings.sink = SINK_FILE;
	}
	pthread_atfork(NULL, NULL, forget_in_child);
	errno = saved_errno;
}

static const char *start_source(const struct device_source *source)
{
	const char *failure =
		source->start(&(struct device_request){ .drain = drain, .device_times = true });

	has_source = !failure;
	if (has_source)
		device_source = source;
	return failure;
}

static void begin_own_trace(void)
{
	const char *failure = start_recording(settings.mode, NULL);
	char error[LOADER_ERROR_BYTES];

	if (failure) {
		say("not recording: %s", failure);
		return;
	}
	has_own_trace = true;
	if (is_forked)
		child_exit_watch(end_with_process);
	if (settings.mode == MODE_CALLS)
		return;
	loader_save_error(error);
	failure = start_source(settings.mode == MODE_LIGHT ? &events_source : &cupti_source);
	loader_restore_error(error);
	if (failure)
		say("recording calls only, without device times: %s", failure);
}

/* The driver's functions are looked up once it is there, and again until it has started. */
static bool find_cuda(void)
{
	if (!cuda_started) {
		calls_prepare();
		cuda_started = query_is_initialised();
	}
	return cuda_started;
}

static const char *join_own_trace(const struct attach_request *request)
{
	if (!writer_add(STORE_ATTACHED, request->store,
			request->start->max_bytes ?: SIZE_UNLIMITED))
		return "the disk of its own trace does not answer";
	/* The new store begins with the next packet, so end this one. */
	drain_catch_up(drain, DETACH_STEP_NS);
	return NULL;
}

/* Mode light's events make way only once CUPTI has started, so that a failure loses nothing. */
static const char *start_cupti(const struct device_request *request)
{
	const char *failure = cupti_source.start(request);

	if (failure && device_source->gives_times())
		record_capability(CUDALAT_CAPABILITY_DEVICE_TIMES, NULL);
	if (failure)
		return failure;
	replaced_source = has_source ? device_source : NULL;
	if (replaced_source) {
		replaced_source->detach(DETACH_STEP_NS);
		drain_catch_up(drain, DETACH_STEP_NS);
	}
	device_source = &cupti_source;
	has_source = true;
	return NULL;
}

static const char *attach_locked(const struct attach_request *request, const char **left_out)
{
	enum mode mode = request->start->calls_only ? MODE_CALLS : MODE_FULL;
	struct device_request wanted = { .device_times = mode == MODE_FULL,
					 .all_calls = !request->hooked,
					 .late = true,
					 .force = request->start->force,
					 .last_resort = request->cupti };
	const char *failure;

	if (session_state() == SESSION_OVER)
		return "the job is ending, or a thread of cudalat's in it is stuck";
	if (is_attached)
		return "another cudalat is attached to it already";
	if (!find_cuda())
		return "it has not started CUDA yet; attach when it has";
	if (!guest_threads_are_plenty())
		return FEW_THREADS_REASON;
	failure = has_own_trace ? join_own_trace(request) : start_recording(mode, request);
	if (failure)
		return failure;
	wanted.drain = drain;
	attach_brought_source = (!has_source || device_source->is_estimated) &&
				(wanted.device_times || wanted.all_calls);
	if (attach_brought_source)
		hold_begin(HOLD_ALL);
	current_session_state = request->hooked ? SESSION_HOOKED : SESSION_CALLBACKS;
	if (attach_brought_source) {
		*left_out = start_cupti(&wanted);
		attach_brought_source = !*left_out;
		hold_end();
	}
	/* With hooks there is still the host's side. */
	if (*left_out && !request->hooked) {
		stop_recording(NOT_EXITING);
		return *left_out;
	}
	watch_exit();
	is_attached = true;
	return NULL;
}

static const char *session_attach(const struct attach_request *request, const char **left_out)
{
	*left_out = NULL;
	pthread_mutex_lock(&lock);

	const char *failure = attach_locked(request, left_out);

	pthread_mutex_unlock(&lock);
	return failure;
}

/* Work in flight can withhold a whole buffer, and a forced flush would spoil the job's trace. */
static void await_records(void)
{
	int64_t until_ns = now_ns();

	for (int64_t pause_ns = 10 * MILLISECOND;; pause_ns *= 2) {
		device_source->flush();
		drain_catch_up(drain, DETACH_STEP_NS);
		if (!device_source->gives_times() ||
		    drain_backlog(drain)->oldest_awaited_ns > until_ns ||
		    now_ns() + pause_ns > until_ns + DETACH_RECORDS_NS || exit_has_begun())
			return;
		sleep_for(pause_ns);
	}
}

static void detach_locked(void (*tell)(const char *line))
{
	const char *remains = attach_brought_source ? device_source->detach(DETACH_STEP_NS) : NULL;

	has_source &= !attach_brought_source;
	if (!has_own_trace) {
		stop_recording(NOT_EXITING);
	} else {
		if (attach_brought_source)
			record_no_device_times("the attach that gave them has ended");
		await_records();
		if (!writer_remove(STORE_ATTACHED, DETACH_RECORDS_NS))
			tell("the disk of its own trace does not answer, so this trace lacks its "
			     "end");
		if (attach_brought_source && replaced_source)
			start_source(replaced_source);
	}
	if (remains)
		tell(remains);
}

static void session_detach(void (*tell)(const char *line))
{
	pthread_mutex_lock(&lock);
	if (is_attached && is_recording)
		detach_locked(tell);
	is_attached = false;
	pthread_mutex_unlock(&lock);
}

static const struct attach_handler attach_handler = { session_attach, session_detach };

/* A tool that gave up on a busy loader may have left a copy before this one. That one serves. */
void cudalat_injected(void)
{
	void *first = loader_open(CONTROL_LIBRARY, RTLD_NOLOAD);
	void (*entry)(void) = first ? loader_symbol(first, CONTROL_ENTRY) : NULL;

	if (entry && !loader_is_ours(entry))
		entry();
	else
		control_start(&attach_handler, false);
}

static void begin_locked(void)
{
	/* Another library's constructor may start CUDA before ours has run. */
	pthread_once(&prepared, prepare);
	if (session_state() != SESSION_WAITING || !find_cuda())
		return;
	settings_complain();
	if (!guest_threads_are_plenty()) {
		say("not recording this process: " FEW_THREADS_REASON);
		current_session_state = SESSION_OVER;
		return;
	}
	if (settings.mode != MODE_OFF)
		begin_own_trace();
	watch_exit();
	current_session_state = has_own_trace ? SESSION_HOOKED : SESSION_DORMANT;
	control_start(&attach_handler, true);
}

void session_begin(void)
{
	/* Once a wait has failed, no call waits again, but each still tries. */
	static _Atomic bool waited_in_vain;
	int saved_errno = errno, cancel_state;

	if (guest_lock(&lock, waited_in_vain ? 0 : BEGIN_NS)) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		this_thread.busy = true;
		stack_call_with_room(begin_locked);
		this_thread.busy = false;
		pthread_mutex_unlock(&lock);
		pthread_setcancelstate(cancel_state, NULL);
	} else if (!atomic_exchange(&waited_in_vain, true)) {
		say("recording is slow to start; until it has, the trace may lack calls and device "
		    "times");
	}
	errno = saved_errno;
}

/* No thread, file or output yet: most processes that load us never use CUDA. */
__attribute__((constructor)) static void on_load(void)
{
	pthread_once(&prepared, prepare);
}

__attribute__((destructor)) static void on_unload(void)
{
	if (owner == getpid() && has_own_trace)
		unloading_begin();
}
