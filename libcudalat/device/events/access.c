#include "access.h"

#include <errno.h>

#include "hook/query.h"
#include "record/record.h"

#define NOT_ASKING (-1)
#define PAUSE_NS 20000

/* Each side writes its own first and then reads the other's, so one of them gives way. */
static _Atomic int asked_device = NOT_ASKING;
static _Atomic int bans, endings_queued;
static _Atomic bool has_lost_ending, is_closed;

bool access_begin(unsigned device, uintptr_t context)
{
	asked_device = (int)device;
	if (bans || endings_queued || has_lost_ending || is_closed) {
		asked_device = NOT_ASKING;
		return false;
	}
	query_set_context(context);
	return true;
}

void access_end(void)
{
	query_set_context(0);
	asked_device = NOT_ASKING;
}

void access_note_ending(void)
{
	endings_queued--;
}

bool access_take_lost_ending(void)
{
	return atomic_exchange(&has_lost_ending, false);
}

void access_set_closed(bool closed)
{
	is_closed = closed;
}

static bool is_asked_about(unsigned device)
{
	int asked = asked_device;

	return asked != NOT_ASKING &&
	       (asked == (int)device || asked == ANY_DEVICE || device == ANY_DEVICE);
}

static void queue_ending(const struct action *ending)
{
	uint64_t position;
	struct action *action = queue_reserve(&position);

	if (!action) {
		has_lost_ending = true;
		return;
	}
	*action = *ending;
	endings_queued++;
	queue_commit(position);
}

void access_ban(unsigned device, const struct action *ending)
{
	int saved_errno = errno;

	bans++;
	if (ending)
		queue_ending(ending);
	if (is_asked_about(device)) {
		int64_t start_ns = now_ns();

		while (is_asked_about(device))
			sleep_for(PAUSE_NS);
		record_span(CUDALAT_SPAN_TRACER, start_ns, 0);
	}
	errno = saved_errno;
}

void access_allow(void)
{
	bans--;
}
