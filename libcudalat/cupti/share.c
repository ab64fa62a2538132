/*
 * Sharing CUPTI with another profiler in the process, which must see all that it would without us.
 *
 * CUPTI has one subscriber and one set of buffers. So we lend our subscription and pass on its
 * callbacks, and step aside from the records between the other's set-up and its last flush.
 */
#include "share.h"

#include <string.h>

#include "bell.h"
#include "guest.h"
#include "hook/words.h"
#include "loader.h"
#include "rebind.h"
#include "record.h"
#include "records.h"
#include "session.h"
#include "state.h"

#define DOMAINS 16
#define IDS 1024
#define LINGER_NS (2 * SECOND)

static struct {
	_Atomic CUpti_CallbackFunc callback;
	void *argument;
	_Atomic bool enabled[DOMAINS][IDS];
	_Atomic CUpti_BuffersCallbackRequestFunc request;
	_Atomic CUpti_BuffersCallbackCompleteFunc complete;
	uint64_t kinds;	 /* of records, a bit for each that it has enabled */
	int64_t idle_ns; /* since when it has had the records without tracing, or 0 */
	bool has_ended;	 /* it disabled kernel records, so its next flush is its last */
	_Atomic bool came_first;
} other;

bool share_came_first(void)
{
	return other.came_first;
}

bool share_has_subscriber(void)
{
	return other.callback;
}

void share_dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	CUpti_CallbackFunc callback = other.callback;

	if (callback && domain < DOMAINS && other.enabled[domain][id < IDS ? id : 0])
		callback(other.argument, domain, id, data);
}

bool share_request_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
	CUpti_BuffersCallbackRequestFunc request = other.request;

	if (request)
		request(buffer, bytes, max_records);
	return request;
}

void share_complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
			   size_t used)
{
	CUpti_BuffersCallbackCompleteFunc complete = other.complete;

	if (complete)
		complete(context, stream, buffer, bytes, used);
}

/* Its last buffer must be out of CUPTI first, or our records would land in it. */
static void take_back(void)
{
	if (client.phase != CLIENT_ASIDE)
		return;
	cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	other.idle_ns = 0;
	other.has_ended = false;
	client_resume();
}

void share_tick(void)
{
	if (other.idle_ns && now_ns() - other.idle_ns > LINGER_NS)
		take_back();
}

static uint64_t kind_bit(word kind)
{
	return (uint32_t)kind < 64 ? 1ULL << (uint32_t)kind : 0;
}

static bool traces_kernels(void)
{
	return other.kinds & (kind_bit(CUPTI_ACTIVITY_KIND_KERNEL) |
			      kind_bit(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

/* Each of these stands for the CUPTI function of its name, while we are subscribed. */

static int on_Subscribe(void *real, const word words[MAX_WORDS])
{
	(void)real;
	if (!words[0] || !words[1])
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (other.callback)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	other.argument = (void *)words[2];
	other.callback = (CUpti_CallbackFunc)words[1];
	*(CUpti_SubscriberHandle *)words[0] = client.subscriber;
	return CUPTI_SUCCESS;
}

/* From 13.2 it leads to a second set of functions, which cannot be mixed with those that we use. */
static int on_Subscribe_v2(void *real, const word words[MAX_WORDS])
{
	if (cupti.version < CUPTI_13_2)
		return on_Subscribe(real, words);
	client_give_up("another profiler uses CUPTI's newer interface");
	return forward(real, words);
}

static void set_enabled(size_t first_domain, size_t domains, bool enabled)
{
	for (size_t domain = first_domain; domain < first_domain + domains && domain < DOMAINS;
	     domain++)
		for (size_t id = 0; id < IDS; id++)
			other.enabled[domain][id] = enabled;
}

/* It may switch off a callback that we need. */
static int switch_callbacks(void *real, const word words[MAX_WORDS])
{
	int result = forward(real, words);

	if (!(uint32_t)words[0])
		callbacks_enable();
	return result;
}

static int on_EnableCallback(void *real, const word words[MAX_WORDS])
{
	uint32_t domain = words[2], id = words[3];

	if (domain < DOMAINS && id < IDS)
		other.enabled[domain][id] = (uint32_t)words[0];
	return switch_callbacks(real, words);
}

static int on_EnableDomain(void *real, const word words[MAX_WORDS])
{
	set_enabled((uint32_t)words[2], 1, (uint32_t)words[0]);
	return switch_callbacks(real, words);
}

static int on_EnableAllDomains(void *real, const word words[MAX_WORDS])
{
	set_enabled(0, DOMAINS, (uint32_t)words[0]);
	return switch_callbacks(real, words);
}

static void drop_subscription(void)
{
	other.callback = NULL;
	on_EnableAllDomains(cupti.EnableAllDomains,
			    (word[MAX_WORDS]){ 0, (word)client.subscriber });
}

static int on_Unsubscribe(void *real, const word words[MAX_WORDS])
{
	(void)real;
	if (!other.callback || words[0] != (word)client.subscriber)
		return CUPTI_ERROR_INVALID_PARAMETER;
	drop_subscription();
	if (client.phase == CLIENT_ASIDE && !other.idle_ns && !traces_kernels())
		other.idle_ns = now_ns();
	return CUPTI_SUCCESS;
}

/* Ours stay registered and pass on its buffers, so that neither of us gets one of the other's. */
static int on_ActivityRegisterCallbacks(void *real, const word words[MAX_WORDS])
{
	(void)real;
	if (!words[0] || !words[1])
		return CUPTI_ERROR_INVALID_PARAMETER;
	other.request = (CUpti_BuffersCallbackRequestFunc)words[0];
	other.complete = (CUpti_BuffersCallbackCompleteFunc)words[1];
	return CUPTI_SUCCESS;
}

static int on_ActivityRegisterTimestampCallback(void *real, const word words[MAX_WORDS])
{
	client.has_foreign_clock = true;
	client_step_aside();
	if (!traces_kernels())
		other.idle_ns = now_ns();

	int result = forward(real, words);

	if (!result)
		records_follow_clock((clock_function *)words[0]);
	return result;
}

static int on_ActivityEnable(void *real, const word words[MAX_WORDS])
{
	client_step_aside();
	other.kinds |= kind_bit(words[0]);
	other.idle_ns = 0;
	other.has_ended = false;
	return forward(real, words);
}

static int on_ActivityDisable(void *real, const word words[MAX_WORDS])
{
	bool was_its = other.kinds & kind_bit(words[0]);

	other.kinds &= ~kind_bit(words[0]);
	if (client.phase != CLIENT_ASIDE)
		return was_its ? forward(real, words) : CUPTI_SUCCESS;
	if (was_its && !traces_kernels()) {
		other.idle_ns = now_ns();
		other.has_ended = true;
	}
	return forward(real, words);
}

/* Forcing would lose the times of our running kernels, unless the records are its own. */
static int on_ActivityFlushAll(void *real, const word words[MAX_WORDS])
{
	int result = client.phase == CLIENT_ASIDE ? forward(real, words)
						  : (int)cupti.ActivityFlushAll(0);

	if (other.has_ended)
		take_back();
	return result;
}

/* What it wants is to be rid of its subscription and its records. */
static int on_Finalize(void *real, const word words[MAX_WORDS])
{
	(void)real;
	(void)words;
	if (other.callback)
		drop_subscription();
	for (unsigned kind = 0; client.phase == CLIENT_ASIDE && kind < 64; kind++)
		if (other.kinds & kind_bit(kind))
			cupti.ActivityDisable(kind);
	other.kinds = 0;
	take_back();
	return CUPTI_SUCCESS;
}

/* clang-format off */
/* The name, its number of arguments, and whether it shows a profiler at work. */
#define SHARED_CALLS(X) \
	X(Subscribe, 3, false) X(Subscribe_v2, 4, false) X(Unsubscribe, 1, false) \
	X(EnableCallback, 4, false) X(EnableDomain, 3, false) X(EnableAllDomains, 2, false) \
	X(ActivityRegisterCallbacks, 2, true) X(ActivityRegisterTimestampCallback, 1, true) \
	X(ActivityEnable, 1, true) X(ActivityDisable, 1, false) X(ActivityFlushAll, 1, false) \
	X(Finalize, 0, false)

#define NUMBER(name, ...) SHARED_##name,
enum shared_number { SHARED_CALLS(NUMBER) SHARED_COUNT };

#define DESCRIBE(name, arity, claims) { "cupti" #name, on_##name, claims },
static const struct {
	const char *name;
	int (*handle)(void *real, const word words[MAX_WORDS]);
	bool claims;
} shared[] = { SHARED_CALLS(DESCRIBE) };
/* clang-format on */

static void *_Atomic dlsym_targets[SHARED_COUNT];

static int intercept(enum shared_number number, void *real, const word words[MAX_WORDS])
{
	bool claims = shared[number].claims, handled = false;
	int result = CUPTI_SUCCESS;

	if (!real)
		return CUPTI_ERROR_NOT_INITIALIZED;
	/* After a fork the lock may be held for ever; at exit, by a flush that hangs. */
	if (!guest_lock(&client.lock, session_state() == SESSION_OVER ? 0 : 10 * SECOND))
		return forward(real, words);
	if (!cupti_is_our_copy(real) && (claims || number <= SHARED_Subscribe_v2))
		client_give_up("another profiler loaded a CUPTI of its own");
	if (client.phase == CLIENT_OFF || client.phase == CLIENT_GONE) {
		other.came_first |= claims;
	} else if (cupti_is_our_copy(real)) {
		result = shared[number].handle(real, words);
		handled = true;
	}
	pthread_mutex_unlock(&client.lock);
	return handled ? result : forward(real, words);
}

/* A tail call hides the caller, whose CUPTI may be in a scope of its own. */
static void *find_linked(const char *name, const void *caller)
{
	void *real = loader_next(name, NULL, caller);

	return real ? real : loader_symbol_in("libcupti", name);
}

/* The exports take another name in C, since cupti.h has declared theirs with other types. */
#define DEFINE_HOOKS(name, arity, claims)                                                     \
	EXPORTED int linked_##name(WORDS_##arity(word)) __asm__("cupti" #name);               \
	int linked_##name(WORDS_##arity(word))                                                \
	{                                                                                     \
		return intercept(SHARED_##name,                                               \
				 find_linked("cupti" #name, __builtin_return_address(0)),     \
				 (word[MAX_WORDS]){ WORDS_##arity() });                       \
	}                                                                                     \
	static int rebound_##name(WORDS_##arity(word)) __attribute__((alias("cupti" #name))); \
	static int dlsym_##name(WORDS_##arity(word))                                          \
	{                                                                                     \
		return intercept(SHARED_##name, dlsym_targets[SHARED_##name],                 \
				 (word[MAX_WORDS]){ WORDS_##arity() });                       \
	}
#define LIST_HOOK(name, ...) dlsym_##name,
#define LIST_REBOUND(name, ...) rebound_##name,

/* clang-format off */
SHARED_CALLS(DEFINE_HOOKS)

static void *const dlsym_hooks[] = { SHARED_CALLS(LIST_HOOK) };
/* By the exported name, a library that was loaded late would find CUPTI's own. */
static void *const rebound_hooks[] = { SHARED_CALLS(LIST_REBOUND) };
/* clang-format on */

static enum shared_number number_of(const char *name)
{
	enum shared_number number = 0;

	while (number < SHARED_COUNT && strcmp(shared[number].name, name) != 0)
		number++;
	return number;
}

bool share_is_hooked(const char *name)
{
	return number_of(name) < SHARED_COUNT;
}

void *share_hook_for(const char *name, void *real)
{
	enum shared_number number = number_of(name);
	void *bound = NULL;

	if (!settings.other_tool &&
	    (atomic_compare_exchange_strong(&dlsym_targets[number], &bound, real) || bound == real))
		return dlsym_hooks[number];
	return real;
}

static bool may_be_profiler(const char *path)
{
	return !strstr(path, "libcupti");
}

static void *rebound_hook(const char *name)
{
	enum shared_number number = strncmp(name, "cupti", 5) ? SHARED_COUNT : number_of(name);

	return number < SHARED_COUNT ? rebound_hooks[number] : NULL;
}

void share_catch_linked_calls(void)
{
	rebind_imports(&(struct rebinding){ may_be_profiler, rebound_hook });
}
