/* CUPTI's callbacks: they give a call its correlation id, or stand in for the hooks altogether. */
#include "client.h"
#include "hook/arguments.h"
#include "hook/call.h"
#include "leak.h"
#include "records.h"
#include "session.h"
#include "state.h"

#define CALLBACK_IDS 1024

#define MAP_CALLBACK(symbol, ...) [CUPTI_DRIVER_TRACE_CBID_##symbol] = API_##symbol,
static const uint16_t api_of_callback[CALLBACK_IDS] = { DRIVER_CALLS(MAP_CALLBACK) };

/* Finalizing synchronizes every context, which would ruin a capture. */
static _Atomic int open_captures;

/* The call that this thread's entry callback began to record. */
static THREAD_LOCAL struct {
	enum api_number number;
	unsigned session;
} entered;

static bool is_wanted(unsigned call_class)
{
	if (client.wants_all_calls)
		return call_class != CUDALAT_CLASS_LOOKUP;
	return class_starts_gpu_work(call_class) || call_class == CUDALAT_CLASS_CAPTURE_BEGIN ||
	       call_class == CUDALAT_CLASS_CAPTURE_END || call_class == CUDALAT_CLASS_GRAPH_BUILD;
}

/* An older CUPTI refuses the ids that it does not know. */
CUptiResult callbacks_enable(void)
{
	for (unsigned id = 0; id < CALLBACK_IDS; id++)
		if (api_of_callback[id] && is_wanted(apis[api_of_callback[id]].call_class))
			cupti.EnableCallback(1, client.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
	cupti.EnableCallback(1, client.subscriber, CUPTI_CB_DOMAIN_STATE,
			     CUPTI_CBID_STATE_FATAL_ERROR);
	return cupti.EnableCallback(1, client.subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
				    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

__attribute__((noinline)) static void stand_in_at_entry(enum api_number number)
{
	/* A call that outlasted the last recording got no exit callback. */
	if (entered.number && entered.session != session_number)
		this_thread.busy = false;
	if (this_thread.busy)
		return;
	this_thread.busy = true;
	entered.number = number;
	entered.session = session_number;
	call_enter(number);
}

__attribute__((noinline)) static void stand_in_at_exit(enum api_number number,
						       const CUpti_CallbackData *data)
{
	word words[MAX_WORDS];

	arguments_unpack(words, number, data->functionParams);
	call_exit(number, words, *(const CUresult *)data->functionReturnValue);
	entered.number = API_NONE;
	this_thread.busy = false;
}

static void on_entry(enum api_number number, const CUpti_CallbackData *data)
{
	if (session_state() == SESSION_CALLBACKS)
		stand_in_at_entry(number);
	leak_note_call(apis[number].call_class);
	if (!class_starts_gpu_work(apis[number].call_class))
		return;
	if (cupti_gives_device_times())
		call_correlate(data->correlationId, false);
	else if (client.phase == CLIENT_STOPPING)
		records_close_before(data->correlationId);
}

static void on_exit_of(enum api_number number, const CUpti_CallbackData *data)
{
	unsigned call_class = apis[number].call_class;

	if (call_class == CUDALAT_CLASS_CAPTURE_BEGIN &&
	    !*(const CUresult *)data->functionReturnValue)
		open_captures++;
	else if (call_class == CUDALAT_CLASS_CAPTURE_END && open_captures > 0)
		open_captures--;
	if (entered.number == number)
		stand_in_at_exit(number, data);
}

/* Only this ends CUPTI's cost, and only an exit callback may do it. */
COLD static void finalize_if_safe(enum api_number number)
{
	if (!class_starts_gpu_work(apis[number].call_class) || open_captures ||
	    pthread_mutex_trylock(&client.lock))
		return;
	client_finalize();
	pthread_mutex_unlock(&client.lock);
}

HOT void callback_dispatch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			   const void *data)
{
	const CUpti_CallbackData *call = data;
	enum api_number number = API_NONE;

	(void)unused;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CALLBACK_IDS)
		number = api_of_callback[id];
	else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
		client_note_failure(((const CUpti_StateData *)data)->notification.message);

	if (number && call->callbackSite == CUPTI_API_ENTER)
		on_entry(number, call);
	share_dispatch(domain, id, data);
	if (number && call->callbackSite == CUPTI_API_EXIT) {
		on_exit_of(number, call);
		if (client.phase == CLIENT_STOPPING && session_state() != SESSION_OVER)
			finalize_if_safe(number);
	}
}
