/* Which findings of two runs are the same. */
#include "ledger_loop.h"
#include "summary/compare.h"

/* Each step pauses for 2 ms at one line of main(), and for `other_ns` at the next. */
static struct analysis *pausing_from(uint32_t line, int64_t other_ns)
{
	struct scenario *s = scenario_new();

	for (uint32_t id = 1; id <= 2; id++)
		EVENT(s, 0, PYTHON_FRAME, python_frame, id, 0, line + id, .function = "main",
		      .file = "job.py");
	for (uint32_t i = 0; i < 200; i++) {
		s->now += i % 2 ? other_ns : 2 * MS;

		struct acted acted = LAUNCH(s, .kernel = 1 + i % 2, .run = 5 * MS);

		EVENT(s, s->now, SITE, site, acted.enter, MAIN_THREAD, 1 + i % 2);
		SYNC(s, STREAM);
	}

	g_autoptr(GArray) events = scenario_events(s);

	scenario_free(s);
	return analyze_events(&events, 1, NULL);
}

static void a_finding_whose_line_moved_is_the_same(G_GNUC_UNUSED void **state)
{
	struct analysis *before = pausing_from(10, 9 * MS), *after = pausing_from(20, 0);
	struct comparison *comparison = compare(before, after);
	const struct finding_change *changes = (struct finding_change *)comparison->findings->data;

	assert_int_equal(comparison->findings->len, 2);
	assert_int_equal(changes[0].verdict, VERDICT_ONLY_BEFORE);
	assert_string_equal(changes[0].sides[0]->place, "main() job.py:12");
	assert_string_equal(changes[1].sides[0]->place, "main() job.py:11");
	assert_string_equal(changes[1].sides[1]->place, "main() job.py:21");
	/* Its share has grown only because the steps are shorter. */
	assert_int_equal(changes[1].verdict, VERDICT_SAME);
	comparison_free(comparison);
	analysis_free(before);
	analysis_free(after);
}

static struct analysis *with_short_gaps(int64_t gap_ns)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 500; i++) {
		s->now += gap_ns;
		LAUNCH(s, .size = 4, .run = 180 * US);
		SYNC(s, STREAM);
	}

	g_autoptr(GArray) events = scenario_events(s);

	scenario_free(s);
	return analyze_events(&events, 1, NULL);
}

static void short_gaps_that_fall_under_a_quarter_are_not_gone(G_GNUC_UNUSED void **state)
{
	struct analysis *before = with_short_gaps(70 * US), *after = with_short_gaps(40 * US);
	struct comparison *comparison = compare(before, after);

	assert_true(before->findings[0].accuses && !after->findings[0].accuses);
	assert_int_equal(comparison->findings->len, 1);
	assert_int_equal(g_array_index(comparison->findings, struct finding_change, 0).verdict,
			 VERDICT_LESS);
	comparison_free(comparison);
	analysis_free(before);
	analysis_free(after);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_finding_whose_line_moved_is_the_same),
		cmocka_unit_test(short_gaps_that_fall_under_a_quarter_are_not_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
