#include "driver.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/loader.h"
#include "hook/call.h"
#include "hook/hold.h"
#include "hook/host_function.h"
#include "hook/idle.h"
#include "record/device_source.h"
#include "record/record.h"
#include "session/session.h"

#define ERROR_NOT_INITIALIZED 3
#define PER_THREAD_DEFAULT_STREAM 2

static void *_Atomic targets[ROUTE_COUNT][API_DRIVER_END];

/* All at once, so that no later call has to enter the loader. */
COLD static void *bind_linked(enum api_number wanted, const void *caller)
{
	int saved_errno = errno;
	void *driver = loader_open("libcuda.so.1", RTLD_NOLOAD | RTLD_NODELETE);

	for (int number = API_NONE + 1; driver && number < API_DRIVER_END; number++) {
		void *real = loader_symbol(RTLD_NEXT, apis[number].symbol);

		targets[ROUTE_LINKED][number] =
			real ? real : loader_symbol(driver, apis[number].symbol);
	}
	if (!targets[ROUTE_LINKED][wanted])
		targets[ROUTE_LINKED][wanted] = loader_next(apis[wanted].symbol, NULL, caller);
	errno = saved_errno;
	return targets[ROUTE_LINKED][wanted];
}

/* A job built for a newer CUDA may get a variant that we do not know, and cannot forward. */
static bool is_known_variant(void *get_address, const word asked[MAX_WORDS], void *given)
{
	void *known = NULL;
	const word words[MAX_WORDS] = { asked[0], (word)&known, DRIVER_CALLS_VERSION, asked[3] };

	return (int)asked[2] <= DRIVER_CALLS_VERSION ||
	       (!forward(get_address, words) && known == given);
}

COLD static int get_proc_address(void *real, const word words[MAX_WORDS])
{
	int result = forward(real, words);
	void **address = (void **)words[1];

	if (result || !address || !*address || loader_is_ours(*address))
		return result;

	enum api_number number = api_of_name((const char *)words[0], (int)words[2],
					     words[3] & PER_THREAD_DEFAULT_STREAM);

	if (number != API_NONE && is_known_variant(real, words, *address))
		*address = driver_hook_for(ROUTE_PROC_ADDRESS, number, *address);
	return result;
}

/* Some calls need our care even while nothing is recorded. */
static inline int pass_on(enum api_number number, void *real, const word words[MAX_WORDS])
{
	if (api_uses_graph(number))
		return device_source->forward_graph_call(number, real, words);
	if (idle_call_matters(number))
		return idle_forward(number, real, words);
	return forward(real, words);
}

static int trace(enum api_number number, void *real, word words[MAX_WORDS])
{
	const struct device_source *source;
	int64_t enter_ns;
	int result;

	this_thread.busy = true;
	enter_ns = call_enter(number);
	/* Only now: an attach holds the call in there while it changes the source. */
	source = device_source;
	if (SELDOM(source->begin_call))
		source->begin_call(number, words, enter_ns);
	if (apis[number].call_class == CUDALAT_CLASS_HOST_FUNCTION)
		result = host_function_launch(real, number, words);
	else
		result = pass_on(number, real, words);
	call_exit(number, words, result, source->end_call);
	this_thread.busy = false;
	return result;
}

COLD static int trace_rarely(enum api_number number, void *real, word words[MAX_WORDS])
{
	return trace(number, real, words);
}

/* Recording starts once cuInit has succeeded, or else, if we saw none, at the first call. */
COLD static int trace_first(enum api_number number, void *real, word words[MAX_WORDS])
{
	if (number != API_cuInit) {
		session_begin();
		return recording() ? trace_rarely(number, real, words)
				   : pass_on(number, real, words);
	}
	this_thread.busy = true;

	int result = forward(real, words);

	this_thread.busy = false;
	if (!result)
		session_begin();
	return result;
}

/* An attach must know of a call that began before it, which may yet start endless work. */
static int pass_unrecorded(enum api_number number, void *real, word words[MAX_WORDS])
{
	int result;

	if (class_synchronizes(apis[number].call_class))
		return forward(real, words);
	hold_count_call(1);
	if (SELDOM(session_state() == SESSION_HOOKED)) {
		hold_count_call(-1);
		return trace_rarely(number, real, words);
	}
	result = pass_on(number, real, words);
	hold_count_call(-1);
	return result;
}

static inline int intercept(enum route route, enum api_number number, word words[MAX_WORDS],
			    const void *caller)
{
	void *real = atomic_load_explicit(&targets[route][number], memory_order_acquire);
	enum session_state state = session_state();

	if (!real && !(real = bind_linked(number, caller)))
		return ERROR_NOT_INITIALIZED;
	if (apis[number].call_class == CUDALAT_CLASS_LOOKUP)
		return get_proc_address(real, words);
	if (number == API_cuDeviceGetAttribute &&
	    (state != SESSION_HOOKED || !call_attribute_is_slow((int)words[1])))
		return forward(real, words);
	if (USUALLY(state == SESSION_HOOKED && !this_thread.busy))
		return trace(number, real, words);
	if (session_is_ahead(state) && !this_thread.busy)
		return trace_first(number, real, words);
	return this_thread.busy ? forward(real, words) : pass_unrecorded(number, real, words);
}

HOT __attribute__((noinline)) static int intercept_any(enum route route, enum api_number number,
						       word words[MAX_WORDS], const void *caller)
{
	return intercept(route, number, words, caller);
}

/* A launch's hook gets a copy of the whole path, with all that depends on its row folded away. */
#define DEFINE_HOOK(function, route, symbol, class, arity)                          \
	__attribute__((flatten)) int function(WORDS_##arity(word))                  \
	{                                                                           \
		word words[MAX_WORDS] = { WORDS_##arity() };                        \
		const void *caller = __builtin_return_address(0);                   \
		return CUDALAT_CLASS_##class == CUDALAT_CLASS_LAUNCH                \
			       ? intercept(route, API_##symbol, words, caller)      \
			       : intercept_any(route, API_##symbol, words, caller); \
	}
/* clang-format off */
#define DEFINE_HOOKS(symbol, name, per_thread, since, class, arity, arguments) \
	EXPORTED int symbol(WORDS_##arity(word)); \
	DEFINE_HOOK(symbol, ROUTE_LINKED, symbol, class, arity) \
	static DEFINE_HOOK(dlsym_##symbol, ROUTE_DLSYM, symbol, class, arity) \
	static DEFINE_HOOK(proc_address_##symbol, ROUTE_PROC_ADDRESS, symbol, class, arity)
#define LIST_HOOKS(symbol, ...) \
	[API_##symbol] = { [ROUTE_DLSYM] = dlsym_##symbol, \
			   [ROUTE_PROC_ADDRESS] = proc_address_##symbol },

DRIVER_CALLS(DEFINE_HOOKS)

static void *const hooks[API_DRIVER_END][ROUTE_COUNT] = { DRIVER_CALLS(LIST_HOOKS) };
/* clang-format on */

void *driver_hook_for(enum route route, enum api_number number, void *real)
{
	void *bound = NULL;

	if (atomic_compare_exchange_strong(&targets[route][number], &bound, real) || bound == real)
		return hooks[number][route];
	return real;
}
