/* Causes and places that rest on samples. */
#include <math.h>

#include "render/verdict.h"
#include "samples.h"
#include "verdict.h"

#define QUEUE "wait /lib/python3/threading.py:355;get /lib/python3/queue.py:171;serve job.py:20"
#define FUTURE "result /concurrent/futures/_base.py:451;main job.py:3"
#define POOL_WORKER "run /concurrent/futures/thread.py:58;_worker /concurrent/futures/thread.py:83"
#define THIRD_THREAD 102

static const struct outlier *outlier_after(struct scenario *s)
{
	return judge(s, step(s), PHASE_GAP);
}

static void host_code_has_its_line(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 20 * MS, { .stack = python_stack(s, "decode data.py:7;main job.py:3") });

	const struct outlier *outlier = outlier_after(s);

	expect(outlier, "host-code", MEASURED, "decode() data.py:7");
	assert_true(outlier->profile->samples > 10);
	assert_int_equal(answer_for(outlier, CAUSE_LOCK), ANSWER_NO);
	assert_int_equal(answer_for(outlier, CAUSE_PYTHON_GIL), ANSWER_NO);
}

static void without_samples_their_causes_cannot_be_seen(G_GNUC_UNUSED void **state)
{
	static const enum cause causes[] = { CAUSE_PYTHON_GIL, CAUSE_LOCK,    CAUSE_IO,
					     CAUSE_OS_KERNEL,  CAUSE_STOPPED, CAUSE_DATA_LOADER };
	struct scenario *s = scenario_warm();

	s->blind[CUDALAT_CAPABILITY_SAMPLES] = true;

	const struct outlier *outlier = judge(s, stall(s, PHASE_GAP, asleep), PHASE_GAP);

	for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
		assert_int_equal(answer_for(outlier, causes[i]), ANSWER_CANNOT_SEE);
}

static void a_sample_does_not_speak_for_the_next_gap(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 50 * MS, { WAITS(FILE, "read", python_stack(s, "main job.py:3")) });
	step(s);
	s->now += 800 * US;
	assert_null(outlier_after(s)->profile);
}

static void gil_stalls_are_one_finding_at_the_holder(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t holder[] = { python_stack(
				      s, "check web.py:8;handle web.py:4;run /lib/python3/x.py:1"),
			      python_stack(s, "handle web.py:5;run /lib/python3/x.py:1") };
	size_t count;

	for (int i = 0; i < 10; i++) {
		g_autofree char *line = g_strdup_printf("main job.py:%d", i);

		/* The longest stall is at the line that costs less. */
		PASS(s, i ? 10 * MS : 20 * MS,
		     { WAITS(GIL, "futex", python_stack(s, line)), .owner = OTHER_THREAD },
		     { OTHER(GIL_HOLDER, OTHER_THREAD), .stack = holder[!i] });
		steps(s, 30);
	}

	const struct finding *first = findings_of(s, &count);

	assert_int_equal(count, 1);
	expect_finding(first, ACCOUNT_STALL, "python-gil", 110 * MS, "check() web.py:8");
	assert_string_equal(first->culprit, "thread 101 in check() web.py:8");
	assert_int_equal(first->count, 10);
	assert_true(first->samples > 90);
}

static void a_mutex_leads_to_its_owner(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 9 * MS,
	     { WAITS(MUTEX, "futex", python_stack(s, "main job.py:3")), .owner = OTHER_THREAD },
	     { OTHER(LOCK_OWNER, OTHER_THREAD), .name = "logger",
	       WAITS(TIME, "nanosleep", python_stack(s, "flush log.py:9")) });

	const struct outlier *outlier = outlier_after(s);

	expect(outlier, "lock", MEASURED, "thread 101 (logger) in flush() log.py:9");
	assert_non_null(strstr(outlier->evidence, "job.py:3"));
}

struct bystander {
	enum cudalat_wait wait;
	const char *frames;
};

static void wait_beside(struct scenario *s, int64_t since_ns, int64_t ns, const char *frames,
			const struct bystander others[2])
{
	PASS(s, ns, { since_ns, WAITS(FUTEX, "futex", python_stack(s, frames)) },
	     { OTHER(BYSTANDER, OTHER_THREAD), .wait = others[0].wait,
	       .stack = python_stack(s, others[0].frames) },
	     { OTHER(BYSTANDER, THIRD_THREAD), .wait = others[1].wait,
	       .stack = python_stack(s, others[1].frames) });
}

static void a_python_lock_leads_to_the_thread_that_stands_out(G_GNUC_UNUSED void **state)
{
	const struct bystander heartbeat = { CUDALAT_WAIT_TIME, "beat job.py:7" };
	const struct bystander worker = { CUDALAT_WAIT_TIME, "decode job.py:4;" POOL_WORKER };
	const struct {
		const char *frames;
		struct bystander others[2];
		const char *culprit;
	} cases[] = {
		{ "main job.py:3",
		  { heartbeat, { CUDALAT_WAIT_SOCKET, "listen web.py:9" } },
		  "probably thread 101 in beat() job.py:7" },
		{ "main job.py:3", { heartbeat, worker }, "" },
		{ "main job.py:3",
		  { heartbeat, { CUDALAT_WAIT_TIME, "select /selectors.py:468;serve web.py:9" } },
		  "probably thread 101 in beat() job.py:7" },
		{ FUTURE,
		  { heartbeat, { CUDALAT_WAIT_FILE, "read job.py:5;" POOL_WORKER } },
		  "probably thread 102 in read() job.py:5" },
		{ FUTURE, { worker, worker }, "probably thread 101 in decode() job.py:4" },
		{ FUTURE, { heartbeat, worker }, "probably thread 102 in decode() job.py:4" },
		{ "acquire /logging/__init__.py:927;main job.py:3",
		  { { CUDALAT_WAIT_NONE, "count job.py:8" },
		    { CUDALAT_WAIT_TIME, "emit job.py:5;handle /logging/__init__.py:978" } },
		  "probably thread 102 in emit() job.py:5" },
		{ "wait /multiprocessing/pool.py:765;main job.py:3",
		  { heartbeat,
		    { CUDALAT_WAIT_FUTEX, "_handle_tasks /multiprocessing/pool.py:531" } },
		  "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scenario *s = steady_loop();

		wait_beside(s, 0, 40 * MS, cases[i].frames, cases[i].others);
		expect(outlier_after(s), "lock", MEASURED, cases[i].culprit);
	}
}

static void standing_out_for_a_moment_is_not_enough(G_GNUC_UNUSED void **state)
{
	const struct bystander one = { CUDALAT_WAIT_TIME, "beat job.py:7" };
	const struct bystander other = { CUDALAT_WAIT_TIME, "push job.py:9" };
	struct scenario *s = steady_loop();
	int64_t since_ns = s->now;

	wait_beside(s, since_ns, 1500 * US, "main job.py:3",
		    (struct bystander[]){ { CUDALAT_WAIT_GIL, one.frames }, other });
	wait_beside(s, since_ns, 40 * MS, "main job.py:3", (struct bystander[]){ one, other });
	expect(outlier_after(s), "lock", MEASURED, "");
}

static void a_full_pipe_is_io(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 9 * MS, { WAITS(PIPE, "write", 0), .target = "pipe:[4711]" });
	expect(outlier_after(s), "io", MEASURED, "write on a pipe");
}

static void a_wait_for_the_memory_map_is_the_kernels(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 9 * MS,
	     { .state = CUDALAT_THREAD_UNINTERRUPTIBLE, .wait_channel = "lock_mm_and_find_vma" });
	expect(outlier_after(s), "os-kernel", MEASURED, "a page fault, in lock_mm_and_find_vma");
}

static void another_threads_fork_holds_up_one_that_sleeps_through_it(G_GNUC_UNUSED void **state)
{
	for (int sleeps = 0; sleeps < 2; sleeps++) {
		struct scenario *s = steady_loop();

		SPAN(s, FORK, s->now, s->now + 30 * MS, .tid = OTHER_THREAD);
		THREAD_TIME(s, s->now, s->now + 30 * MS, .running_ns = sleeps ? 100 * US : 30 * MS,
			    .minor_faults = 26, .sleeps = sleeps);
		s->now += 30 * MS;
		if (sleeps)
			expect(outlier_after(s), "os-kernel", MEASURED, "fork() on thread 101");
		else
			assert_int_equal(outlier_after(s)->cause, CAUSE_HOST_CODE);
	}
}

static void a_dataset_is_shown_with_the_loop_that_reads_it(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	size_t count;

	PASS(s, 50 * MS,
	     { .stack = python_stack(s, "decode /PIL/a.py:1;__getitem__ data.py:8;"
					"fetch /torch/utils/data/fetch.py:5;main job.py:21") });
	expect_finding(findings_of(s, &count), ACCOUNT_STALL, "data-loader", 50 * MS,
		       "__getitem__() data.py:8, from main() job.py:21");
}

static void a_stop_comes_before_what_the_thread_was_in(G_GNUC_UNUSED void **state)
{
	for (int by_kernel = 0; by_kernel < 2; by_kernel++) {
		struct scenario *s = steady_loop();

		EVENT(s, s->now + 90 * MS, STOP, stop, s->now + 2 * MS, s->now + 88 * MS,
		      by_kernel);
		PASS(s, 90 * MS, { WAITS(SOCKET, "read", 0) });

		const struct outlier *outlier = outlier_after(s);

		assert_int_equal(outlier->cause, CAUSE_STOPPED);
		assert_int_equal(outlier->confidence, by_kernel ? MEASURED : INFERRED);
	}
}

static void a_compiler_is_known_from_deep_inside(G_GNUC_UNUSED void **state)
{
	static const char *const depths[] = {
		"a /torch/_dynamo/variables/b.py:1",
		"c /site-packages/sympy/d.py:1;e /torch/_inductor/graph.py:1",
		"f /torch/_inductor/codegen/g.py:1"
	};
	struct scenario *s = steady_loop();
	int64_t since_ns = s->now;

	for (int i = 0; i < 30; i++)
		PASS(s, 10 * MS, { since_ns, .stack = python_stack(s, depths[i % 3]) });
	expect(outlier_after(s), "jit", MEASURED, "torch.compile");

	s = steady_loop();
	PASS(s, 50 * MS, { .stack = stack_in(s, "/lib/libcudnn_graph.so.9", "main job.py:3") });
	expect(outlier_after(s), "jit", MEASURED, "cuDNN's compiling and tuning");
}

static void a_call_without_a_hook_is_not_host_code(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 50 * MS, { .stack = stack_in(s, "/lib/libnvidia-ml.so.1", "main job.py:3") });
	expect(outlier_after(s), "slow-call", MEASURED, "libnvidia-ml.so.1");
}

static void a_sleep_is_not_blamed_on_the_cpu_that_came_before_it(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	int64_t since_ns = s->now;
	size_t count;

	PASS(s, 400 * MS, { since_ns, .stack = python_stack(s, "main job.py:3") });
	PASS(s, 200 * MS, { since_ns, WAITS(TIME, "nanosleep", python_stack(s, "main job.py:4")) });
	EVENT(s, s->now, THREAD_TIME, thread_time, since_ns, s->now, .running_ns = 20 * MS,
	      .runnable_ns = 380 * MS, .tid = MAIN_THREAD, .sleeps = 1, .preemptions = 40);
	expect_finding(&findings_of(s, &count)[1], ACCOUNT_STALL, "host-code", 200 * MS,
		       "main() job.py:4");
}

static void a_thread_that_is_handed_its_work_is_not_blamed(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	int64_t start_ns = s->now;

	PASS(s, 20 * MS, { .tid = OTHER_THREAD, WAITS(FUTEX, "futex", 0) });
	s->now = start_ns;
	PASS(s, 20 * MS, { .stack = python_stack(s, "loss job.py:4") });

	struct acted acted = LAUNCH(s, .tid = OTHER_THREAD, .at = s->now);

	s->now += 100 * US;
	expect(judge(s, acted, PHASE_GAP), "host-code", MEASURED, "loss() job.py:4");
}

static void a_thread_without_python_has_its_callers_line(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 20 * MS, { .stack = stack_in(s, "/lib/libtorch_cpu.so", "") },
	     { OTHER(PYTHON_CALLER, OTHER_THREAD),
	       WAITS(FUTEX, "futex", python_stack(s, "main job.py:6")) });

	const struct outlier *outlier = outlier_after(s);

	expect(outlier, "host-code", MEASURED, "main() job.py:6");
	assert_true(outlier->python_is_callers);
}

static void a_short_gap_of_autograd_has_the_line_that_called_backward(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "backward /torch/autograd/a.py:1;main job.py:6");
	size_t count;

	EVENT(s, s->now, SAMPLE, sample, s->now - 2 * MS, s->now - 2 * MS, s->now,
	      .tid = OTHER_THREAD, .victim = OTHER_THREAD, .state = CUDALAT_THREAD_SLEEPING,
	      WAITS(FUTEX, "futex", stack), .target = "", .wait_channel = "", .name = "");
	s->now += 800 * US;
	EVENT(s, s->now, SITE, site, s->now + US, MAIN_THREAD,
	      stack_in(s, "/lib/libcublas.so", ""));
	assert_string_equal(findings_of(s, &count)->place,
			    "backward() a.py:1, from main() job.py:6");
}

static void a_verdict_gives_the_holders_place_once(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 50 * MS,
	     { WAITS(GIL, "futex", python_stack(s, "main job.py:2")), .owner = OTHER_THREAD },
	     { OTHER(GIL_HOLDER, OTHER_THREAD), .stack = python_stack(s, "parse job.py:9") });
	steps(s, 100);

	g_autofree char *verdict = verdict_sentence(analyze_one(s));

	assert_true(g_str_has_suffix(verdict, "(thread 101 in parse() job.py:9) in 1 stall."));
}

/* One step for each item. Requests come at random, and a loader's items at a steady pace. */
static enum account account_of_queue(bool at_random, bool trains, const instant others)
{
	struct scenario *s = steady_loop();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	instant all = { { WAITS(FUTEX, "futex", python_stack(s, QUEUE)) }, others[0], others[1] };

	if (trains)
		python_stack(s, "step /torch/optim/sgd.py:1");
	for (int i = 0; i < 200; i++) {
		double ms = at_random ? 2 - 20 * log(1 - g_rand_double(random))
				      : g_rand_double_range(random, 17, 20);

		pass_time(s, (int64_t)(ms * MS), all);
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_string_equal(analysis->findings->place,
			    "get() queue.py:171, from serve() job.py:20");
	assert_true(analysis->findings->cost_ns > analysis->ledger.span_ns / 4 * 3);
	return analysis->findings->kind;
}

static void a_server_waits_at_its_queue_and_training_stalls(G_GNUC_UNUSED void **state)
{
	const instant none = { 0 };
	const instant listener = { { OTHER(BYSTANDER, OTHER_THREAD),
				     .wait = CUDALAT_WAIT_SOCKET } };
	const instant producer = { listener[0], { OTHER(BYSTANDER, THIRD_THREAD) } };

	assert_int_equal(account_of_queue(true, false, none), ACCOUNT_WAITING);
	assert_int_equal(account_of_queue(false, false, listener), ACCOUNT_WAITING);
	assert_int_equal(account_of_queue(false, false, none), ACCOUNT_RECURRING);
	assert_int_equal(account_of_queue(true, false, producer), ACCOUNT_RECURRING);
	assert_int_equal(account_of_queue(true, true, listener), ACCOUNT_RECURRING);
}

static void a_marked_wait_says_nothing_of_the_time_around_it(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t queue = python_stack(s, QUEUE);
	size_t accusing;

	for (int i = 0; i < 100; i++) {
		MARK(s, IDLE_BEGIN);
		PASS(s, 10 * MS, { WAITS(FUTEX, "futex", queue) });
		MARK(s, IDLE_END);
		s->now += 400 * US;
		step(s);
	}

	const struct finding *findings = findings_of(s, &accusing);

	assert_int_equal(accusing, 1);
	assert_string_equal(cause_name(findings->cause), "host-code");
	assert_near(findings->cost_ns, 40 * MS, 4 * MS);
}

static void waking_from_a_sleep_is_no_work_of_the_kernel(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();

	PASS(s, 1500 * US,
	     { .state = CUDALAT_THREAD_RUNNING,
	       .flags = CUDALAT_SAMPLE_IN_KERNEL,
	       .system_call = "clock_nanosleep" });
	assert_string_equal(cause_name(outlier_after(s)->cause), "host-code");
}

static void a_producer_at_work_is_no_want_of_requests(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t queue = python_stack(s, QUEUE), decode = python_stack(s, "decode job.py:4");

	for (int64_t i = 0; i < 30; i++) {
		PASS(s, (2 + i * i % 29 * 3) * MS, { WAITS(FUTEX, "futex", queue) },
		     { OTHER(BYSTANDER, OTHER_THREAD), .stack = decode });
		steps(s, 20);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->ledger.ns[ACCOUNT_WAITING], 0);
	assert_string_equal(analysis->findings->culprit,
			    "probably thread 101 in decode() job.py:4");
}

static bool is_idle_in_varied_pauses(struct scenario *s, const instant seen)
{
	for (int64_t i = 0; i < 30; i++) {
		pass_time(s, (2 + i * 7 % 30 * (i * 7 % 30) / 8) * MS, seen);
		steps(s, 20);
	}
	return analyze_one(s)->ledger.ns[ACCOUNT_WAITING];
}

static void nor_are_two_producers(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	const instant seen = {
		{ WAITS(FUTEX, "futex", python_stack(s, QUEUE)) },
		{ OTHER(BYSTANDER, OTHER_THREAD), .stack = python_stack(s, "decode job.py:4") },
		{ OTHER(BYSTANDER, THIRD_THREAD), .stack = python_stack(s, "resize job.py:8") },
	};

	assert_false(is_idle_in_varied_pauses(s, seen));
}

static void nor_is_a_lock_under_an_event_loop(G_GNUC_UNUSED void **state)
{
	static const char *const stacks[] = {
		"__enter__ /multiprocessing/synchronize.py:95;get /multiprocessing/queues.py:102;"
		"main job.py:2",
		"main job.py:2;run /asyncio/runners.py:118",
	};

	for (int is_lock = 0; is_lock < 2; is_lock++) {
		struct scenario *s = steady_loop();
		const instant seen = { { WAITS(FUTEX, "futex",
					       python_stack(s, stacks[is_lock])) } };

		assert_int_equal(is_idle_in_varied_pauses(s, seen), !is_lock);
	}
}

static void nor_is_a_child_process(G_GNUC_UNUSED void **state)
{
	const struct {
		enum cudalat_wait wait;
		const char *frames;
		bool may_be_idle;
	} cases[] = {
		{ CUDALAT_WAIT_TIME, "main job.py:2", true },
		{ CUDALAT_WAIT_CHILD, "main job.py:2", false },
		{ CUDALAT_WAIT_TIME, "_wait /subprocess.py:2040;main job.py:2", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scenario *s = steady_loop();
		const instant seen = { { .wait = cases[i].wait,
					 .stack = python_stack(s, cases[i].frames) } };

		assert_int_equal(is_idle_in_varied_pauses(s, seen), cases[i].may_be_idle);
	}
}

static void a_socket_is_waited_at_unless_the_job_calls_out(G_GNUC_UNUSED void **state)
{
	for (int calls_out = 0; calls_out < 2; calls_out++) {
		struct scenario *s = steady_loop();
		const char *frames = calls_out ? "begin /lib/python3/http/client.py:1;main job.py:2"
					       : "main job.py:2";

		PASS(s, 70 * MS, { WAITS(SOCKET, "recvfrom", python_stack(s, frames)) });
		steps(s, 100);

		const struct analysis *analysis = analyze_one(s);

		assert_near(analysis->ledger.ns[calls_out ? ACCOUNT_STALL : ACCOUNT_WAITING],
			    70 * MS, MS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(host_code_has_its_line),
		cmocka_unit_test(without_samples_their_causes_cannot_be_seen),
		cmocka_unit_test(a_sample_does_not_speak_for_the_next_gap),
		cmocka_unit_test(gil_stalls_are_one_finding_at_the_holder),
		cmocka_unit_test(a_mutex_leads_to_its_owner),
		cmocka_unit_test(a_python_lock_leads_to_the_thread_that_stands_out),
		cmocka_unit_test(standing_out_for_a_moment_is_not_enough),
		cmocka_unit_test(a_full_pipe_is_io),
		cmocka_unit_test(a_wait_for_the_memory_map_is_the_kernels),
		cmocka_unit_test(another_threads_fork_holds_up_one_that_sleeps_through_it),
		cmocka_unit_test(a_dataset_is_shown_with_the_loop_that_reads_it),
		cmocka_unit_test(a_stop_comes_before_what_the_thread_was_in),
		cmocka_unit_test(a_compiler_is_known_from_deep_inside),
		cmocka_unit_test(a_call_without_a_hook_is_not_host_code),
		cmocka_unit_test(a_sleep_is_not_blamed_on_the_cpu_that_came_before_it),
		cmocka_unit_test(a_thread_that_is_handed_its_work_is_not_blamed),
		cmocka_unit_test(a_thread_without_python_has_its_callers_line),
		cmocka_unit_test(a_short_gap_of_autograd_has_the_line_that_called_backward),
		cmocka_unit_test(a_verdict_gives_the_holders_place_once),
		cmocka_unit_test(a_server_waits_at_its_queue_and_training_stalls),
		cmocka_unit_test(a_marked_wait_says_nothing_of_the_time_around_it),
		cmocka_unit_test(waking_from_a_sleep_is_no_work_of_the_kernel),
		cmocka_unit_test(a_producer_at_work_is_no_want_of_requests),
		cmocka_unit_test(nor_are_two_producers),
		cmocka_unit_test(nor_is_a_lock_under_an_event_loop),
		cmocka_unit_test(nor_is_a_child_process),
		cmocka_unit_test(a_socket_is_waited_at_unless_the_job_calls_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
