/* The library's side of protocol.h. Its thread keeps the job's descriptors, which CUPTI needs. */
#include "control.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/loader.h"
#include "base/settings.h"
#include "channel.h"
#include "record/device_source.h"

#define CHECK_MS 20
#define UNWIND_NAME "libunwind.so.8"

static _Atomic bool listening;
static bool hooked;
static const struct attach_handler *session;

static int send_to_tool(enum control_kind kind, uint32_t number, const void *data, size_t bytes)
{
	return channel_send(kind, number, data, bytes) ? 0 : EPIPE;
}

/* The tool names the folder itself. */
static int begin(const char *folder_name, const char *metadata)
{
	(void)folder_name;
	return send_to_tool(CONTROL_METADATA, 0, metadata, strlen(metadata));
}

static int append(uint32_t chunk, const void *packet, size_t bytes)
{
	return send_to_tool(CONTROL_PACKET, chunk, packet, bytes);
}

static const struct store tool_store = { .begin = begin, .append = append };

static void refuse(const char *reason)
{
	channel_send(CONTROL_REFUSED, 0, reason, strlen(reason));
}

static void tell(const char *line)
{
	channel_send(CONTROL_NOTICE, 0, line, strlen(line));
}

static void tell_no_device_times(const char *reason)
{
	char line[500];

	snprintf(line, sizeof(line), "recording calls only, without device times: %s", reason);
	tell(line);
}

static bool receive_start(struct control_start *start)
{
	struct control_header header;

	do {
		if (!channel_receive(&header, sizeof(header)))
			return false;
	} while (header.kind == CONTROL_FILE && header.number < CONTROL_FILE_COUNT &&
		 header.bytes <= CONTROL_FILE_MAX_BYTES &&
		 channel_receive_file(header.number, header.bytes));
	if (header.kind != CONTROL_START || header.number != CONTROL_VERSION ||
	    header.bytes != sizeof(*start)) {
		refuse("it has the library of cudalat " CUDALAT_VERSION
		       "; attach with that version of the tool");
		return false;
	}
	if (!channel_receive(start, sizeof(*start)))
		return false;
	start->container[sizeof(start->container) - 1] = '\0';
	return true;
}

/* Once loaded, the tool's copy answers to the library's name. */
static void offer_unwinder(void)
{
	const char *copy = channel_file_path(CONTROL_UNWIND);

	if (copy && !loader_open_companion(UNWIND_NAME))
		loader_open(copy, 0);
}

static void record_for_tool(const struct control_start *start)
{
	const char *cupti = channel_file_path(CONTROL_CUPTI);
	char own_choice[sizeof(settings.cupti)];
	const char *refusal, *left_out, *reason = NULL;

	offer_unwinder();
	memcpy(own_choice, settings.cupti, sizeof(own_choice));
	if (cupti && start->cupti_is_chosen)
		snprintf(settings.cupti, sizeof(settings.cupti), "%s", cupti);
	refusal = session->attach(&(struct attach_request){ start, hooked, &tool_store, cupti },
				  &left_out);
	memcpy(settings.cupti, own_choice, sizeof(own_choice));
	if (refusal) {
		refuse(refusal);
		return;
	}
	channel_send(CONTROL_STARTED, 0, NULL, 0);
	if (left_out)
		tell_no_device_times(left_out);
	while (channel_wanted() && !(reason = device_source->reason_to_detach()))
		poll(NULL, 0, CHECK_MS);
	if (reason)
		tell(reason);
	session->detach(tell);
}

static void *serve_tools(void *unused)
{
	struct control_start start;

	if (!channel_start())
		return unused;
	for (;;) {
		channel_accept();
		if (receive_start(&start))
			record_for_tool(&start);
	}
}

void control_start(const struct attach_handler *handler, bool has_hooks)
{
	if (atomic_exchange(&listening, true))
		return;
	hooked = has_hooks;
	session = handler;
	guest_thread_start(NULL, "cudalat-attach", serve_tools, NULL);
}
