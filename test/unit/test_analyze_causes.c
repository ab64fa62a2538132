/* Each cause is named on its evidence, and not on what only looks like it. */
#include <string.h>

#include "scenario.h"

#define MEASURED CONFIDENCE_MEASURED
#define INFERRED CONFIDENCE_INFERRED

/* Goes on for long enough that the late evidence has to catch up with a streaming analysis. */
static const struct outlier *judge(struct scenario *s, struct acted acted, enum phase phase)
{
	SYNC(s, CONTEXT);
	for (int i = 0; i < 500; i++) {
		LAUNCH(s, .run = 10 * MS);
		SYNC(s, STREAM);
	}

	const struct outlier *outlier = outlier_of(analyze_one(s), acted, phase);

	assert_non_null(outlier);
	return outlier;
}

static void expect(const struct outlier *outlier, const char *cause, enum confidence confidence,
		   const char *culprit)
{
	assert_string_equal(cause_name(outlier->cause), cause);
	assert_int_equal(outlier->confidence, confidence);
	assert_string_equal(outlier->culprit ? outlier->culprit : "", culprit);
	assert_true(*outlier->evidence && *outlier->advice);
}

static void expect_unexplained(const struct outlier *outlier)
{
	expect(outlier, "unexplained", INFERRED, "");
}

static struct suspect suspect_of(const struct outlier *outlier, enum cause cause)
{
	struct suspect suspects[CAUSE_COUNT];
	size_t count = outlier_suspects(outlier, suspects), i = 0;

	while (i < count && suspects[i].cause != cause)
		i++;
	assert_true(i < count && *suspects[i].evidence);
	return suspects[i];
}

static enum answer answer_for(const struct outlier *outlier, enum cause cause)
{
	return suspect_of(outlier, cause).answer;
}

static const struct outlier *behind_a_kernel(uint64_t blocks, int64_t later_ns)
{
	struct scenario *s = scenario_warm();
	struct acted big =
		LAUNCH(s, .kernel = 2, .stream = STREAM_B, .size = blocks, .run = 5 * MS);

	return judge(s, LAUNCH(s, .after = big.end + later_ns), PHASE_DELAY);
}

static void gpu_busy(G_GNUC_UNUSED void **state)
{
	expect(behind_a_kernel(GPU_CAPACITY, 0), "gpu-busy", MEASURED, "k2 on stream 12");
	expect(behind_a_kernel(GPU_CAPACITY * 4, -MS), "gpu-busy", MEASURED, "k2 on stream 12");
	expect(behind_a_kernel(132, 0), "gpu-busy", INFERRED, "k2 on stream 12");
	expect_unexplained(behind_a_kernel(8, 0));
	expect_unexplained(behind_a_kernel(GPU_CAPACITY, 3 * MS));
}

static const struct outlier *behind_a_copy(uint8_t kind)
{
	struct scenario *s = scenario_warm();
	struct acted big =
		START(s, COPY, .stream = STREAM_B, .kind = kind, .size = 256 << 20, .run = 5 * MS);

	return judge(s, START(s, COPY, .kind = CUDALAT_OPERATION_COPY_HTOD, .after = big.end),
		     PHASE_DELAY);
}

static void copy_engine_busy(G_GNUC_UNUSED void **state)
{
	expect(behind_a_copy(CUDALAT_OPERATION_COPY_HTOD), "copy-engine-busy", MEASURED,
	       "memcpy HtoD of 256 MiB on stream 12");
	expect_unexplained(behind_a_copy(CUDALAT_OPERATION_COPY_DTOH));
}

static const struct outlier *on_channel(uint16_t channel)
{
	struct scenario *s = scenario_warm();
	struct acted running = LAUNCH(s, .stream = STREAM_B, .channel = 9, .run = 5 * MS);

	LAUNCH(s, .stream = STREAM_B, .channel = 9, .run = 5 * MS);
	return judge(s, LAUNCH(s, .channel = channel, .after = running.end + 2 * US), PHASE_DELAY);
}

static void shared_channel(G_GNUC_UNUSED void **state)
{
	expect(on_channel(9), "shared-channel", MEASURED, "stream 12");
	expect_unexplained(on_channel(8));
	assert_int_equal(answer_for(on_channel(CUDALAT_NO_CHANNEL), CAUSE_SHARED_CHANNEL),
			 ANSWER_CANNOT_SEE);
}

static void other_process_that_is_traced(G_GNUC_UNUSED void **state)
{
	for (int same_host = 0; same_host < 2; same_host++) {
		struct scenario *both[] = { scenario_warm(), scenario_warm() };
		struct acted late = LAUNCH(both[0], .delay = 2 * MS);

		both[1]->process.process_id = 7;
		both[1]->process.boot_id = same_host ? "boot" : "another";
		LAUNCH(both[1], .run = 2 * MS);

		const struct outlier *outlier =
			outlier_of(analyze_all(both, 2, NULL), late, PHASE_DELAY);

		if (same_host)
			expect(outlier, "other-process", MEASURED, "pid 7 (app)");
		else
			expect_unexplained(outlier);
	}
}

static void other_process_that_is_not(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted late = LAUNCH(s, .delay = 2 * MS);

	EVENT(s, s->now + SECOND, NEIGHBOUR, neighbour, s->now + SECOND, 55, 0, "miner", "abc");
	expect(judge(s, late, PHASE_DELAY), "other-process", INFERRED,
	       "pid 55 (miner) in container abc");

	s = scenario_warm();
	late = LAUNCH(s, .delay = 2 * MS);
	SPAN(s, SWITCHED_OUT, late.exit, late.start);
	expect(judge(s, late, PHASE_DELAY), "other-process", MEASURED, "another process");

	/* A delay of every launch is never taken as the usual. */
	s = scenario_new();
	s->blind[CUDALAT_SENSE_NEIGHBOURS] = true;
	for (int i = 0; i < 100; i++) {
		late = LAUNCH(s, .delay = 1900 * US);
		SYNC(s, STREAM);
	}
	expect(judge(s, late, PHASE_DELAY), "other-process", INFERRED, "another process");
}

static void lazy_loading(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted other = LAUNCH(s, .stream = STREAM_B, .run = 20 * MS);
	struct acted first = LAUNCH(s, .kernel = 7, .call = 39 * US, .after = other.end);

	SPAN(s, FUNCTION_LOAD, first.enter + US, first.enter + 28 * US,
	     .correlation = first.correlation);

	const struct outlier *outlier = judge(s, first, PHASE_DELAY);

	expect(outlier, "lazy-loading", MEASURED, "tail");
	assert_string_equal(outlier->name, "tail(float*, int)");
	assert_non_null(strstr(outlier->evidence, "waited for k1 on stream 12"));

	s = scenario_warm();
	first = LAUNCH(s, .kernel = 4, .call = 3 * MS);
	SPAN(s, MODULE_LOAD, first.enter, first.exit - 20 * US, .tid = MAIN_THREAD);
	expect(judge(s, first, PHASE_CALL), "lazy-loading", MEASURED, "k4");

	s = scenario_warm();
	expect_unexplained(judge(s, LAUNCH(s, .kernel = 4, .delay = 3 * MS), PHASE_DELAY));
}

static const struct outlier *behind_a_queue(int depth, uint32_t kernel, bool recorded)
{
	struct scenario *s = scenario_warm();
	struct acted head = LAUNCH(s, .kernel = 2, .run = 50 * MS);

	for (int i = 0; i < depth; i++)
		LAUNCH(s, .kernel = kernel);

	struct acted held = LAUNCH(s, .kernel = kernel, .call = head.end + 20 * US - s->now);

	if (recorded)
		SPAN(s, QUEUE_FULL, held.enter, held.exit, .tid = MAIN_THREAD);
	return judge(s, held, PHASE_CALL);
}

static void queue_full(G_GNUC_UNUSED void **state)
{
	expect(behind_a_queue(1020, 1, true), "queue-full", MEASURED, "k2 on stream 11");
	expect(behind_a_queue(1020, 1, false), "queue-full", INFERRED, "k2 on stream 11");
	expect_unexplained(behind_a_queue(100, 1, false));

	/* Another thread's wait for room, during which this call happened to be slow. */
	struct scenario *s = scenario_warm();
	struct acted slow = LAUNCH(s, .call = MS);

	SPAN(s, QUEUE_FULL, slow.enter - MS, slow.exit + MS, .tid = 0);
	expect_unexplained(judge(s, slow, PHASE_CALL));
}

static void large_params(G_GNUC_UNUSED void **state)
{
	expect(behind_a_queue(100, FAT_KERNEL, true), "large-params", MEASURED, "fat");
	for (int64_t ns = 200 * US; ns < 10 * MS; ns *= 20) {
		struct scenario *s = scenario_warm();

		LAUNCH(s, .kernel = FAT_KERNEL);

		const struct outlier *outlier =
			judge(s, LAUNCH(s, .kernel = FAT_KERNEL, .call = ns), PHASE_CALL);

		assert_int_equal(outlier->cause, ns < MS ? CAUSE_LARGE_PARAMS : CAUSE_UNEXPLAINED);
	}
}

static void driver_lock(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted pin =
		CALL(s, PIN, .tid = OTHER_THREAD, .at = s->now - 50 * US, .call = 47 * MS);
	struct acted held = LAUNCH(s, .call = pin.exit + 10 * US - s->now);

	EVENT(s, 0, PYTHON_FRAME, python_frame, 5, 0, 88, "load", "data.py");
	EVENT(s, pin.exit, SITE, site, pin.enter, OTHER_THREAD, 5);

	const struct outlier *outlier = judge(s, held, PHASE_CALL);

	expect(outlier, "driver-lock", MEASURED, "cuMemHostAlloc on thread 101");
	assert_int_equal(outlier->id, 1);
	assert_int_equal(outlier->culprit_stack->python[0].line, 88);
	assert_false(outlier->culprit_stack_of_first_launch);

	/* A synchronize holds no lock. */
	s = scenario_warm();
	SYNC(s, STREAM, .tid = OTHER_THREAD, .stream = STREAM_C, .at = s->now - 50 * US,
	     .delay = 5 * MS);
	expect_unexplained(judge(s, LAUNCH(s, .call = 4950 * US), PHASE_CALL));
}

static void a_free_on_another_thread_waits_and_holds_the_lock(G_GNUC_UNUSED void **state)
{
	for (int whose = 0; whose < 2; whose++) {
		struct scenario *s = scenario_warm();
		struct acted work = LAUNCH(s, .kernel = 2, .stream = STREAM_B, .run = 20 * MS);
		struct acted release =
			CALL(s, FREE, .tid = OTHER_THREAD, .call = work.end + 90 * US - s->now);

		s->now += MS;

		struct acted held = LAUNCH(s, .call = release.exit + 5 * US - s->now);

		if (whose)
			expect(judge(s, held, PHASE_CALL), "driver-lock", MEASURED,
			       "cuMemFree on thread 101");
		else
			expect(judge(s, release, PHASE_CALL), "implicit-sync", MEASURED,
			       "k2 on stream 12");
	}
}

static void implicit_sync_in_a_first_launch(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	LAUNCH(s, .kernel = 2, .stream = STREAM_B, .run = 20 * MS);

	struct acted held = LAUNCH(s, .kernel = 4, .call = 21 * MS);

	SPAN(s, FUNCTION_LOAD, held.enter, held.enter + 27 * US, .tid = MAIN_THREAD);
	expect(judge(s, held, PHASE_CALL), "implicit-sync", MEASURED, "k2 on stream 12");

	/* Here it is the load that waited. */
	s = scenario_warm();
	LAUNCH(s, .kernel = 2, .stream = STREAM_B, .run = 20 * MS);
	held = LAUNCH(s, .kernel = 4, .call = 21 * MS);
	SPAN(s, FUNCTION_LOAD, held.exit - 300 * US, held.exit - 100 * US);
	expect(judge(s, held, PHASE_CALL), "lazy-loading", MEASURED, "k4");
}

static void a_free_loses_time_only_behind_another_stream(G_GNUC_UNUSED void **state)
{
	for (uint32_t stream = STREAM_A; stream <= STREAM_B; stream++) {
		struct scenario *s = scenario_warm();

		LAUNCH(s, .kernel = 2, .stream = stream, .run = 20 * MS);
		LAUNCH(s);

		const struct outlier *outlier =
			judge(s, CALL(s, FREE, .call = 20100 * US), PHASE_CALL);

		assert_int_equal(outlier->cause, CAUSE_IMPLICIT_SYNC);
		assert_near(outlier->lost_ns, stream == STREAM_B ? 20 * MS : 0, 100 * US);
	}
}

static void repeats_are_one_group_whichever_thread_pins(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted held;

	for (int i = 0; i < 3; i++) {
		CALL(s, PIN, .tid = OTHER_THREAD + i, .at = s->now - 5 * US, .call = 9 * MS);
		held = LAUNCH(s, .call = 9 * MS);
		scenario_loop(s, 20);
	}
	assert_int_equal(judge(s, held, PHASE_CALL)->group->count, 3);
}

static const struct outlier *copy_from(uint8_t memory)
{
	struct scenario *s = scenario_warm();
	struct acted before = LAUNCH(s, .run = 5 * MS);

	return judge(s,
		     START(s, COPY, .kind = CUDALAT_OPERATION_COPY_DTOH, .memory = memory,
			   .size = 1 << 20, .start = before.end + US, .run = MS, .call = 6100 * US),
		     PHASE_CALL);
}

static void pageable_copy(G_GNUC_UNUSED void **state)
{
	expect(copy_from(CUDALAT_MEMORY_PAGEABLE), "pageable-copy", MEASURED,
	       "memcpy DtoH of 1 MiB of pageable memory");
	expect_unexplained(copy_from(CUDALAT_MEMORY_PINNED));
}

/* A stall of 4 ms in a call, a gap or a wake, with the thread's counters read around it. */
static struct acted stall(struct scenario *s, enum phase phase, struct cudalat_thread_time time)
{
	struct acted acted;

	if (phase == PHASE_WAKE)
		LAUNCH(s);
	time.start_ns = s->now - 50 * US;
	if (phase == PHASE_GAP)
		s->now += 4 * MS;
	acted = phase == PHASE_WAKE ? SYNC(s, STREAM, .delay = 4 * MS)
				    : LAUNCH(s, .call = phase == PHASE_CALL ? 4 * MS : 0);
	time.end_ns = phase == PHASE_GAP ? acted.enter : acted.exit;
	time.tid = MAIN_THREAD;
	scenario_add(s, s->now,
		     &(struct cudalat_event){ CUDALAT_EVENT_THREAD_TIME, .thread_time = time });
	return acted;
}

static const struct cudalat_thread_time runnable = {
	.running_ns = 100 * US, .runnable_ns = 3900 * US, .preemptions = 1, .cpu = 3, .numa_node = 1
};
static const struct cudalat_thread_time running = { .running_ns = 4 * MS };
static const struct cudalat_thread_time asleep = { .running_ns = 60 * US, .sleeps = 1 };
static const enum phase host_phases[] = { PHASE_CALL, PHASE_GAP, PHASE_WAKE };

static void cpu_preempted(G_GNUC_UNUSED void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(host_phases); i++) {
		struct scenario *s = scenario_warm();

		expect(judge(s, stall(s, host_phases[i], runnable), host_phases[i]),
		       "cpu-preempted", MEASURED,
		       "CPU 3, affinity 0-3, NUMA node 1 (the GPU is on node 0)");
	}

	struct scenario *s = scenario_warm();

	s->blind[CUDALAT_SENSE_THREAD_TIMES] = true;
	assert_int_equal(
		answer_for(judge(s, LAUNCH(s, .call = 4 * MS), PHASE_CALL), CAUSE_CPU_PREEMPTED),
		ANSWER_CANNOT_SEE);
}

static void cpu_throttled(G_GNUC_UNUSED void **state)
{
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(host_phases); i++) {
		struct scenario *s = scenario_warm();
		struct acted acted = stall(s, host_phases[i / 2], i % 2 ? asleep : runnable);

		EVENT(s, s->now + SECOND, THROTTLE, throttle, s->now - 50 * MS, s->now + 50 * MS,
		      30 * MS, 1, 50000, 100000, "/pod");

		const struct outlier *outlier = judge(s, acted, host_phases[i / 2]);

		if (i % 2)
			assert_int_equal(answer_for(outlier, CAUSE_CPU_THROTTLED), ANSWER_NO);
		else
			assert_true(outlier->cause == CAUSE_CPU_THROTTLED &&
				    outlier->confidence == MEASURED &&
				    g_str_has_prefix(outlier->culprit, "cgroup /pod, quota 50"));
	}
}

static void page_faults(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct cudalat_thread_time time = { .running_ns = 4 * MS,
					    .system_ns = 4 * MS,
					    .minor_faults = 4000 };

	expect(judge(s, stall(s, PHASE_GAP, time), PHASE_GAP), "page-faults", MEASURED, "");

	/* Faults that were counted around a short stall may all have come before it. */
	s = scenario_warm();
	s->now += 150 * US;
	THREAD_TIME(s, s->now - 2 * MS, s->now, .running_ns = 2 * MS, .system_ns = MS,
		    .minor_faults = 400);
	assert_int_equal(judge(s, LAUNCH(s), PHASE_GAP)->cause, CAUSE_HOST_CODE);

	/* The driver's own system calls are not faults. */
	s = scenario_warm();
	time.minor_faults = 1;
	expect_unexplained(judge(s, stall(s, PHASE_CALL, time), PHASE_CALL));
}

static void python_gc(G_GNUC_UNUSED void **state)
{
	for (int64_t ns = 300 * US; ns < 4 * MS; ns *= 10) {
		struct scenario *s = scenario_warm();
		struct acted acted = stall(s, PHASE_GAP, running);

		SPAN(s, PYTHON_GC, acted.enter - ns, acted.enter, .tid = OTHER_THREAD, .detail = 2);
		if (ns > MS)
			expect(judge(s, acted, PHASE_GAP), "python-gc", MEASURED, "generation 2");
		else
			assert_int_equal(judge(s, acted, PHASE_GAP)->cause, CAUSE_HOST_CODE);
	}
}

static const struct outlier *before_a_new_kernel(int64_t children_ns)
{
	struct scenario *s = scenario_warm();

	THREAD_TIME(s, s->now, s->now + 300 * MS, .running_ns = 10 * MS, .sleeps = 3,
		    .children_ns = children_ns);
	s->now += 300 * MS;
	CALL(s, MODULE_LOAD, .call = 80 * US);
	return judge(s, LAUNCH(s, .kernel = 5), PHASE_GAP);
}

static void jit(G_GNUC_UNUSED void **state)
{
	expect(before_a_new_kernel(250 * MS), "jit", MEASURED, "k5");
	assert_int_equal(before_a_new_kernel(0)->cause, CAUSE_HOST_CODE);

	for (int kind = 0; kind < 3; kind++) {
		struct scenario *s = scenario_warm();
		struct acted load = CALL(s, MODULE_LOAD, .call = 80 * MS);

		LAUNCH(s, .kernel = 5);
		THREAD_TIME(s, load.enter, load.exit, .running_ns = 80 * MS,
			    .system_ns = kind == 2 ? 70 * MS : 0);
		if (!kind)
			SPAN(s, COMPILE, load.enter, load.exit - MS, .tid = MAIN_THREAD);
		expect(judge(s, load, PHASE_CALL), kind == 2 ? "lazy-loading" : "jit",
		       kind == 1 ? INFERRED : MEASURED, "k5");
	}
}

static void cold_start(G_GNUC_UNUSED void **state)
{
	for (int64_t ns = 120 * US; ns < 20 * MS; ns *= 100) {
		struct scenario *s = scenario_warm();

		s->now += SECOND;
		assert_int_equal(judge(s, LAUNCH(s, .call = ns), PHASE_CALL)->cause,
				 ns < MS ? CAUSE_COLD_START : CAUSE_UNEXPLAINED);
	}
}

static void blocking_sync(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	EVENT(s, 0, CONTEXT, context, 1, 0, CUDALAT_SCHEDULING_BLOCKING);
	expect(judge(s, stall(s, PHASE_WAKE, asleep), PHASE_WAKE), "blocking-sync", MEASURED,
	       "cudaDeviceScheduleBlockingSync");

	s = scenario_warm();
	expect_unexplained(judge(s, stall(s, PHASE_WAKE, running), PHASE_WAKE));
}

static void host_code(G_GNUC_UNUSED void **state)
{
	for (int sleeps = 0; sleeps < 2; sleeps++) {
		struct scenario *s = scenario_warm();
		struct acted acted = stall(s, PHASE_GAP, sleeps ? asleep : running);

		EVENT(s, 0, MODULE, module, 1, "ab", "/bin/app");
		EVENT(s, 0, FRAME, frame, 3, 0, 1, 0x1234);
		EVENT(s, s->now, SITE, site, acted.enter, MAIN_THREAD, 3);

		const struct outlier *outlier = judge(s, acted, PHASE_GAP);

		expect(outlier, "host-code", MEASURED,
		       "the code between cuCtxSynchronize and cuLaunchKernel");
		assert_int_equal(outlier->stack->native[0].address, 0x1234);
	}
}

static void tracer(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted acted = stall(s, PHASE_CALL, running);

	SPAN(s, CUPTI, acted.enter, acted.exit, .tid = MAIN_THREAD);

	const struct outlier *outlier = judge(s, acted, PHASE_CALL);

	expect(outlier, "tracer", MEASURED, "CUPTI");
	assert_true(outlier->within_tracing_cost);

	s = scenario_warm();
	acted = stall(s, PHASE_GAP, runnable);
	SPAN(s, TRACER, acted.enter - 4 * MS, acted.enter, .tid = OTHER_THREAD, .detail = 3 + 1);
	expect(judge(s, acted, PHASE_GAP), "tracer", MEASURED, "cudalat's thread");

	for (uint32_t nvml = 0; nvml < 2; nvml++) {
		s = scenario_warm();
		acted = LAUNCH(s, .call = 4 * MS);
		SPAN(s, TRACER_FLUSH, acted.enter, acted.exit, .tid = OTHER_THREAD,
		     .detail = nvml ? CUDALAT_ERRAND_NVML : CUDALAT_ERRAND_CUPTI);
		expect(judge(s, acted, PHASE_CALL), "tracer", INFERRED,
		       nvml ? "cudalat's NVML query" : "CUPTI's flush");
	}

	/* Its work on another CPU holds up nothing; and it may itself be preempted. */
	for (int own = 0; own < 2; own++) {
		s = scenario_warm();
		acted = stall(s, PHASE_GAP, runnable);
		SPAN(s, TRACER, acted.enter - 4 * MS, acted.enter,
		     .tid = own ? MAIN_THREAD : OTHER_THREAD, .detail = !own);
		assert_int_equal(judge(s, acted, PHASE_GAP)->cause, CAUSE_CPU_PREEMPTED);
	}
}

static void expect_tracer_cleared(const struct outlier *outlier, const char *reason)
{
	struct suspect suspect = suspect_of(outlier, CAUSE_TRACER);

	assert_int_equal(suspect.answer, ANSWER_NO);
	assert_non_null(strstr(suspect.evidence, reason));
}

static void tracer_work_that_spans_a_stall_is_cleared_with_a_reason(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted acted = LAUNCH(s, .after = s->now + 4 * MS);

	SPAN(s, TRACER_FLUSH, acted.enter, acted.enter + 9 * MS, .tid = OTHER_THREAD);
	expect_tracer_cleared(judge(s, acted, PHASE_DELAY), "but did not end with it");

	s = scenario_warm();
	acted = stall(s, PHASE_GAP, runnable);
	SPAN(s, TRACER, acted.enter - 4 * MS, acted.enter, .tid = MAIN_THREAD);
	expect_tracer_cleared(judge(s, acted, PHASE_GAP), "but the thread had no CPU");
}

static void a_gap_of_ordinary_calls_names_them(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	for (int i = 0; i < 50; i++)
		CALL(s, FREE, .call = 80 * US);
	expect(judge(s, LAUNCH(s), PHASE_GAP), "unexplained", INFERRED, "cuMemFree");
}

static void lost_evidence_is_not_a_no(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted acted = stall(s, PHASE_GAP, running);

	EVENT(s, s->now, LOSS, loss, acted.enter - MS, acted.enter, 3, CUDALAT_LOSS_EVIDENCE,
	      "full");
	assert_int_equal(answer_for(judge(s, acted, PHASE_GAP), CAUSE_PYTHON_GC),
			 ANSWER_CANNOT_SEE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gpu_busy),
		cmocka_unit_test(copy_engine_busy),
		cmocka_unit_test(shared_channel),
		cmocka_unit_test(other_process_that_is_traced),
		cmocka_unit_test(other_process_that_is_not),
		cmocka_unit_test(lazy_loading),
		cmocka_unit_test(queue_full),
		cmocka_unit_test(large_params),
		cmocka_unit_test(driver_lock),
		cmocka_unit_test(a_free_on_another_thread_waits_and_holds_the_lock),
		cmocka_unit_test(implicit_sync_in_a_first_launch),
		cmocka_unit_test(a_free_loses_time_only_behind_another_stream),
		cmocka_unit_test(repeats_are_one_group_whichever_thread_pins),
		cmocka_unit_test(pageable_copy),
		cmocka_unit_test(cpu_preempted),
		cmocka_unit_test(cpu_throttled),
		cmocka_unit_test(page_faults),
		cmocka_unit_test(python_gc),
		cmocka_unit_test(jit),
		cmocka_unit_test(cold_start),
		cmocka_unit_test(blocking_sync),
		cmocka_unit_test(host_code),
		cmocka_unit_test(tracer),
		cmocka_unit_test(tracer_work_that_spans_a_stall_is_cleared_with_a_reason),
		cmocka_unit_test(a_gap_of_ordinary_calls_names_them),
		cmocka_unit_test(lost_evidence_is_not_a_no),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
