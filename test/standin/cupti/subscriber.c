/* Attaching to the driver, and the one subscriber's callbacks. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "parts.h"

#define MAX_IDS 1024

static struct CUpti_Subscriber_st {
	CUpti_CallbackFunc _Atomic function;
	void *_Atomic user_data;
	_Atomic bool enabled[CUPTI_CB_DOMAIN_SIZE][MAX_IDS];
} subscriber;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(standin_attach_tool) *attach_tool;
static __typeof__(standin_entry_name) *entry_name;
static bool attached;
static _Atomic pid_t owner;

/* Calls made inside a callback get none of their own. */
static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	static _Thread_local bool inside;
	CUpti_CallbackFunc function = subscriber.function;

	if (!function || inside || !subscriber.enabled[domain][id])
		return;
	inside = true;
	function(subscriber.user_data, domain, id, data);
	inside = false;
}

static bool attach(void)
{
	static const struct tool tool = { call_back, activity_add, activity_traces_whole_graphs };

	if (!attach_tool) {
		void *driver = dlopen("libcuda.so.1", RTLD_NOW);

		if (!driver)
			return false;
		attach_tool = dlsym(driver, "standin_attach_tool");
		entry_name = dlsym(driver, "standin_entry_name");
		if (!attach_tool)
			standin_crash("this CUPTI needs the stand-in driver");
	}
	owner = getpid();
	clock_start();
	activity_start();
	attach_tool(&tool);
	return true;
}

CUptiResult begin(const char *function)
{
	const char *failing = getenv("STANDIN_CUPTI_FAIL");
	bool ready;

	if (owner && owner != getpid())
		standin_crash("CUPTI was called in a forked child");
	if (failing && !strcmp(failing, function))
		return CUPTI_ERROR_UNKNOWN;
	pthread_mutex_lock(&lock);
	ready = attached = attached || attach();
	pthread_mutex_unlock(&lock);
	return ready ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

static void enable_domain(bool enable, CUpti_CallbackDomain domain)
{
	for (int id = 0; id < MAX_IDS; id++)
		subscriber.enabled[domain][id] = enable;
}

static void enable_all(bool enable)
{
	for (int domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
		enable_domain(enable, domain);
}

static void finalize(void)
{
	attach_tool(NULL);
	enable_all(false);
	subscriber.function = NULL;
	activity_stop();
	pthread_mutex_lock(&lock);
	attached = false;
	pthread_mutex_unlock(&lock);
}

void fail_fatally(void)
{
	CUpti_StateData data = { .notification = { CUPTI_ERROR_UNKNOWN, "injected fatal error" } };

	call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
	finalize();
}

CUptiResult cuptiFinalize(void)
{
	BEGIN();
	if (activity_has_endless_work())
		standin_crash("finalizing CUPTI would wait for an endless kernel");
	/* The real one goes on, until a graph that was made before is launched. */
	if (activity_end_spoils_graphs())
		standin_crash(
			"CUPTI was finalized after whole-graph records, or after disabling any");
	finalize();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = standin_setting("STANDIN_CUPTI_VERSION", STANDIN_CUDA == 12 ? 26 : 130001);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
	switch (result) {
	case CUPTI_SUCCESS:
		*text = "CUPTI_SUCCESS";
		break;
	case CUPTI_ERROR_NOT_INITIALIZED:
		*text = "CUPTI_ERROR_NOT_INITIALIZED";
		break;
	case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
		*text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
		break;
	default:
		*text = "CUPTI_ERROR_UNKNOWN";
	}
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function,
			   void *user_data)
{
	CUpti_CallbackFunc none = NULL;

	BEGIN();
	if (!atomic_compare_exchange_strong(&subscriber.function, &none, function))
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	subscriber.user_data = user_data;
	*handle = &subscriber;
	return CUPTI_SUCCESS;
}

#if STANDIN_CUDA >= 13
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function,
			      void *user_data, CUpti_SubscriberParams *parameters)
{
	(void)parameters;
	return cuptiSubscribe(handle, function, user_data);
}
#endif

static bool subscribed(CUpti_SubscriberHandle handle)
{
	return handle == &subscriber && subscriber.function;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
	BEGIN();
	if (!subscribed(handle))
		return CUPTI_ERROR_INVALID_PARAMETER;
	enable_all(false);
	subscriber.function = NULL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
				CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
	BEGIN();
	if (!subscribed(handle) || domain >= CUPTI_CB_DOMAIN_SIZE ||
	    id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
		return CUPTI_ERROR_INVALID_PARAMETER;
	subscriber.enabled[domain][id] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
			      CUpti_CallbackDomain domain)
{
	BEGIN();
	if (!subscribed(handle) || domain >= CUPTI_CB_DOMAIN_SIZE)
		return CUPTI_ERROR_INVALID_PARAMETER;
	enable_domain(enable, domain);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle handle)
{
	BEGIN();
	if (!subscribed(handle))
		return CUPTI_ERROR_INVALID_PARAMETER;
	enable_all(enable);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
	BEGIN();
	if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !id || id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
		return CUPTI_ERROR_INVALID_PARAMETER;
	*name = entry_name(id);
	if (!*name)
		*name = "cuNotInTheStandIn";
	return CUPTI_SUCCESS;
}
