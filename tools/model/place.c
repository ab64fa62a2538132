#include "place.h"

#include <string.h>

#include "frameworks.h"

struct symbol frame_symbol(struct symbols *symbols, const struct process *process,
			   const struct frame *frame)
{
	return symbols_resolve(symbols, process->path, frame->module, frame->build_id,
			       frame->address);
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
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

size_t first_frame_past_cuda(struct symbols *symbols, const struct process *process,
			     const struct stack *stack)
{
	const char *stub = NULL;
	size_t first = 0;

	/* A static runtime has nameless frames, so a few that are not known as CUDA's may pass. */
	for (size_t i = 0; i < MIN(stack->native_count, first + 4); i++) {
		const char *function = frame_symbol(symbols, process, &stack->native[i]).function;
		bool is_stub = function && strstr(function, "__device_stub_");

		if (is_stub && !stub)
			stub = function;
		if (is_stub || is_cuda_frame(&stack->native[i], function) ||
		    (i == first && stub && function && is_kernel_of(stub, function)))
			first = i + 1;
	}
	return first < stack->native_count ? first : 0;
}

/* A comprehension is part of the function that runs it. */
static bool is_inner_expression(const struct frame *frame)
{
	return g_str_has_suffix(frame->function, "comp>") ||
	       g_str_has_suffix(frame->function, "<genexpr>");
}

/* Python calls an inner function "outer.<locals>.inner", and a comprehension "outer.<genexpr>". */
static char *function_text(const struct frame *frame)
{
	GString *text = g_string_new(frame->function);

	g_string_replace(text, "<locals>.", "", 0);
	if (is_inner_expression(frame) && strrchr(text->str, '.'))
		g_string_truncate(text, strrchr(text->str, '.') - text->str);
	g_string_append_printf(text, "() %s", base_name(frame->file));
	return g_string_free(text, FALSE);
}

char *python_text(const struct frame *frame)
{
	if (!*frame->file)
		return g_strdup(frame->function);

	g_autofree char *function = function_text(frame);

	return g_strdup_printf("%s:%u", function, frame->line);
}

bool is_users_frame(const struct frame *frame)
{
	return frame->kind == CUDALAT_FRAME_PYTHON && *frame->file &&
	       !known_frame(frame, ACTIVITY_LIBRARY) && !known_frame(frame, ACTIVITY_PLUMBING);
}

size_t first_users_frame(const struct stack *stack)
{
	size_t own = 0;

	while (own < stack->python_count && !is_users_frame(&stack->python[own]))
		own++;
	return own;
}

const struct frame *users_frame(const struct stack *stack)
{
	size_t own = stack ? first_users_frame(stack) : 0;

	return stack && own < stack->python_count ? &stack->python[own] : NULL;
}

/* The Python frame at `index`, or without any the native one. False if it is not the user's. */
static bool get_users_frame(struct symbols *symbols, const struct process *process,
			    const struct stack *stack, size_t index, struct frame *frame)
{
	if (stack->python_count) {
		*frame = stack->python[index];
		return is_users_frame(frame);
	}

	struct symbol symbol = frame_symbol(symbols, process, &stack->native[index]);

	*frame = (struct frame){ .module = stack->native[index].module,
				 .function = symbol.function,
				 .file = symbol.file ?: stack->native[index].module };
	return symbol.function && strcmp(symbol.function, "_start") != 0 &&
	       !is_cuda_frame(frame, symbol.function) && !known_frame(frame, ACTIVITY_LIBRARY);
}

char *users_place(struct symbols *symbols, const struct process *process, const struct stack *stack,
		  enum grain grain)
{
	size_t count = !stack ? 0 : stack->python_count ?: stack->native_count, at = 0;
	struct frame own, outer;

	while (at < count && !get_users_frame(symbols, process, stack, at, &own))
		at++;
	if (at == count)
		return NULL;
	while (at + 1 < count && (grain == GRAIN_ENTRY || is_inner_expression(&own)) &&
	       get_users_frame(symbols, process, stack, at + 1, &outer)) {
		own = outer;
		at++;
	}
	if (grain != GRAIN_LINE)
		return function_text(&own);
	return stack->python_count
		       ? python_text(&own)
		       : g_strdup(frame_symbol(symbols, process, &stack->native[at]).text);
}

bool passes_through(struct symbols *symbols, const struct process *process,
		    const struct stack *stack, const char *function)
{
	size_t count = !stack ? 0 : stack->python_count ?: stack->native_count;
	bool found = false;

	for (size_t i = 0; i < count && !found; i++) {
		struct frame frame;
		g_autofree char *text = get_users_frame(symbols, process, stack, i, &frame)
						? function_text(&frame)
						: NULL;

		found = !g_strcmp0(text, function);
	}
	return found;
}

/* A loader's own frame says more than the select() in which it waits. */
static int worth(const struct frame *frame)
{
	if (known_frame(frame, ACTIVITY_PLUMBING) || !strcmp(frame->function, "..."))
		return 0;
	for (enum activity activity = 0; activity <= ACTIVITY_SAVING; activity++)
		if (known_frame(frame, activity))
			return 3;
	/* And a queue's or a client's says more than the condition or socket under it. */
	return known_frame(frame, ACTIVITY_PRIMITIVE) ? 1 : 2;
}

/* Both add the place's frames, innermost first, and return whether the first is a library's. */
static bool add_python_frames(GPtrArray *texts, const struct stack *stack)
{
	const struct frame *frames = stack->python, *best = NULL;
	size_t own = 0;

	for (; own < stack->python_count && !is_users_frame(&frames[own]); own++)
		if (worth(&frames[own]) > (best ? worth(best) : 0))
			best = &frames[own];
	if (best)
		g_ptr_array_add(texts, python_text(best));
	/* The ranges around it are the user's too. */
	for (size_t i = best ? (size_t)(best - frames) + 1 : own; i < stack->python_count; i++)
		if (is_users_frame(&frames[i]) ||
		    (frames[i].kind == CUDALAT_FRAME_RANGE && worth(&frames[i]) == 2 &&
		     (i > own || own == stack->python_count)))
			g_ptr_array_add(texts, python_text(&frames[i]));
	return best;
}

static bool add_native_frames(GPtrArray *texts, struct symbols *symbols,
			      const struct process *process, const struct stack *stack)
{
	size_t first = first_frame_past_cuda(symbols, process, stack);
	bool in_library = false;

	for (size_t i = first; i < stack->native_count; i++) {
		struct symbol symbol = frame_symbol(symbols, process, &stack->native[i]);
		/* Code from a library's header lies in the user's program. */
		const struct frame frame = { .module = stack->native[i].module,
					     .file = symbol.file };
		bool is_library = known_frame(&frame, ACTIVITY_LIBRARY);

		if (!symbol.function || !strcmp(symbol.function, "_start") ||
		    (is_library && (texts->len || known_frame(&frame, ACTIVITY_SYSTEM))))
			continue;
		/* What a constructor costs is as a rule decided where its object is made. */
		in_library |= is_library || (!texts->len && symbol.is_constructor);
		g_ptr_array_add(texts, g_strdup(symbol.text));
		if (symbol.caller)
			g_ptr_array_add(texts, g_strdup(symbol.caller));
		if (!strcmp(symbol.function, "main"))
			break;
	}
	while (first + 1 < stack->native_count &&
	       known_frame(&stack->native[first], ACTIVITY_SYSTEM))
		first++;
	if (!texts->len && stack->native_count)
		g_ptr_array_add(
			texts,
			g_strdup(frame_symbol(symbols, process, &stack->native[first]).text));
	return in_library;
}

static bool add_frames(GPtrArray *texts, struct symbols *symbols, const struct process *process,
		       const struct stack *stack)
{
	if (!stack)
		return false;

	bool in_library = add_python_frames(texts, stack);

	if (!texts->len)
		in_library = add_native_frames(texts, symbols, process, stack);
	if (!texts->len && stack->python_count)
		g_ptr_array_add(texts, python_text(&stack->python[0]));
	return in_library;
}

/* Where the user's code runs inside a loader, as a dataset's does: the line that iterates that. */
static const struct frame *loop_around_loader(const struct stack *stack)
{
	bool is_past_loader = false;

	for (size_t i = stack ? first_users_frame(stack) : 0; stack && i < stack->python_count;
	     i++) {
		if (is_past_loader && is_users_frame(&stack->python[i]))
			return &stack->python[i];
		is_past_loader |= known_frame(&stack->python[i], ACTIVITY_LOADING_DATA) != NULL;
	}
	return NULL;
}

char *place_text(struct symbols *symbols, const struct process *process, const struct stack *stack)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	const struct frame *loop = loop_around_loader(stack);

	if (loop) {
		g_autofree char *inner = python_text(&stack->python[first_users_frame(stack)]);
		g_autofree char *outer = python_text(loop);

		return g_strconcat(inner, ", from ", outer, NULL);
	}
	if (add_frames(texts, symbols, process, stack) && texts->len > 1 &&
	    strcmp(texts->pdata[0], texts->pdata[1]) != 0)
		return g_strconcat(texts->pdata[0], ", from ", texts->pdata[1], NULL);
	return texts->len ? g_strdup(texts->pdata[0]) : NULL;
}

GPtrArray *place_frames(struct symbols *symbols, const struct process *process,
			const struct stack *stack)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new();
	GPtrArray *frames = g_ptr_array_new_with_free_func(g_free);

	add_frames(texts, symbols, process, stack);
	for (size_t i = texts->len; i--;)
		g_ptr_array_add(frames, texts->pdata[i]);
	return frames;
}
