/* Walks another thread's native stack, with or without frame pointers. It cannot fault. */
#ifndef SAMPLE_UNWIND_H
#define SAMPLE_UNWIND_H

#include "evidence/stack.h"

/* `fp` and `link`, which is aarch64's return address, are 0 if unknown. */
struct registers {
	uintptr_t pc, sp, fp, link;
};

/* What the stack held from `start` on, for a thread that has since gone on. */
struct stack_copy {
	uintptr_t start;
	size_t bytes;
	const char *data;
};

struct native_stack {
	uint32_t depth;
	uint8_t flags;			   /* enum cudalat_sample_flag */
	uintptr_t addresses[NATIVE_DEPTH]; /* with their modules, as in struct stack */
};

/* Without a `copy` the stack itself is read, so the thread must stand still. */
void unwind(struct registers registers, const struct stack_copy *copy, struct native_stack *stack);

#endif
