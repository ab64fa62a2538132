/*
 * The hooks on a shared runtime. A process may hold several copies of it, even of one version, and
 * each knows only the kernels that were registered with it. So a call must go on to the copy that
 * its caller linked.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/loader.h"
#include "base/state.h"
#include "hook/call.h"
#include "hook/unloading.h"

#define RUNTIME_SYMBOLS (API_COUNT - API_DRIVER_END)
#define ERROR_SYMBOL_NOT_FOUND 302

/* Where one object's calls to one version of the runtime go. Never freed. */
struct caller {
	struct caller *next;
	uintptr_t start;
	_Atomic uintptr_t end; /* 0 once the object is unloaded */
	void *targets[RUNTIME_SYMBOLS];
};

struct runtime {
	const char *version;
	struct caller *_Atomic callers;
};

static struct runtime runtime12 = { .version = "libcudart.so.12" };
static struct runtime runtime13 = { .version = "libcudart.so.13" };

/* A tail call, or code made at run time, hides the caller: then any copy is the best guess. */
static void *find_target(const struct runtime *runtime, const char *symbol, const void *address)
{
	void *target = loader_next(symbol, runtime->version, address);

	if (!target)
		target = loader_symbol_in(runtime->version, symbol);
	return target ? target : loader_symbol_in("libcudart", symbol);
}

static const struct caller *find_caller(struct runtime *runtime, const void *address)
{
	const struct caller *caller = runtime->callers;

	while (caller && ((uintptr_t)address < caller->start || (uintptr_t)address >= caller->end))
		caller = caller->next;
	return caller;
}

/* All symbols at once, so that no later call has to enter the loader. */
static void add_caller(struct runtime *runtime, const void *address)
{
	struct loaded_object object = { (uintptr_t)address, (uintptr_t)address + 1, "", 0 };
	struct caller *caller = calloc(1, sizeof(*caller));

	if (!caller)
		return;
	for (int i = 1; i < RUNTIME_SYMBOLS; i++)
		caller->targets[i] = find_target(runtime, apis[API_DRIVER_END + i].symbol, address);
	loader_object_at(address, &object);
	caller->start = object.start;
	caller->end = object.end;
	caller->next = runtime->callers;
	while (!atomic_compare_exchange_weak(&runtime->callers, &caller->next, caller))
		;
}

COLD static void *bind(struct runtime *runtime, enum api_number number, const void *address)
{
	int saved_errno = errno;
	void *target = find_target(runtime, apis[number].symbol, address);

	if (!find_caller(runtime, address))
		add_caller(runtime, address);
	errno = saved_errno;
	return target;
}

/* An unloaded object may take its runtime with it, and leave its addresses to another. */
static void forget_unloaded(void)
{
	struct runtime *const runtimes[] = { &runtime12, &runtime13 };
	struct loaded_object object;

	for (size_t i = 0; i < sizeof(runtimes) / sizeof(struct runtime *); i++)
		for (struct caller *caller = runtimes[i]->callers; caller; caller = caller->next)
			if (caller->end && !loader_object_at((void *)caller->start, &object))
				caller->end = 0;
}

EXPORTED int dlclose(void *handle)
{
	static int (*_Atomic real)(void *);
	int result;

	if (!real)
		real = (int (*)(void *))loader_dlsym()(RTLD_NEXT, "dlclose");
	result = real(handle);
	forget_unloaded();
	return result;
}

HOT __attribute__((noinline)) static int intercept(struct runtime *runtime, enum api_number number,
						   const word words[MAX_WORDS], const void *address)
{
	const struct caller *caller = find_caller(runtime, address);
	void *real = caller ? caller->targets[number - API_DRIVER_END] : NULL;
	enum session_state state = session_state();
	int result;

	if (!real && !(real = bind(runtime, number, address)))
		return ERROR_SYMBOL_NOT_FOUND;
	if (SELDOM(state == SESSION_OVER))
		unloading_wait();
	if ((state != SESSION_HOOKED && !session_is_ahead(state)) || !runtime_call_enter(number))
		return forward(real, words);
	result = forward(real, words);
	runtime_call_exit(result);
	return result;
}

#define DEFINE_HOOK(major, symbol, count)                                                        \
	EXPORTED __attribute__((used)) int runtime_hook_##major##_##symbol(WORDS_##count(word)); \
	int runtime_hook_##major##_##symbol(WORDS_##count(word))                                 \
	{                                                                                        \
		const word words[MAX_WORDS] = { WORDS_##count() };                               \
		return intercept(&runtime##major, API_##symbol, words,                           \
				 __builtin_return_address(0));                                   \
	}                                                                                        \
	__asm__(".symver runtime_hook_" #major "_" #symbol "," #symbol "@libcudart.so." #major);
#define DEFINE_HOOKS(symbol, name, class, count) \
	DEFINE_HOOK(12, symbol, count) DEFINE_HOOK(13, symbol, count)

RUNTIME_CALLS(DEFINE_HOOKS)
