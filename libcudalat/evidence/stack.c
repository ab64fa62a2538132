/* Takes the calling thread's stacks, and gives each different one an id. */
#include "stack.h"

#include <fcntl.h>
#include <string.h>

#include "base/guest.h"
#include "base/loader.h"
#include "base/stack_room.h"
#include "evidence.h"
#include "gate.h"
#include "intern.h"
#include "module.h"
#include "omission.h"
#include "python.h"
#include "record/record.h"
#include "text.h"
#include "unwinder_mask.h"

/* libunwind's first walk through a library, with the loader under it. */
#define WALK_BYTES (32U << 10)

INTERN_TABLE(stacks, 2560 << 10);

typedef int backtrace_function(void **addresses, int depth);

static backtrace_function *_Atomic unwind;
static const char *_Atomic obstacle;

static void report(const char *reason)
{
	if (atomic_exchange(&obstacle, reason) != reason)
		record_capability(CUDALAT_CAPABILITY_STACKS, reason);
}

static backtrace_function *give_up_unwinding(const char *reason)
{
	unwind = NULL;
	report(reason);
	return NULL;
}

static backtrace_function *safe_unwinder(void)
{
	backtrace_function *function = unwind;

	/* libunwind tests addresses by writing them to a pipe of its own. */
	if (function && !guest_descriptors_intact())
		return give_up_unwinding("the job closed descriptors that libunwind needs");
	/* It also remembers frame layouts by address for good, and a stale one could crash it. */
	if (function && !modules_intact())
		return give_up_unwinding("the job unloaded a library that had called CUDA, and "
					 "loaded another in its place");
	return function;
}

static uint32_t take_native(uintptr_t *addresses)
{
	backtrace_function *function = safe_unwinder();
	int found = function ? function((void **)addresses, NATIVE_DEPTH) : 0;
	uint32_t depth = 0;

	for (int i = 0; i < found; i++)
		if (!loader_is_ours((void *)addresses[i]))
			addresses[depth++] = addresses[i];
	return depth;
}

static uint32_t identify(const struct stack *stack)
{
	static struct omission full = OMISSION(
		"stacks",
		"the job has more different stacks than cudalat keeps; new ones are left out");
	size_t size = stack_bytes(stack);
	const struct interned *entry = intern_find(&stacks, stack, size);

	if (entry)
		return entry->id;
	/* While they are on this stack, or about to be called, they cannot be unloaded. */
	for (uint32_t i = 0; i < stack->native_depth; i++)
		module_learn(stack->addresses[i] - 1);
	entry = intern(&stacks, stack, size);
	if (entry)
		return entry->id;
	if (obstacle && obstacle != full.reason)
		omission_note(&full);
	else
		report(full.reason);
	return 0;
}

static uint32_t take_stack(void)
{
	struct python_frame frames[PYTHON_DEPTH];
	struct stack stack;

	stack.native_depth = take_native(stack.addresses);
	stack.python_depth = python_frames(frames, PYTHON_DEPTH);
	if (!stack.native_depth && !stack.python_depth)
		return 0;
	memcpy(stack.addresses + stack.native_depth, frames, stack.python_depth * sizeof(*frames));
	return identify(&stack);
}

uint32_t evidence_function(uintptr_t function)
{
	/* As if it were a return address, which lies past the instruction that it stands for. */
	const struct stack stack = { .native_depth = 1, .addresses = { function + 1 } };
	uint32_t id;

	if (!stack_has_room(WALK_BYTES) || !gate_enter(&loader_gate))
		return 0;
	id = modules_intact() ? identify(&stack) : 0;
	gate_leave(&loader_gate);
	return id;
}

uint32_t evidence_stack(void)
{
	static struct omission short_stack = OMISSION(
		"places", "a thread of the job has under 32 kB of stack left, and takes none");
	uint32_t id;

	if (!stack_has_room(WALK_BYTES)) {
		omission_note(&short_stack);
		return 0;
	}
	if (!gate_enter(&loader_gate))
		return 0;
	id = take_stack();
	gate_leave(&loader_gate);
	return id;
}

void stack_define(const struct stack *stack, uint32_t id, uint32_t epoch, emit_function *emit,
		  void *argument)
{
	const struct python_frame *frames =
		(const void *)((const char *)stack + stack_python_offset(stack));

	for (uint32_t depth = 0; depth < stack->native_depth; depth++) {
		uintptr_t address = stack->addresses[depth], given = address >> MODULE_SHIFT;
		struct cudalat_frame frame = { id, depth, 0, address ^ given << MODULE_SHIFT };
		struct module *module = given ? module_by_id(given) : module_at(address - 1);

		if (module && module->defined_epoch != epoch + 1) {
			module->defined_epoch = epoch + 1;
			emit(argument, CUDALAT_EVENT_MODULE,
			     &(struct cudalat_module){ module->id, module->build_id,
						       module->path });
		}
		if (module) {
			frame.module = module->id;
			frame.address -= given ? 0 : module->bias;
		}
		emit(argument, CUDALAT_EVENT_FRAME, &frame);
	}

	for (uint32_t depth = 0; depth < stack->python_depth; depth++)
		emit(argument, CUDALAT_EVENT_PYTHON_FRAME,
		     &(struct cudalat_python_frame){
			     id, depth, frames[depth].line, CUDALAT_FRAME_PYTHON,
			     text_of(frames[depth].function), text_of(frames[depth].file) });
}

void evidence_define_stack(uint32_t id, uint32_t epoch, emit_function *emit, void *argument)
{
	struct interned *entry = intern_by_id(&stacks, id);

	if (!entry || entry->note == epoch + 1ULL)
		return;
	entry->note = epoch + 1ULL;
	stack_define((const void *)entry->bytes, id, epoch, emit, argument);
}

static void load_unwinder(void)
{
	backtrace_function *function;
	void *addresses[NATIVE_DEPTH], *library;

	/* The pipe would take the closed one's number, and get what the job meant for that. */
	if (fcntl(0, F_GETFD) < 0 || fcntl(1, F_GETFD) < 0 || fcntl(2, F_GETFD) < 0) {
		obstacle = "the job has closed its standard input, output or error; use /dev/null";
		return;
	}
	guest_watch_descriptors();
	library = loader_open_companion("libunwind.so.8");
	function = library ? (backtrace_function *)loader_symbol(library, "unw_backtrace") : NULL;
	if (!function) {
		obstacle = "libunwind.so.8 was not found: install libunwind8, or put the file "
			   "beside libcudalat.so";
		return;
	}
	unwinder_narrow_mask();
	function(addresses, NATIVE_DEPTH);
	obstacle = NULL;
	unwind = function;
}

void stacks_start(void)
{
	static bool tried;

	if (!tried) {
		obstacle = "the job was forking or exiting when recording began";
		tried = gate_enter(&loader_gate);
		if (tried) {
			load_unwinder();
			gate_leave(&loader_gate);
		}
	}
	record_capability(CUDALAT_CAPABILITY_STACKS, obstacle);
}
