/* A stack, native and Python, as it is kept and as it travels to the drain thread. */
#ifndef EVIDENCE_STACK_H
#define EVIDENCE_STACK_H

#include <stddef.h>
#include <stdint.h>

#include "evidence.h"
#include "python.h"

#define NATIVE_DEPTH 56
#define PYTHON_DEPTH 32

/*
 * An address may carry its module's id from this bit on, and is then less that module's bias. So it
 * stays right when the module is unloaded, and another takes its place.
 */
#define MODULE_SHIFT 52

/* The ids of evidence_stack() are below this one. */
#define FIRST_SAMPLED_STACK 0x10000

/* Only stack_bytes() of it are used: the return addresses, and right after them Python's frames. */
struct stack {
	uint32_t native_depth;
	uint32_t python_depth;
	uintptr_t addresses[NATIVE_DEPTH +
			    PYTHON_DEPTH * sizeof(struct python_frame) / sizeof(uintptr_t)];
};

static inline size_t stack_python_offset(const struct stack *stack)
{
	return offsetof(struct stack, addresses) + stack->native_depth * sizeof(uintptr_t);
}

static inline size_t stack_bytes(const struct stack *stack)
{
	return stack_python_offset(stack) + stack->python_depth * sizeof(struct python_frame);
}

/* On the drain thread: passes `emit` its frames, and the modules that are new in this `epoch`. */
void stack_define(const struct stack *stack, uint32_t id, uint32_t epoch, emit_function *emit,
		  void *argument);

#endif
