/* Calls that are slow by themselves, and gaps for which the trace says where the thread was. */
#include "libcudalat/common/notes.h"
#include "samples.h"
#include "verdict.h"

#define STACK 5

static void name_api(struct scenario *s, enum cudalat_class api, const char *name)
{
	for (size_t i = 0; i < s->definitions->len; i++) {
		struct cudalat_event *event =
			&g_array_index(s->definitions, struct cudalat_event, i);

		if (event->type == CUDALAT_EVENT_API && event->api.id == api)
			event->api.name = name;
	}
}

static void made_in(struct scenario *s, struct acted call, const char *module)
{
	EVENT(s, 0, MODULE, module, 1, "", module);
	EVENT(s, 0, FRAME, frame, STACK, 0, 1, 0x1000);
	EVENT(s, call.exit, SITE, site, call.enter, MAIN_THREAD, STACK);
}

static void expect_advice(const struct outlier *outlier, const char *text, bool has_it)
{
	assert_int_equal(strstr(outlier->advice, text) != NULL, has_it);
}

static const struct outlier *slow(enum cudalat_class api, struct cudalat_thread_time time)
{
	struct scenario *s = scenario_warm();
	struct acted call = scenario_call(s, (struct act){ .api = api, .call = 4 * MS });

	time.start_ns = call.enter;
	time.end_ns = call.exit;
	time.tid = MAIN_THREAD;
	scenario_add(s, s->now,
		     &(struct cudalat_event){ CUDALAT_EVENT_THREAD_TIME, .thread_time = time });
	return judge(s, call, PHASE_CALL);
}

static void a_slow_call_is_named_by_its_kind(G_GNUC_UNUSED void **state)
{
	const struct cudalat_thread_time faulting = { .running_ns = 4 * MS,
						      .system_ns = 4 * MS,
						      .minor_faults = 9000 };

	expect(slow(CUDALAT_CLASS_PIN, faulting), "allocation", MEASURED, "cuMemHostAlloc");
	expect(slow(CUDALAT_CLASS_GRAPH_BUILD, running), "graph-build", MEASURED, "cuOther");
	expect(slow(CUDALAT_CLASS_QUERY, asleep), "slow-call", MEASURED, "cuOther");
	assert_int_equal(slow(CUDALAT_CLASS_QUERY, runnable)->cause, CAUSE_CPU_PREEMPTED);
	expect_unexplained(slow(CUDALAT_CLASS_EVENT_QUERY, running));
}

static const struct outlier *gap_of(struct act act, int64_t pause_ns)
{
	struct scenario *s = scenario_warm();

	for (int i = 0; i < 50; i++) {
		scenario_call(s, act);
		s->now += pause_ns;
	}
	return judge(s, LAUNCH(s), PHASE_GAP);
}

static void a_gap_is_named_by_its_calls(G_GNUC_UNUSED void **state)
{
	const struct act free = { CUDALAT_CLASS_FREE, .call = 80 * US };
	const struct act captured = { CUDALAT_CLASS_LAUNCH, .flags = CUDALAT_CALL_CAPTURED };

	expect(gap_of(free, 0), "allocation", MEASURED, "cuMemFree");
	assert_int_equal(gap_of(free, 200 * US)->cause, CAUSE_HOST_CODE);
	expect(gap_of(captured, 30 * US), "graph-build", MEASURED, "cuLaunchKernel");
	assert_int_equal(gap_of(captured, 2 * MS)->cause, CAUSE_HOST_CODE);
}

static void a_launch_that_is_always_slow(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 200; i++) {
		LAUNCH(s, .call = 300 * US);
		SYNC(s, STREAM);
	}
	assert_int_equal(analyze_one(s)->findings[0].cause, CAUSE_SLOW_CALL);
}

static void the_calls_of_one_rebuild_are_one_finding(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	CALL(s, CAPTURE_END, .call = 2 * MS);
	CALL(s, GRAPH_BUILD, .call = 3 * MS);
	scenario_loop(s, 50);

	const struct finding *first = &analyze_one(s)->findings[0];

	assert_int_equal(first->cause, CAUSE_GRAPH_BUILD);
	assert_near(first->cost_ns, 5 * MS, 100 * US);
}

static const struct outlier *late_wake(const char *free, bool has_threshold)
{
	struct scenario *s = scenario_warm();

	name_api(s, CUDALAT_CLASS_FREE, free);
	if (has_threshold)
		EVENT(s, 0, SETTING, setting, NOTE_POOL_THRESHOLD, "on");
	LAUNCH(s);
	CALL(s, FREE, .stream = STREAM_A);
	return judge(s, SYNC(s, STREAM, .delay = 2 * MS), PHASE_WAKE);
}

static void a_synchronize_releases_a_pool(G_GNUC_UNUSED void **state)
{
	const struct outlier *outlier = late_wake("cuMemFreeAsync", false);

	expect(outlier, "allocation", INFERRED, "the pool's release in cuStreamSynchronize");
	expect_advice(outlier, "raise", true);
	expect_advice(late_wake("cuMemFreeAsync", true), "raise", false);
	expect_unexplained(late_wake("cuMemFree", false));
}

static const struct outlier *draining_free(const char *module, const char *setting)
{
	struct scenario *s = scenario_warm();

	EVENT(s, 0, SETTING, setting, "PYTORCH_CUDA_ALLOC_CONF", setting);
	LAUNCH(s, .run = 5 * MS);

	struct acted free = CALL(s, FREE, .call = 6 * MS);

	made_in(s, free, module);
	return judge(s, free, PHASE_CALL);
}

static void an_allocator_frees_its_cache(G_GNUC_UNUSED void **state)
{
	const char *allocator = "/venv/torch/lib/libc10_cuda.so";
	const struct outlier *outlier = draining_free(allocator, "");

	assert_int_equal(outlier->cause, CAUSE_ALLOCATION);
	expect_advice(outlier, "expandable_segments", true);
	expect_advice(draining_free(allocator, "expandable_segments:True"), "expandable_segments",
		      false);
	assert_int_equal(draining_free("/app", "")->cause, CAUSE_IMPLICIT_SYNC);
}

/* Every third step gives its memory back, and then has to allocate it again. */
static const struct finding *emptying_the_cache(const char *allocator, int64_t allocation_ns)
{
	struct scenario *s = scenario_new();
	uint32_t frees = stack_in(s, allocator, "main train.py:38");
	uint32_t allocates = stack_in(s, allocator, "forward train.py:25");

	for (int i = 0; i < 120; i++) {
		for (int k = 0; i % 3 == 2 && k < 20; k++) {
			struct acted acted = k < 10 ? CALL(s, FREE, .call = 200 * US)
						    : CALL(s, ALLOC, .call = allocation_ns);

			if (k % 10 == 0)
				EVENT(s, s->now, SITE, site, acted.enter, MAIN_THREAD,
				      k ? allocates : frees);
			s->now += k == 9 ? 600 * US : 0;
		}
		step(s);
	}
	return analyze_one(s)->findings;
}

static void emptying_a_cache_is_one_finding_at_the_free(G_GNUC_UNUSED void **state)
{
	const char *caching = "/venv/torch/lib/libc10_cuda.so";
	const struct finding *first = emptying_the_cache(caching, 400 * US);

	assert_int_equal(first->cause, CAUSE_ALLOCATION);
	assert_near(first->cost_ns, 40 * 6600 * US, 3 * MS);
	assert_string_equal(first->place, "main() train.py:38");
	assert_near(first->steps, 40, 1);
	assert_string_equal(emptying_the_cache("/app", 400 * US)->place, "forward() train.py:25");
	/* Such small frees do not account for it. */
	assert_string_equal(emptying_the_cache(caching, 20 * MS)->place, "forward() train.py:25");
}

static const struct outlier *beside_a_launch(uint32_t kernel, const char *program,
					     const char *loading)
{
	struct scenario *s = scenario_warm();

	s->process.program = program;
	EVENT(s, 0, SETTING, setting, "CUDA_MODULE_LOADING", loading);
	LAUNCH(s, .tid = OTHER_THREAD, .stream = STREAM_B, .kernel = 2, .run = 30 * MS);
	s->now += 50 * US;

	struct acted other = LAUNCH(s, .tid = OTHER_THREAD, .stream = STREAM_B, .kernel = kernel,
				    .call = 30200 * US);

	if (kernel == 5)
		SPAN(s, FUNCTION_LOAD, other.exit - 200 * US, other.exit,
		     .correlation = other.correlation);
	s->now += 20 * US;
	return judge(s, START(s, COPY, .kind = CUDALAT_OPERATION_COPY_HTOD, .call = 30100 * US),
		     PHASE_CALL);
}

static void another_threads_lazy_load(G_GNUC_UNUSED void **state)
{
	const struct outlier *outlier = beside_a_launch(5, "app", "LAZY");

	expect(outlier, "lazy-loading", MEASURED, "k5 on thread 101");
	expect_advice(outlier, "EAGER", true);
	expect_advice(beside_a_launch(5, "python train.py", "LAZY"), "EAGER", false);
	assert_int_not_equal(beside_a_launch(2, "app", "LAZY")->cause, CAUSE_LAZY_LOADING);
}

static void eager_loading_is_not_advised_twice(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted first = LAUNCH(s, .kernel = 5, .call = 4 * MS);

	EVENT(s, 0, SETTING, setting, "CUDA_MODULE_LOADING", "EAGER");
	SPAN(s, FUNCTION_LOAD, first.enter, first.exit, .correlation = first.correlation);

	const struct outlier *outlier = judge(s, first, PHASE_CALL);

	assert_int_equal(outlier->cause, CAUSE_LAZY_LOADING);
	expect_advice(outlier, "EAGER", false);
}

static void a_few_page_faults_explain_nothing(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	const struct cudalat_thread_time time = { .running_ns = 4 * MS,
						  .system_ns = 4 * MS,
						  .minor_faults = 36 };
	const struct outlier *outlier = judge(s, stall(s, PHASE_GAP, time), PHASE_GAP);

	assert_int_equal(outlier->cause, CAUSE_HOST_CODE);
	assert_non_null(strstr(outlier->evidence, "operating system"));
}

static const struct outlier *pause_before_a_load(const char *module)
{
	struct scenario *s = scenario_warm();

	name_api(s, CUDALAT_CLASS_MODULE_LOAD, "cuLibraryLoadData");
	s->now += 50 * MS;
	made_in(s, CALL(s, MODULE_LOAD), module);
	return judge(s, LAUNCH(s, .kernel = 5), PHASE_GAP);
}

static void cudnn_compiles_and_cublas_does_not(G_GNUC_UNUSED void **state)
{
	expect(pause_before_a_load("/lib/libcudnn_engines_runtime_compiled.so.9"), "jit", INFERRED,
	       "cuDNN's compiling and tuning");
	assert_int_not_equal(pause_before_a_load("/lib/libcublasLt.so.13")->cause, CAUSE_JIT);
}

static const struct outlier *gap_in(const char *file, enum cudalat_os_wait wait, const char *call)
{
	struct scenario *s = scenario_warm();

	EVENT(s, 0, PYTHON_FRAME, python_frame, STACK, 0, 7, CUDALAT_FRAME_PYTHON, "next", file);
	EVENT(s, s->now, THREAD_PLACE, thread_place, s->now, s->now + 9 * MS, MAIN_THREAD, STACK,
	      wait, call);
	s->now += 10 * MS;
	return judge(s, LAUNCH(s), PHASE_GAP);
}

static void where_the_thread_was(G_GNUC_UNUSED void **state)
{
	const char *loader = "torch/utils/data/dataloader.py";

	expect(gap_in(loader, CUDALAT_OS_IO, "poll"), "data-loader", MEASURED,
	       "PyTorch's DataLoader");
	expect(gap_in("train.py", CUDALAT_OS_IO, "read"), "io", MEASURED, "read");
	expect(gap_in("/v/torch/_dynamo/convert_frame.py", CUDALAT_OS_OTHER, ""), "jit", MEASURED,
	       "torch.compile");

	const struct outlier *outlier =
		gap_in("mytorch/utils/data/x.py", CUDALAT_OS_SLEEP, "usleep");

	assert_int_equal(outlier->cause, CAUSE_HOST_CODE);
	assert_int_equal(answer_for(outlier, CAUSE_DATA_LOADER), ANSWER_NO);
	assert_int_equal(answer_for(outlier, CAUSE_IO), ANSWER_NO);
}

static void without_a_place_a_loader_cannot_be_ruled_out(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	const struct outlier *outlier = judge(s, stall(s, PHASE_GAP, asleep), PHASE_GAP);

	assert_int_equal(answer_for(outlier, CAUSE_DATA_LOADER), ANSWER_CANNOT_SEE);
	assert_int_equal(answer_for(outlier, CAUSE_IO), ANSWER_CANNOT_SEE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_call_is_named_by_its_kind),
		cmocka_unit_test(a_gap_is_named_by_its_calls),
		cmocka_unit_test(a_launch_that_is_always_slow),
		cmocka_unit_test(the_calls_of_one_rebuild_are_one_finding),
		cmocka_unit_test(a_synchronize_releases_a_pool),
		cmocka_unit_test(an_allocator_frees_its_cache),
		cmocka_unit_test(emptying_a_cache_is_one_finding_at_the_free),
		cmocka_unit_test(another_threads_lazy_load),
		cmocka_unit_test(eager_loading_is_not_advised_twice),
		cmocka_unit_test(a_few_page_faults_explain_nothing),
		cmocka_unit_test(cudnn_compiles_and_cublas_does_not),
		cmocka_unit_test(where_the_thread_was),
		cmocka_unit_test(without_a_place_a_loader_cannot_be_ruled_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
