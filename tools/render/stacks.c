#include "stacks.h"

#include <string.h>

static struct symbol resolve(struct symbols *symbols, const struct process *process,
			     const struct frame *frame)
{
	return symbols_resolve(symbols, process->path, frame->module, frame->build_id,
			       frame->address);
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static char *python_line(const struct frame *frame, bool with_folder)
{
	return g_strdup_printf("%s() %s:%u", frame->function,
			       with_folder ? frame->file : base_name(frame->file), frame->line);
}

static bool is_cuda_frame(const struct frame *frame, const char *function)
{
	static const char *const runtime[] = { "__cuda", "libcudart_static_", "cudart::" };

	if (g_str_has_prefix(base_name(frame->module), "libcuda") ||
	    g_str_has_prefix(base_name(frame->module), "libcupti"))
		return true;
	for (size_t i = 0; function && i < G_N_ELEMENTS(runtime); i++)
		if (g_str_has_prefix(function, runtime[i]))
			return true;
	return function && g_str_has_prefix(function, "cuda") &&
	       g_ascii_isupper(function[strlen("cuda")]);
}

/* nvcc makes a host function with the kernel's own name, which the stub's name holds mangled. */
static bool is_kernel_of(const char *stub, const char *function)
{
	const char *scope = g_strrstr(function, "::");
	const char *name = scope ? scope + strlen("::") : function;
	g_autofree char *mangled = g_strdup_printf("%zu%s", strlen(name), name);

	return strstr(stub, mangled);
}

/* The first frame past CUDA, and past the functions that nvcc makes for each kernel. */
static size_t first_own_frame(struct symbols *symbols, const struct process *process,
			      const struct stack *stack)
{
	const char *stub = NULL;
	size_t first = 0;

	/* A static runtime has nameless frames, so a few that are not known as CUDA's may pass. */
	for (size_t i = 0; i < MIN(stack->native_count, first + 4); i++) {
		const char *function = resolve(symbols, process, &stack->native[i]).function;
		bool is_stub = function && strstr(function, "__device_stub_");

		if (is_stub && !stub)
			stub = function;
		if (is_stub || is_cuda_frame(&stack->native[i], function) ||
		    (i == first && stub && function && is_kernel_of(stub, function)))
			first = i + 1;
	}
	return first < stack->native_count ? first : 0;
}

GPtrArray *stack_lines(struct symbols *symbols, const struct process *process,
		       const struct stack *stack)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	if (!stack)
		return lines;
	for (size_t i = 0; i < stack->python_count; i++)
		g_ptr_array_add(lines, python_line(&stack->python[i], true));
	for (size_t i = first_own_frame(symbols, process, stack); i < stack->native_count; i++) {
		struct symbol symbol = resolve(symbols, process, &stack->native[i]);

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
	frame = &stack->native[first_own_frame(symbols, process, stack)];
	return !resolve(symbols, process, frame).function && *frame->module ? frame->module : NULL;
}

char *stack_site(struct symbols *symbols, const struct process *process, const struct stack *stack)
{
	size_t first;

	if (!stack)
		return NULL;
	for (size_t i = 0; i < stack->python_count; i++)
		if (!strstr(stack->python[i].file, "-packages/"))
			return python_line(&stack->python[i], false);
	if (stack->python_count)
		return python_line(&stack->python[0], false);
	if (!stack->native_count)
		return NULL;
	first = first_own_frame(symbols, process, stack);
	return g_strdup(resolve(symbols, process, &stack->native[first]).text);
}
