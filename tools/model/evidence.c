#include "evidence.h"

#include <string.h>

#define KEPT_BEHIND 1024
#define MAX_KEPT 65536
#define MAX_SEARCHED 4096

#define LOGGED(type)            \
	struct {                \
		int64_t end_ns; \
		type event;     \
	}

typedef LOGGED(struct cudalat_span) logged_span;
typedef LOGGED(struct cudalat_thread_time) logged_thread_time;
typedef LOGGED(struct cudalat_thread_place) logged_thread_place;
typedef LOGGED(struct cudalat_site) logged_site;
typedef LOGGED(struct cudalat_throttle) logged_throttle;
typedef LOGGED(struct cudalat_neighbour) logged_neighbour;
typedef LOGGED(struct thread_sample) logged_sample;
typedef LOGGED(struct cudalat_stop) logged_stop;

static struct log *log_at(struct evidence *evidence, size_t index)
{
	struct log *const others[] = { &evidence->thread_times, &evidence->thread_places,
				       &evidence->sites,	&evidence->throttles,
				       &evidence->neighbours,	&evidence->samples,
				       &evidence->stops,	NULL };

	return index < SPAN_KINDS ? &evidence->spans[index] : others[index - SPAN_KINDS];
}

void evidence_init(struct evidence *evidence)
{
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		evidence->spans[kind].ring = RING_OF(logged_span);
	evidence->thread_times.ring = RING_OF(logged_thread_time);
	evidence->thread_places.ring = RING_OF(logged_thread_place);
	evidence->sites.ring = RING_OF(logged_site);
	evidence->throttles.ring = RING_OF(logged_throttle);
	evidence->neighbours.ring = RING_OF(logged_neighbour);
	evidence->samples.ring = RING_OF(logged_sample);
	evidence->stops.ring = RING_OF(logged_stop);
}

void evidence_clear(struct evidence *evidence)
{
	for (size_t i = 0; log_at(evidence, i); i++)
		ring_clear(&log_at(evidence, i)->ring);
}

void evidence_trim(struct evidence *evidence, int64_t ns)
{
	for (size_t i = 0; log_at(evidence, i); i++) {
		struct ring *ring = &log_at(evidence, i)->ring;

		if (ring_count(ring) > KEPT_BEHIND)
			ring->head = MAX(ring->head + KEPT_BEHIND, ring_search(ring, 0, ns)) -
				     KEPT_BEHIND;
	}
}

static bool log_add(struct log *log, int64_t start_ns, int64_t end_ns, const void *event,
		    size_t size)
{
	if (!is_interval(start_ns, end_ns))
		return false;
	if (ring_count(&log->ring) == MAX_KEPT)
		log->ring.head++;
	log->longest_ns = MAX(log->longest_ns, end_ns - start_ns);
	memcpy((int64_t *)ring_insert(&log->ring, end_ns) + 1, event, size);
	return true;
}

static bool note_sample(struct log *log, struct names *names, const struct cudalat_sample *event)
{
	struct thread_sample sample = {
		.since_ns = event->since_ns,
		.at_ns = event->at_ns,
		.system_call = names_text(names, event->system_call),
		.wait_channel = names_text(names, event->wait_channel),
		.name = names_text(names, event->name),
		.tid = event->tid,
		.victim = event->victim,
		.owner = event->owner,
		.stack = event->stack,
		.role = event->role,
		.state = event->state,
		.wait = event->wait,
		.flags = event->flags,
	};
	const char *target = event->target ?: "";
	size_t room = sizeof(sample.target) - sizeof("...");
	const char *end = strlen(target) > room ? target + strlen(target) - room : target;

	g_snprintf(sample.target, sizeof(sample.target), "%s%s", end == target ? "" : "...",
		   end == target ? end : g_utf8_find_next_char(end, NULL));
	return event->role < CUDALAT_ROLE_COUNT && event->state < CUDALAT_THREAD_STATE_COUNT &&
	       event->wait < CUDALAT_WAIT_COUNT && is_interval(event->since_ns, event->at_ns) &&
	       log_add(log, event->at_ns, event->at_ns, &sample, sizeof(sample));
}

bool evidence_note(struct evidence *evidence, struct names *names,
		   const struct cudalat_event *event)
{
	struct cudalat_event copy = *event;
	const struct cudalat_thread_time *time = &copy.thread_time;

	switch (event->type) {
	case CUDALAT_EVENT_SPAN:
		return copy.span.kind < SPAN_KINDS &&
		       log_add(&evidence->spans[copy.span.kind], copy.span.start_ns,
			       copy.span.end_ns, &copy.span, sizeof(copy.span));
	case CUDALAT_EVENT_THREAD_TIME:
		return is_time(time->running_ns) && is_time(time->system_ns) &&
		       is_time(time->children_ns) && time->runnable_ns < END_OF_TIME &&
		       log_add(&evidence->thread_times, time->start_ns, time->end_ns, time,
			       sizeof(*time));
	case CUDALAT_EVENT_THREAD_PLACE:
		copy.thread_place.os_call = names_text(names, copy.thread_place.os_call);
		return copy.thread_place.os_wait < CUDALAT_OS_COUNT &&
		       log_add(&evidence->thread_places, copy.thread_place.start_ns,
			       copy.thread_place.end_ns, &copy.thread_place,
			       sizeof(copy.thread_place));
	case CUDALAT_EVENT_SAMPLE:
		evidence->uses_sockets |= copy.sample.wait == CUDALAT_WAIT_SOCKET;
		return note_sample(&evidence->samples, names, &event->sample);
	case CUDALAT_EVENT_STOP:
		return log_add(&evidence->stops, copy.stop.start_ns, copy.stop.end_ns, &copy.stop,
			       sizeof(copy.stop));
	case CUDALAT_EVENT_SITE:
		return log_add(&evidence->sites, copy.site.enter_ns, copy.site.enter_ns, &copy.site,
			       sizeof(copy.site));
	case CUDALAT_EVENT_THROTTLE:
		copy.throttle.cgroup = names_text(names, copy.throttle.cgroup);
		return is_time(copy.throttle.throttled_ns) &&
		       log_add(&evidence->throttles, copy.throttle.start_ns, copy.throttle.end_ns,
			       &copy.throttle, sizeof(copy.throttle));
	default:
		copy.neighbour.program = names_text(names, copy.neighbour.program);
		copy.neighbour.container = names_text(names, copy.neighbour.container);
		return log_add(&evidence->neighbours, copy.neighbour.at_ns, copy.neighbour.at_ns,
			       &copy.neighbour, sizeof(copy.neighbour));
	}
}

int64_t reading_wanting_ns(const struct cudalat_thread_time *time)
{
	int64_t off_cpu_ns = MAX(time->end_ns - time->start_ns - time->running_ns, 0);

	return time->sleeps ? CLAMP(time->runnable_ns, 0, off_cpu_ns) : off_cpu_ns;
}

int64_t evidence_wanting_ns(const struct evidence *evidence, int32_t tid, struct interval during)
{
	struct log_cursor cursor = log_search(&evidence->thread_times, during.start, during.end);
	int64_t ns = 0;

	for (const struct cudalat_thread_time *time; (time = log_next(&cursor));) {
		int64_t inside = overlap(during, time->start_ns, time->end_ns);
		int64_t outside = time->end_ns - time->start_ns - inside;

		if (time->tid == tid)
			accumulate(&ns, reading_wanting_ns(time) - outside);
	}
	return ns;
}

struct log_cursor log_search(const struct log *log, int64_t start_ns, int64_t end_ns)
{
	uint64_t first = ring_search(&log->ring, 0, start_ns);
	uint64_t stop = ring_search(&log->ring, 0, end_ns + log->longest_ns + 1);

	return (struct log_cursor){ &log->ring, first, MIN(stop, first + MAX_SEARCHED) };
}

const void *log_next(struct log_cursor *cursor)
{
	return cursor->at < cursor->stop ? (int64_t *)ring_at(cursor->ring, cursor->at++) + 1
					 : NULL;
}

const void *log_previous(struct log_cursor *cursor)
{
	return cursor->at > cursor->ring->head ? (int64_t *)ring_at(cursor->ring, --cursor->at) + 1
					       : NULL;
}
