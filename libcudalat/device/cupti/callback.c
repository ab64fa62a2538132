#include "callback.h"

#include "base/state.h"
#include "client.h"
#include "hook/arguments.h"
#include "hook/call.h"
#include "hook/hold.h"
#include "newer.h"
#include "share.h"
#include "state.h"
#include "versions.h"

#define MAP_CALLBACK(symbol, ...) [CUPTI_DRIVER_TRACE_CBID_##symbol] = API_##symbol,
static const uint16_t api_of_callback[] = { DRIVER_CALLS(MAP_CALLBACK) };

/* 32 MB. */
#define MOST_LEAKY_LAUNCHES 1000000

/* Rises whenever callbacks are switched, which may cost a call under way its exit callback. */
static _Atomic unsigned switches;

/* Without hooks, graph calls cannot be moved off the job's threads. Finalizing frees the leak. */
static _Atomic unsigned leaky_launches;
static _Atomic unsigned cupti_instance = 1;

struct held_calls held_calls;

static THREAD_LOCAL struct {
	enum api_number number; /* of the call that the entry callback began to record */
	unsigned switches;
	unsigned leaks_in; /* the instance of CUPTI under which this thread has built a graph */
} entered;

bool callback_is_wanted(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= CALLBACK_IDS || !api_of_callback[id])
		return domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR;

	unsigned call_class = apis[api_of_callback[id]].call_class;

	/* A callback for every question about an attribute would slow libraries' launches. */
	if (client.wants_all_calls)
		return call_class != CUDALAT_CLASS_LOOKUP &&
		       api_of_callback[id] != API_cuDeviceGetAttribute;
	return client.is_wanted && class_starts_gpu_work(call_class);
}

static CUptiResult update_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	return cupti.EnableCallback(callback_is_wanted(domain, id) ||
					    share_wants_callback(domain, id),
				    interface_subscriber(), domain, id);
}

/* An older CUPTI refuses the ids that it does not know. */
CUptiResult callbacks_update(void)
{
	switches++;
	if (!client.is_wanted)
		leaky_launches = 0;
	for (unsigned id = 0; id < CALLBACK_IDS; id++)
		if (api_of_callback[id])
			update_callback(CUPTI_CB_DOMAIN_DRIVER_API, id);
	update_callback(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
	return update_callback(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

void callbacks_note_finalized(void)
{
	leaky_launches = 0;
	cupti_instance++;
}

const char *cupti_reason_to_detach(void)
{
	return leaky_launches < MOST_LEAKY_LAUNCHES
		       ? NULL
		       : "recording ends here, since this CUPTI leaks memory once a job builds "
			 "CUDA graphs; to record for longer, start the job with the library";
}

__attribute__((noinline)) static void stand_in_at_entry(enum api_number number)
{
	if (entered.number && entered.switches != switches)
		this_thread.busy = false;
	if (this_thread.busy)
		return;
	if (api_builds_graph(number))
		entered.leaks_in = cupti_leaks_beside_graphs() ? cupti_instance : 0;
	else if (entered.leaks_in == cupti_instance &&
		 apis[number].call_class == CUDALAT_CLASS_LAUNCH)
		leaky_launches++;
	this_thread.busy = true;
	entered.number = number;
	entered.switches = switches;
	call_enter(number);
	if (hold_is_on())
		held_calls.entries++;
}

__attribute__((noinline)) static void stand_in_at_exit(enum api_number number,
						       const CUpti_CallbackData *data)
{
	word words[MAX_WORDS];

	arguments_unpack(words, number, data->functionParams);
	call_exit(number, words, *(const CUresult *)data->functionReturnValue, NULL);
	/*
	 * Measured: finalizing crashes a thread that waits at a call's entry. One that has launched
	 * a graph goes on, since only its next wait can show that the graph has ended.
	 */
	if (hold_is_on() &&
	    (apis[number].call_class != CUDALAT_CLASS_GRAPH_LAUNCH || hold_level == HOLD_ALL)) {
		held_calls.waiting++;
		call_wait_at_exit();
		held_calls.waiting--;
	}
	entered.number = API_NONE;
	this_thread.busy = false;
}

static void on_entry(enum api_number number, const CUpti_CallbackData *data)
{
	if (session_state() == SESSION_CALLBACKS)
		stand_in_at_entry(number);
	if (class_starts_gpu_work(apis[number].call_class) && cupti_gives_device_times())
		call_correlate(data->correlationId, false);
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
	if (number && call->callbackSite == CUPTI_API_EXIT && entered.number == number)
		stand_in_at_exit(number, call);
}
