#include "samples.h"

#include <stdio.h>

static uint32_t last_stack = 1000;

uint32_t python_stack(struct scenario *s, const char *frames)
{
	g_auto(GStrv) all = g_strsplit(frames, ";", -1);

	last_stack++;
	for (size_t depth = 0; all[depth]; depth++) {
		g_auto(GStrv) parts = g_strsplit_set(all[depth], " :", 3);

		EVENT(s, 0, PYTHON_FRAME, python_frame, last_stack, depth,
		      (uint32_t)g_ascii_strtoull(parts[2], NULL, 10),
		      .function = g_intern_string(parts[0]), .file = g_intern_string(parts[1]));
	}
	return last_stack;
}

uint32_t stack_in(struct scenario *s, const char *library, const char *frames)
{
	uint32_t id = python_stack(s, frames);

	EVENT(s, 0, MODULE, module, id, "", library);
	EVENT(s, 0, FRAME, frame, id, 0, id, 0x100);
	return id;
}

static void take(struct scenario *s, struct cudalat_sample sample, int32_t victim,
		 struct interval stall)
{
	if (!sample.state)
		sample.state = sample.wait ? CUDALAT_THREAD_SLEEPING : CUDALAT_THREAD_RUNNING;
	sample.tid = sample.tid ?: victim;
	sample.victim = victim;
	sample.since_ns = sample.start_ns = stall.start;
	sample.at_ns = stall.end;
	scenario_add(s, stall.end,
		     &(struct cudalat_event){ CUDALAT_EVENT_SAMPLE, .sample = sample });
}

void pass_time(struct scenario *s, int64_t ns, const instant seen)
{
	int64_t since_ns = seen->since_ns ?: s->now;

	for (int64_t at = since_ns + MS; at < s->now + ns; at += MAX((at - since_ns) / 8, MS))
		for (size_t i = 0; at > s->now && i < 4 && (!i || seen[i].tid); i++)
			take(s, seen[i], seen->tid ?: MAIN_THREAD,
			     (struct interval){ since_ns, at });
	s->now += ns;
}

void pass_briefly(struct scenario *s, int64_t ns, uint32_t stack)
{
	take(s, (struct cudalat_sample){ .stack = stack, .flags = CUDALAT_SAMPLE_EARLY },
	     MAIN_THREAD, (struct interval){ s->now, s->now + ns / 2 });
	s->now += ns;
}

struct acted step(struct scenario *s)
{
	struct acted acted = LAUNCH(s, .run = MS);

	SYNC(s, STREAM);
	return acted;
}

void steps(struct scenario *s, int count)
{
	while (count--)
		step(s);
}

struct scenario *steady_loop(void)
{
	struct scenario *s = scenario_new();

	steps(s, 100);
	return s;
}

const struct finding *findings_of(struct scenario *s, size_t *accusing)
{
	steps(s, 300);

	const struct analysis *analysis = analyze_one(s);

	for (*accusing = 0; *accusing < analysis->finding_count; ++*accusing)
		if (!analysis->findings[*accusing].accuses)
			break;
	return analysis->findings;
}

void expect_finding(const struct finding *finding, enum account kind, const char *cause, int64_t ns,
		    const char *place)
{
	assert_string_equal(cause_name(finding->cause), cause);
	assert_string_equal(account_name(finding->kind), account_name(kind));
	assert_string_equal(finding->place, place);
	assert_near(finding->cost_ns, ns, ns / 10);
}
