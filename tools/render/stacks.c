#include "stacks.h"

#include <string.h>

#include "model/frameworks.h"
#include "model/place.h"

static char *python_line(const struct frame *frame)
{
	if (!*frame->file)
		return g_strdup(frame->function);
	return g_strdup_printf("%s() %s:%u", frame->function, frame->file, frame->line);
}

GPtrArray *stack_lines(struct symbols *symbols, const struct process *process,
		       const struct stack *stack)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	if (!stack)
		return lines;
	for (size_t i = 0; i < stack->python_count; i++)
		g_ptr_array_add(lines, python_line(&stack->python[i]));
	for (size_t i = first_frame_past_cuda(symbols, process, stack); i < stack->native_count;
	     i++) {
		struct symbol symbol = frame_symbol(symbols, process, &stack->native[i]);

		g_ptr_array_add(lines, g_strdup(symbol.text));
		/* Beyond it lies only libc's start-up. */
		if (g_strcmp0(symbol.function, "main") == 0)
			break;
	}
	return lines;
}

const char *stack_nameless_module(struct symbols *symbols, const struct process *process,
				  const struct stack *stack)
{
	const struct frame *frame;

	if (!stack || stack->python_count || !stack->native_count)
		return NULL;
	frame = &stack->native[first_frame_past_cuda(symbols, process, stack)];
	return !frame_symbol(symbols, process, frame).function && *frame->module ? frame->module
										 : NULL;
}

char *stack_site(struct symbols *symbols, const struct process *process, const struct stack *stack)
{
	size_t first;

	if (!stack)
		return NULL;
	for (size_t i = 0; i < stack->python_count; i++)
		if (is_users_frame(&stack->python[i]))
			return python_text(&stack->python[i]);
	if (stack->python_count)
		return python_text(&stack->python[0]);
	if (!stack->native_count)
		return NULL;
	first = first_frame_past_cuda(symbols, process, stack);

	struct symbol symbol = frame_symbol(symbols, process, &stack->native[first]);

	/* A sampled thread is often in the C library, or in code from a library's header. */
	if (known_frame(&stack->native[first], ACTIVITY_SYSTEM) ||
	    known_frame(&(struct frame){ .file = symbol.file }, ACTIVITY_LIBRARY))
		return users_place(symbols, process, stack, GRAIN_LINE)
			       ?: place_text(symbols, process, stack);
	return g_strdup(symbol.text);
}
