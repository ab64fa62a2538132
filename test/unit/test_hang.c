/* What is said of a job that has gone silent. */
#include "live/event.h"
#include "render/events.h"
#include "render/verdict.h"
#include "samples.h"

#define QUEUE "get /lib/python3/queue.py:171;main job.py:20"

static struct scenario *looping(int rank)
{
	struct scenario *s = scenario_new();

	s->process.rank = rank;
	s->cut = true;
	steps(s, 100);
	return s;
}

static struct scenario *killed(struct scenario *s)
{
	EVENT(s, s->now, PROGRESS, progress, s->now, s->now, .awaited = 0);
	return s;
}

static void expect_verdict(const struct analysis *analysis, const char *pattern)
{
	g_autofree char *verdict = verdict_sentence(analysis);

	if (!g_pattern_match_simple(pattern, verdict))
		fail_msg("%s", verdict);
}

/* What a live view says of the process with this index. */
static void expect_line(const struct analysis *analysis, size_t index, const char *pattern)
{
	const struct finding *finding = analysis->findings;
	g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);

	while (!finding->is_silence || finding->process->index != index)
		finding++;

	struct live_event *event = event_new(EVENT_HANG, finding->process, index, texts, 0);
	g_autofree char *line = NULL;

	event_set_hang(event, analysis, finding, finding->worst_ns);
	line = event_line(NULL, event);
	event_unref(event);
	if (!g_pattern_match_simple(pattern, line))
		fail_msg("%s", line);
}

static void it_says_where_the_thread_is(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 5 * SECOND, { WAITS(FUTEX, "futex", python_stack(s, QUEUE)) });

	const struct analysis *analysis = analyze_one(killed(s));

	expect_verdict(analysis,
		       "*silent for at least 5.00 s; thread 100 waits for a lock, "
		       "condition or queue at get() queue.py:171, from main() job.py:20.");
	assert_int_equal(analysis->findings->cause, CAUSE_LOCK);
	assert_string_equal(analysis->findings->place, analysis->silence.threads->place);
}

static void a_deadlock_is_named(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 2 * SECOND,
	     { WAITS(MUTEX, "futex", python_stack(s, "main job.py:2")), .owner = OTHER_THREAD },
	     { OTHER(LOCK_OWNER, OTHER_THREAD), .owner = MAIN_THREAD,
	       WAITS(MUTEX, "futex", python_stack(s, "save job.py:9")) });
	expect_verdict(analyze_one(killed(s)),
		       "*in a deadlock with thread 101 in save() job.py:9.");
}

static void so_is_one_of_a_single_thread(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 2 * SECOND,
	     { WAITS(MUTEX, "futex", python_stack(s, "main job.py:2")), .owner = MAIN_THREAD });

	const struct analysis *analysis = analyze_one(killed(s));

	expect_verdict(analysis,
		       "*waits for a mutex that it has locked itself at main() job.py:2.");
	assert_true(analysis->silence.threads->is_deadlock);
}

static void a_thread_that_has_ended_is_not_blamed(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);
	int64_t since_ns = s->now;

	PASS(s, 4 * SECOND,
	     { .tid = OTHER_THREAD, WAITS(TIME, "nanosleep", python_stack(s, "tidy job.py:9")) });
	PASS(s, 5 * SECOND, { since_ns, WAITS(FUTEX, "futex", python_stack(s, QUEUE)) });

	const struct analysis *analysis = analyze_one(killed(s));

	expect_verdict(analysis, "*; thread 100 waits for a lock*");
	assert_int_equal(analysis->silence.thread_count, 1);
}

static void a_system_call_without_a_name_is_no_page_fault(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 2 * SECOND,
	     { .stack = python_stack(s, "main job.py:2"), .flags = CUDALAT_SAMPLE_IN_KERNEL });
	expect_verdict(analyze_one(killed(s)), "*is in the kernel, in a system call at main()*");
}

static void a_death_in_a_collection_is_one(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 1500 * MS,
	     { .stack = python_stack(s, "main job.py:2"), .flags = CUDALAT_SAMPLE_COLLECTING });

	const struct analysis *analysis = analyze_one(killed(s));

	expect_verdict(analysis, "*collects garbage at main() job.py:2.");
	assert_int_equal(analysis->findings->cause, CAUSE_PYTHON_GC);
}

static void computing_before_any_loop_is_no_hang(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();
	uint32_t stack = python_stack(s, "main job.py:2");

	s->cut = true;
	step(s);

	int64_t since_ns = s->now;

	PASS(s, 1900 * MS, { since_ns, .stack = stack });
	PASS(s, 100 * MS, { since_ns, .stack = stack, .flags = CUDALAT_SAMPLE_COLLECTING });

	const struct analysis *analysis = analyze_one(killed(s));

	expect_verdict(analysis, "No loop has begun, and the job has launched nothing for at least "
				 "2.00 s; thread 100 runs at main() job.py:2.");
	assert_near(analysis->ledger.ns[ACCOUNT_WARM_UP], 2 * SECOND, 10 * MS);
}

static void a_server_that_is_killed_while_idle_does_not_hang(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 60 * SECOND, { WAITS(SOCKET, "accept", python_stack(s, "main job.py:2")) });

	const struct analysis *analysis = analyze_one(killed(s));

	assert_null(analysis->silence.process);
	assert_near(analysis->ledger.ns[ACCOUNT_WAITING], 60 * SECOND, 10 * MS);
}

static void a_server_that_is_stuck_elsewhere_does(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(-1);

	PASS(s, 10 * SECOND, { WAITS(SOCKET, "accept", python_stack(s, "main job.py:2")) });
	steps(s, 100);
	PASS(s, 2 * SECOND,
	     { WAITS(FILE, "fsync", python_stack(s, "main job.py:7")), .target = "/data/log" });
	expect_verdict(analyze_one(killed(s)), "*waits in fsync on /data/log at main() job.py:7.");
}

static void so_does_one_that_is_stuck_at_a_lock_while_it_listens(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *library, *frames;
		bool hangs;
	} cases[] = {
		{ "/bin/python3", QUEUE, false },
		{ "/lib-dynload/_queue.cpython-312.so", "main job.py:2", false },
		{ "/bin/python3", "main job.py:2", true },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct scenario *s = looping(-1);

		PASS(s, 2 * SECOND,
		     { WAITS(FUTEX, "futex", stack_in(s, cases[i].library, cases[i].frames)) },
		     { OTHER(BYSTANDER, OTHER_THREAD), .wait = CUDALAT_WAIT_SOCKET });
		assert_int_equal(analyze_one(killed(s))->silence.is_hang, cases[i].hangs);
	}
}

static void the_rank_that_did_not_reach_the_collective(G_GNUC_UNUSED void **state)
{
	static const char *const hosts[] = { "a", "b", "c" };

	for (int variant = 0; variant < 4; variant++) {
		bool numbered = variant & 1, on_three_hosts = variant & 2;
		struct scenario *ranks[3];

		for (int rank = 0; rank < 3; rank++) {
			struct scenario *s = ranks[rank] = looping(rank);

			s->process.host = s->process.boot_id = hosts[on_three_hosts ? rank : 0];
			if (numbered)
				EVENT(s, s->now, COLLECTIVE, collective, s->now, .communicator = 7,
				      .sequence = rank == 1 ? 40 : 41, .ranks = 3, .name = "");
			if (rank != 1) {
				struct acted acted =
					LAUNCH(s, .kernel = ALL_REDUCE, .no_record = true);

				EVENT(s, s->now + 3 * SECOND, UNFINISHED, unfinished,
				      s->now + 3 * SECOND, acted.enter, acted.correlation,
				      MAIN_THREAD, STREAM_A, ALL_REDUCE, CUDALAT_CLASS_LAUNCH,
				      .returned = true);
			}
			PASS(s, (rank == 1 ? 3 : 4) * SECOND,
			     { WAITS(FUTEX, "futex", python_stack(s, QUEUE)) });
			killed(s);
		}

		const struct analysis *analysis = analyze_all(ranks, 3, NULL);

		expect_verdict(analysis,
			       "*: rank 1 did not reach the collective (nccl*) in which 2 "
			       "other ranks wait; rank 1 was silent for at least 3.00 s;*");
		assert_int_equal(analysis->missed_collective.confidence,
				 numbered ? CONFIDENCE_MEASURED : CONFIDENCE_INFERRED);
		expect_line(analysis, 0, "*rank 0  silent for 4.00 s; it waits in a collective;*");
		expect_line(analysis, 1,
			    numbered ? "*3.00 s; it did not reach the collective*queue.py:171*"
				     : "*3.00 s; thread 100 waits*queue.py:171*");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_says_where_the_thread_is),
		cmocka_unit_test(a_deadlock_is_named),
		cmocka_unit_test(so_is_one_of_a_single_thread),
		cmocka_unit_test(a_thread_that_has_ended_is_not_blamed),
		cmocka_unit_test(a_system_call_without_a_name_is_no_page_fault),
		cmocka_unit_test(a_death_in_a_collection_is_one),
		cmocka_unit_test(computing_before_any_loop_is_no_hang),
		cmocka_unit_test(a_server_that_is_killed_while_idle_does_not_hang),
		cmocka_unit_test(a_server_that_is_stuck_elsewhere_does),
		cmocka_unit_test(so_does_one_that_is_stuck_at_a_lock_while_it_listens),
		cmocka_unit_test(the_rank_that_did_not_reach_the_collective),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
