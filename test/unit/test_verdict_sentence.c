/* The verdict, for ledgers and findings that are set by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "render/verdict.h"
#include "render/words.h"

/* A job of one second on one GPU, with room for a second rank and for one finding. */
static struct job {
	struct analysis analysis;
	struct device device;
	struct process ranks[2], *processes[2];
	struct finding finding;
} job;

static int set_up(void **state)
{
	(void)state;
	job = (struct job){
		.analysis = { .processes = job.processes,
			      .process_count = 1,
			      .findings = &job.finding,
			      .ledger = { .span_ns = 1000 * MS,
					  .ns = { [ACCOUNT_BUSY] = 1000 * MS } },
			      .warnings = g_array_new(FALSE, TRUE, sizeof(struct warning)) },
		.device = { .operations = 1 },
	};
	for (int rank = 0; rank < 2; rank++) {
		job.ranks[rank] =
			(struct process){ .rank = rank, .devices = &job.device, .device_count = 1 };
		job.processes[rank] = &job.ranks[rank];
	}
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	g_array_unref(job.analysis.warnings);
	return 0;
}

static void spend(enum account account, int64_t ns)
{
	job.analysis.ledger.ns[ACCOUNT_BUSY] -= ns;
	job.analysis.ledger.ns[account] += ns;
}

static void find(enum account kind, enum cause cause, int64_t cost_ns, int64_t idle_ns)
{
	spend(kind, idle_ns);
	job.analysis.finding_count = 1;
	job.finding = (struct finding){
		.kind = kind,
		.accuses = kind != ACCOUNT_WAITING && kind != ACCOUNT_WARM_UP,
		.cause = cause,
		.culprit = "hog",
		.place = "f() a.py:3",
		.count = 5,
		.cost_ns = cost_ns,
		.idle_ns = idle_ns,
		.steps = 59,
		.of_steps = 60,
		.worst_ns = cost_ns / 5,
		.process = &job.ranks[1],
	};
}

static void expect(const char *sentence)
{
	g_autofree char *said = verdict_sentence(&job.analysis);

	assert_string_equal(said, sentence);
}

static void a_recurring_loss_has_its_steps_and_place(void **state)
{
	(void)state;
	find(ACCOUNT_RECURRING, CAUSE_HOST_CODE, 400 * MS, 400 * MS);
	spend(ACCOUNT_WARM_UP, 300 * MS);
	expect("The GPU was idle for 70.0% of the run; the largest loss is 400.0 ms (40.0%) to "
	       "host-code in 59 of 60 steps, at f() a.py:3.");
}

static void late_work_is_not_called_idle(void **state)
{
	(void)state;
	find(ACCOUNT_STALL, CAUSE_GPU_BUSY, 75 * MS, 0);
	expect("The GPU was busy for 100% of the run, but work was late by 75.00 ms through "
	       "gpu-busy (hog) in 5 stalls, at f() a.py:3.");
}

static void a_shared_gpu_is_not_called_idle(void **state)
{
	g_autofree char *said = NULL;

	(void)state;
	find(ACCOUNT_STALL, CAUSE_OTHER_PROCESS, 75 * MS, 75 * MS);
	said = verdict_sentence(&job.analysis);
	assert_true(g_str_has_prefix(said, "The GPU was idle or in other hands for 7.5%"));
}

static void a_small_loss_accuses_nobody(void **state)
{
	(void)state;
	find(ACCOUNT_STALL, CAUSE_PYTHON_GC, 10 * MS, 10 * MS);
	expect("The GPU was busy for 99.0% of the run; small losses add up to 1.0%, none longer "
	       "than 2.00 ms.");
}

static void one_long_stall_is_named_if_it_dwarfs_a_step(void **state)
{
	(void)state;
	find(ACCOUNT_STALL, CAUSE_PYTHON_GC, 15 * MS, 15 * MS);
	job.finding.worst_ns = 12 * MS;
	job.analysis.loop.usual_ns = 30 * MS;
	assert_false(verdict_accuses(&job.analysis));
	job.analysis.loop.usual_ns = MS;
	assert_true(verdict_accuses(&job.analysis));
}

static void waiting_accuses_nobody(void **state)
{
	(void)state;
	find(ACCOUNT_WAITING, CAUSE_HOST_CODE, 900 * MS, 900 * MS);
	expect("The GPU was busy for 10.0% of the run, and idle mostly for want of work; no stall "
	       "was seen.");
}

static void a_servers_idleness_is_not_laid_to_its_stall(void **state)
{
	(void)state;
	find(ACCOUNT_STALL, CAUSE_HOST_CODE, 50 * MS, 50 * MS);
	spend(ACCOUNT_WAITING, 700 * MS);
	expect("The GPU was idle for 75.0% of the run, mostly for want of work; the largest loss "
	       "is "
	       "50.00 ms (5.0%) to host-code in 5 stalls, at f() a.py:3.");
}

static void a_window_is_not_called_the_run(void **state)
{
	(void)state;
	job.analysis.has_window = true;
	spend(ACCOUNT_WARM_UP, SECOND);
	expect("The GPU was busy for 0% of the window, and idle mostly in warm-up; no stall was "
	       "seen.");
}

static void what_is_unknown_is_said(void **state)
{
	(void)state;
	g_array_set_size(job.analysis.warnings, 1);
	spend(ACCOUNT_UNKNOWN, 400 * MS);
	expect("The GPU was busy for at least 60.0% of the run (40.0% is unknown); no stall was "
	       "seen, but this trace could hide one.");
	spend(ACCOUNT_UNKNOWN, 600 * MS);
	expect("What the GPU did is unknown for 100% of the run; no stall was seen, but this trace "
	       "could hide one.");
}

static void a_hang_comes_before_any_finding(void **state)
{
	(void)state;
	find(ACCOUNT_STALL, CAUSE_PYTHON_GC, 500 * MS, 500 * MS);
	job.analysis.silence = (struct silence){ .process = &job.ranks[1],
						 .ns = 1300 * MS,
						 .api = "cuCtxSynchronize",
						 .step = "step 9" };
	expect("The job hangs, or died in a stall: it was silent for at least 1.30 s after "
	       "cuCtxSynchronize, in step 9.");
	job.analysis.process_count = 2;
	job.analysis.silence.in_call = true;
	job.analysis.silence.place = "g() b.py:1";
	expect("The job hangs, or died in a stall: rank 1 was stuck for at least 1.30 s in "
	       "cuCtxSynchronize, in step 9; its last launch was at g() b.py:1.");
}

static void a_straggler_shows_though_every_gpu_was_busy(void **state)
{
	static struct rank_row rows[2] = { { .process = &job.ranks[0] },
					   { .process = &job.ranks[1], .cost_ns = 200 * MS } };

	(void)state;
	job.analysis.process_count = 2;
	job.analysis.stragglers.rows = rows;
	job.analysis.stragglers.row_count = 2;
	job.analysis.stragglers.group = (struct late_group){ &rows[1], 1, .cost_ns = 200 * MS };
	expect("The GPUs were busy for 100% of the run; rank 1 kept the others waiting for "
	       "200.0 ms.");
}

static void a_long_name_loses_its_deepest_arguments_first(void **state)
{
	static const struct {
		const char *text;
		size_t most;
		const char *left;
	} cases[] = {
		{ "f<a<b<c<dddddddd>>>>()", 22, "f<a<b<c<dddddddd>>>>()" },
		{ "f<a<b<c<dddddddd>>>>()", 20, "f<a<b<...>>>()" },
		{ "<module> f<aaaaaaaaaaaa>", 16, "<module> f<...>" },
		{ "éééééèèèèè", 7, "éé...èè" },
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *left = abridge(cases[i].text, cases[i].most);

		assert_string_equal(left, cases[i].left);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_recurring_loss_has_its_steps_and_place),
		TEST(late_work_is_not_called_idle),
		TEST(a_shared_gpu_is_not_called_idle),
		TEST(a_small_loss_accuses_nobody),
		TEST(one_long_stall_is_named_if_it_dwarfs_a_step),
		TEST(waiting_accuses_nobody),
		TEST(a_servers_idleness_is_not_laid_to_its_stall),
		TEST(a_window_is_not_called_the_run),
		TEST(what_is_unknown_is_said),
		TEST(a_hang_comes_before_any_finding),
		TEST(a_straggler_shows_though_every_gpu_was_busy),
		TEST(a_long_name_loses_its_deepest_arguments_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
