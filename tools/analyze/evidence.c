#include "evidence.h"

#include <string.h>

#include "job.h"

#define KEPT_BEHIND 1024
#define MAX_KEPT 65536
#define MAX_SEARCHED 4096
/* NVML's list is read rarely; a process seen this long before or after a stall counts. */
#define NEIGHBOUR_REACH_NS (17 * SECOND)

#define LOGGED(type)            \
	struct {                \
		int64_t end_ns; \
		type event;     \
	}

typedef LOGGED(struct cudalat_span) logged_span;
typedef LOGGED(struct cudalat_thread_time) logged_thread_time;
typedef LOGGED(struct cudalat_site) logged_site;
typedef LOGGED(struct cudalat_throttle) logged_throttle;
typedef LOGGED(struct cudalat_neighbour) logged_neighbour;

static struct log *log_at(struct evidence *evidence, size_t index)
{
	struct log *const others[] = { &evidence->thread_times, &evidence->sites,
				       &evidence->throttles, &evidence->neighbours, NULL };

	return index < SPAN_KINDS ? &evidence->spans[index] : others[index - SPAN_KINDS];
}

void evidence_init(struct evidence *evidence)
{
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		evidence->spans[kind].ring = RING_OF(logged_span);
	evidence->thread_times.ring = RING_OF(logged_thread_time);
	evidence->sites.ring = RING_OF(logged_site);
	evidence->throttles.ring = RING_OF(logged_throttle);
	evidence->neighbours.ring = RING_OF(logged_neighbour);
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

struct cursor {
	const struct ring *ring;
	uint64_t at, stop;
};

/* For the events that may touch the interval, by their end. */
static struct cursor log_search(const struct log *log, int64_t start_ns, int64_t end_ns)
{
	uint64_t first = ring_search(&log->ring, 0, start_ns);
	uint64_t stop = ring_search(&log->ring, 0, end_ns + log->longest_ns + 1);

	return (struct cursor){ &log->ring, first, MIN(stop, first + MAX_SEARCHED) };
}

static const void *log_next(struct cursor *cursor)
{
	return cursor->at < cursor->stop ? (int64_t *)ring_at(cursor->ring, cursor->at++) + 1
					 : NULL;
}

static bool is_own_span(const struct scene *scene, const struct cudalat_span *span)
{
	if (span->correlation && span->correlation == scene->call.correlation)
		return true;
	return span->tid == scene->call.tid;
}

/* CUPTI's spans name no thread. One that outlasts a call on either side was not made in it. */
static bool is_others_span(const struct scene *scene, const struct cudalat_span *span)
{
	return span->tid || (scene->outlier.phase == PHASE_CALL &&
			     (span->start_ns < scene->call.enter_ns - CLOCK_SLACK_NS ||
			      span->end_ns > scene->call.exit_ns + CLOCK_SLACK_NS));
}

static void gather_spans(const struct log *log, struct scene *scene, struct span_facts *facts)
{
	const struct call *call = &scene->call;
	struct cursor cursor = log_search(log, MIN(scene->phase.start, call->enter_ns),
					  MAX(scene->phase.end, call->exit_ns));
	int64_t longest = 0;

	for (const struct cudalat_span *span; (span = log_next(&cursor));) {
		int64_t ns = pieces_overlap(&scene->stalled, span->start_ns, span->end_ns);
		bool own = is_own_span(scene, span), others = is_others_span(scene, span);

		if (span->kind == CUDALAT_SPAN_SWITCHED_OUT &&
		    (int64_t)span->detail != scene->outlier.device)
			continue;
		if (own || !others)
			facts->in_call |=
				span->start_ns < call->exit_ns && span->end_ns > call->enter_ns;
		accumulate(own	    ? &facts->own_ns
			   : others ? &facts->other_ns
				    : &facts->unowned_ns,
			   ns);
		if (span->kind == CUDALAT_SPAN_TRACER && !own && scene->thread.cpu >= 0 &&
		    span->detail == (uint32_t)scene->thread.cpu + 1)
			accumulate(&scene->tracer_on_cpu_ns, ns);
		if (ns > longest) {
			longest = ns;
			facts->detail = span->detail;
			facts->end_ns = span->end_ns;
		}
	}
}

/* `ns` of a reading fell somewhere in it: `inside` of it lies in the stall and `outside` not. */
static void add_bounds(struct bounds *bounds, int64_t ns, int64_t inside, int64_t outside)
{
	bounds->least += CLAMP(ns - outside, 0, inside);
	bounds->most += CLAMP(ns, 0, inside);
}

static void add_reading(struct thread_facts *facts, const struct cudalat_thread_time *time,
			int64_t inside)
{
	int64_t whole = time->end_ns - time->start_ns, outside = whole - inside;
	int64_t running = MIN(time->running_ns, whole);
	int64_t runnable = CLAMP(time->runnable_ns, 0, whole - running);
	/* If it never slept, it wanted a CPU whenever it did not run. */
	int64_t wanting = time->sleeps ? runnable : whole - running;
	/* If it was not switched out either, a hypervisor or interrupts took it, unseen. */
	struct bounds surely = { 0 }, perhaps = { 0 };

	add_bounds(&surely, time->preemptions ? wanting : runnable, inside, outside);
	add_bounds(&perhaps, wanting, inside, outside);
	facts->runnable.least += surely.least;
	facts->runnable.most += perhaps.most;
	facts->runnable_unknown |= time->runnable_ns < 0 && time->sleeps;
	facts->covered_ns += inside;
	accumulate(&facts->outside_ns, outside);
	add_bounds(&facts->running, running, inside, outside);
	add_bounds(&facts->asleep, whole - running - wanting, inside, outside);
	facts->preemptions += time->preemptions;
	facts->system_ns += MIN(time->system_ns, inside);
	accumulate(&facts->children_ns, time->children_ns);
	facts->minor_faults += time->minor_faults;
	facts->major_faults += time->major_faults;
	facts->sleeps += time->sleeps;
	facts->cpu = time->cpu;
	facts->numa_node = time->numa_node;
}

static void gather_thread_times(const struct log *log, struct scene *scene)
{
	struct cursor cursor = log_search(log, scene->phase.start, scene->phase.end);
	int64_t at = scene->phase.start;

	scene->thread.cpu = scene->thread.numa_node = -1;
	/* Readings overlap a little. Each speaks for the time since the end of the one before. */
	for (const struct cudalat_thread_time *time;
	     at < scene->phase.end && (time = log_next(&cursor));) {
		if (time->tid != scene->call.tid)
			continue;

		int64_t inside =
			pieces_overlap(&scene->stalled, MAX(at, time->start_ns), time->end_ns);

		if (inside)
			add_reading(&scene->thread, time, inside);
		at = time->end_ns;
	}
}

static void gather_throttles(const struct log *log, struct scene *scene)
{
	/* The kernel adds to a cgroup's throttled time only as the throttling ends. */
	struct cursor cursor = log_search(log, scene->phase.start, scene->phase.end + MS);

	for (const struct cudalat_throttle *throttle; (throttle = log_next(&cursor));) {
		if (throttle->start_ns > scene->phase.end + MS)
			continue;

		int64_t sum = scene->throttle.throttled_ns;

		accumulate(&sum, throttle->throttled_ns);
		scene->throttle = *throttle;
		scene->throttle.throttled_ns = sum;
	}
}

static void gather_neighbour(const struct log *log, struct scene *scene)
{
	int64_t at = scene->phase.end, nearest = NEIGHBOUR_REACH_NS;
	struct cursor cursor = log_search(log, at - nearest, at + nearest);

	for (const struct cudalat_neighbour *neighbour; (neighbour = log_next(&cursor));) {
		if (neighbour->device != scene->outlier.device)
			continue;
		if (ABS(neighbour->at_ns - at) < nearest) {
			nearest = ABS(neighbour->at_ns - at);
			scene->neighbour = *neighbour;
			scene->other_neighbours = 0;
		} else if (scene->neighbour.program && neighbour->at_ns == scene->neighbour.at_ns) {
			scene->other_neighbours++;
		}
	}
}

static const struct stack *find_site(struct tracee *tracee, int32_t tid, int64_t enter_ns)
{
	struct cursor cursor = log_search(&tracee->evidence.sites, enter_ns, enter_ns);

	for (const struct cudalat_site *site; (site = log_next(&cursor));)
		if (site->tid == tid)
			return catalog_stack(&tracee->catalog, site->stack);
	return NULL;
}

static void gather_stacks(struct scene *scene)
{
	struct outlier *outlier = &scene->outlier;
	const struct call *call = &scene->call;

	if (scene->resumed.api)
		outlier->stack = find_site(scene->tracee, call->tid, scene->resumed.enter_ns);
	if (!outlier->stack)
		outlier->stack = find_site(scene->tracee, call->tid, call->enter_ns);
	if (!outlier->stack && call->kernel) {
		outlier->stack = catalog_stack(&scene->tracee->catalog, call->kernel->stack);
		outlier->stack_of_first_launch =
			outlier->stack && !(call->flags & CUDALAT_CALL_FIRST_LAUNCH);
	}
	if (scene->holder.call.api)
		scene->holder.stack = find_site(scene->holder.tracee, scene->holder.call.tid,
						scene->holder.call.enter_ns);
}

void evidence_gather(const struct evidence *evidence, struct scene *scene)
{
	if (scene->outlier.phase == PHASE_DELAY) {
		scene->thread.cpu = -1;
		gather_neighbour(&evidence->neighbours, scene);
	} else {
		gather_thread_times(&evidence->thread_times, scene);
		gather_throttles(&evidence->throttles, scene);
	}
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		gather_spans(&evidence->spans[kind], scene, &scene->spans[kind]);
	gather_stacks(scene);
	scene->evidence_lost =
		coverage_within(&scene->tracee->trust.evidence_lost, scene->phase) > 0;
}
