#include "probe.h"

#include <stdio.h>
#include <string.h>

#include "common/payload.h"
#include "evidence/intern.h"
#include "evidence/peek.h"
#include "evidence/text.h"
#include "interpreter.h"
#include "record/ring.h"
#include "signal_safety.h"

#define MAX_TRIES 3
#define KEPT_STACKS 4096
#define NATIVE_FRAME_BYTES 26
#define PYTHON_FRAME_BYTES 100

/* "TID (NAME) STATE ...", where the name may hold brackets. */
static void read_state(struct probe *probe)
{
	const char *name, *end;
	char text[64];

	procfs_text(task_path(probe->tid, "stat").text, text, sizeof(text));
	name = strchr(text, '(');
	end = strrchr(text, ')');
	if (!name || !end || end < name)
		return;
	snprintf(probe->name, sizeof(probe->name), "%.*s", (int)(end - name - 1), name + 1);
	if (probe->state == CUDALAT_THREAD_RUNNING)
		return;
	probe->state = end[2] == 'D' || end[2] == 'I'	? CUDALAT_THREAD_UNINTERRUPTIBLE
		       : end[2] == 'T' || end[2] == 't' ? CUDALAT_THREAD_STOPPED
							: CUDALAT_THREAD_SLEEPING;
}

bool probe_still_holds(const struct probe *probe)
{
	return probe->cpu_ns >= 0 && task_cpu_ns(probe->tid) == probe->cpu_ns;
}

static void read_running(struct probe *probe, struct raw_stacks *stacks)
{
	probe->state = CUDALAT_THREAD_RUNNING;
	probe->native.flags = CUDALAT_SAMPLE_CUT;
	if (probe->role != CUDALAT_ROLE_STALLED)
		read_state(probe);
	interpreter_links(probe->tid, true, &stacks->python);
}

/* Reading a running thread's clock can end its time slice, so only a sleeping one's is read. */
static bool read_sleeping(struct probe *probe, struct raw_stacks *stacks)
{
	struct task task;

	probe->cpu_ns = task_cpu_ns(probe->tid);
	if (!task_read(probe->tid, &task) || task.is_running)
		return false;
	read_state(probe);
	wait_describe(&task, &probe->wait);
	signal_note_wait(&probe->wait);
	signal_note_stack(probe->tid, task.sp);
	stacks->registers = (struct registers){ task.pc, task.sp, 0, 0 };
	interpreter_links(probe->tid, false, &stacks->python);
	return probe_still_holds(probe);
}

static bool read_thread(struct probe *probe, int32_t tid, enum cudalat_sample_role role,
			struct raw_stacks *stacks)
{
	struct task task;

	for (int try = 0; try < MAX_TRIES && task_read(tid, &task); try++) {
		peek_forget();
		/* One that has been woken, but waits for a CPU, has not run either. */
		stacks->is_new = task.is_running || probe->tid != tid || !probe_still_holds(probe);
		if (!stacks->is_new) {
			probe->role = role;
			wait_renew_owner(tid, &probe->wait);
			return true;
		}
		*probe = (struct probe){ .tid = tid, .role = role, .cpu_ns = -1 };
		if (task.is_running) {
			read_running(probe, stacks);
			return true;
		}
		if (read_sleeping(probe, stacks))
			return true;
		probe->tid = 0;
	}
	return false;
}

bool probe_read(struct probe *probe, int32_t tid, enum cudalat_sample_role role,
		struct raw_stacks *stacks)
{
	if (!read_thread(probe, tid, role, stacks)) {
		probe->tid = 0;
		return false;
	}
	probe->flags = gil_holder() == tid ? CUDALAT_SAMPLE_HOLDS_GIL : 0;
	return true;
}

/* asyncio's loop always watches a socket by which other threads wake it. No request comes there. */
static void ignore_wakeup_socket(struct probe *probe)
{
	if (!probe->wait.besides_socket || probe->python_depth < 2 ||
	    !strstr(text_of(probe->python[1].file), "asyncio/base_events.py"))
		return;
	probe->wait.kind = probe->wait.besides_socket;
	*probe->wait.target = '\0';
}

void probe_describe(struct probe *probe, const struct raw_stacks *stacks)
{
	struct task task;

	if (!stacks->is_new)
		return;
	if (probe->state != CUDALAT_THREAD_RUNNING) {
		unwind(stacks->registers, NULL, &probe->native);
		if (!task_read(probe->tid, &task) || task.is_running || !probe_still_holds(probe))
			probe->native = (struct native_stack){ .flags = CUDALAT_SAMPLE_CUT };
	}
	probe->python_depth = python_describe_links(&stacks->python, probe->python, PYTHON_DEPTH);
	ignore_wakeup_socket(probe);
}

bool probe_take(struct probe *probe, int32_t tid, enum cudalat_sample_role role)
{
	struct raw_stacks stacks;

	if (!probe_read(probe, tid, role, &stacks))
		return false;
	probe_describe(probe, &stacks);
	return true;
}

/* Sampled stacks are too many to keep. One that is forgotten gets a new id when it comes again. */
static uint32_t identify(const struct stack *stack, bool *is_new)
{
	static struct {
		uint64_t hash;
		uint32_t id;
	} kept[KEPT_STACKS];
	static uint32_t next_id = FIRST_SAMPLED_STACK;
	uint64_t hash = intern_hash(stack, stack_bytes(stack));
	typeof(*kept) *slot = &kept[hash % KEPT_STACKS];

	if (!stack->native_depth && !stack->python_depth)
		return 0;
	*is_new = slot->hash != hash || !slot->id;
	if (*is_new) {
		slot->hash = hash;
		slot->id = next_id ? next_id++ : 0;
	}
	return slot->id;
}

static void publish(const struct cudalat_sample *sample, const struct stack *stack)
{
	size_t payload = payload_bytes(CUDALAT_EVENT_SAMPLE, sample);
	uint32_t bytes = raw_bytes(sizeof(struct raw_sample) + stack_bytes(stack) + payload);
	struct raw_sample *record = ring_reserve_own(bytes, CUDALAT_LOSS_EVIDENCE);

	if (!record)
		return;
	record->stack_bytes = stack_bytes(stack);
	record->at_ns = sample->at_ns;
	payload_encode(mempcpy(record->data, stack, record->stack_bytes), payload,
		       CUDALAT_EVENT_SAMPLE, sample);
	ring_commit(this_thread.ring, &record->header, RAW_SAMPLE, bytes);
}

size_t probe_record(const struct probe *probe, const struct cudalat_sample *stall)
{
	struct stack stack = { probe->native.depth, probe->python_depth, { 0 } };
	bool is_victim = probe->role == CUDALAT_ROLE_STALLED, is_new = false;
	struct cudalat_sample sample = *stall;

	memcpy(mempcpy(stack.addresses, probe->native.addresses,
		       stack.native_depth * sizeof(uintptr_t)),
	       probe->python, stack.python_depth * sizeof(*probe->python));
	sample.stack = identify(&stack, &is_new);
	sample.object = probe->wait.futex;
	sample.tid = probe->tid;
	sample.owner = probe->wait.owner;
	sample.role = probe->role;
	sample.state = probe->state;
	sample.wait = probe->wait.kind;
	sample.flags = (is_victim ? stall->flags : 0) | probe->flags | probe->native.flags |
		       (probe->wait.is_timed ? CUDALAT_SAMPLE_TIMED : 0);
	sample.system_call = probe->wait.system_call;
	sample.target = probe->wait.target;
	sample.wait_channel = probe->wait.channel;
	sample.name = is_victim ? "" : probe->name;
	publish(&sample, &stack);
	if (!is_new)
		return 0;
	return stack.native_depth * NATIVE_FRAME_BYTES + stack.python_depth * PYTHON_FRAME_BYTES;
}
