/*
 * Acts out a job whose five kinds of stall come and go, on a machine so busy that preemptions take
 * more time than those do, and often strike within them.
 *
 *     job WHOLE BOUNDED MAX_BYTES SEED STEPS MARKS
 */
#include <stdlib.h>

#include <glib.h>

#include "libcudalat/evidence/text.h"
#include "libcudalat/record/api.h"
#include "recorder.h"

#define US 1000LL
#define MS 1000000LL
#define LAYERS 200
#define FLUSH_STEPS 20
#define CAPACITY 264
#define NON_BLOCKING 1

enum stream {
	STREAM = 10,
	OTHER_STREAM,
};

/* The line of each launch. */
enum line {
	LAYER = 20,
	LOAD,
	COLLATE,
	EMBED,
	HOG,
	ATTEND,
	REDUCE,
	SYNCHRONIZE,
};

static const char *const names[] = { [LAYER] = "layer", "load",	 "collate", "embed", "hog",
				     "attend",		"reduce" };

struct launch {
	enum line line;
	int64_t sleep_ns, call_ns, delay_ns, run_ns; /* each beyond what is usual */
};

static int64_t now = BEGAN_NS, stream_end_ns[OTHER_STREAM + 1];
static uint32_t correlation;

/* With this chance about `ns`, and now and then forty times as long; otherwise 0. */
static int64_t perhaps(double chance, int64_t ns)
{
	if (drand48() >= chance)
		return 0;

	double times = drand48() < 0.01 ? 40 : 1;

	return (int64_t)((0.5 + drand48()) * (double)ns * times);
}

/* With this chance, the thread waits for a CPU. */
static int64_t preemption(double chance)
{
	return drand48() < chance ? (int64_t)(drand48() * 6 * MS) : 0;
}

/* The reading reaches a little further back than the stall that ends now. */
static void read_thread(int64_t asleep_ns, int64_t runnable_ns)
{
	int64_t running_ns = (int64_t)(drand48() * 300 * US);

	RECORD(THREAD_TIME, thread_time, now - asleep_ns - runnable_ns - running_ns, now,
	       running_ns, runnable_ns, .tid = THREAD, .sleeps = asleep_ns > 0,
	       .preemptions = !asleep_ns);
}

static void record_work(struct launch launch, enum stream stream)
{
	int64_t start_ns = MAX(now, stream_end_ns[stream]) + US + launch.delay_ns;

	stream_end_ns[stream] = start_ns + 2 * US + launch.run_ns;
	recorder_operation((struct cudalat_operation){
		start_ns, stream_end_ns[stream], .correlation = correlation,
		.size = launch.line == HOG ? 100 * CAPACITY : 1,
		.kernel = kernel_name_keep(names[launch.line]), .device_stream = stream,
		.capacity = CAPACITY, .channel = stream });
}

static void launch(struct launch launch)
{
	enum stream stream = launch.line == HOG ? OTHER_STREAM : STREAM;
	int64_t before_ns = preemption(launch.sleep_ns ? 0.5 : 0.0001);
	int64_t within_ns = preemption(launch.call_ns ? 0.5 : 0.0001);
	int64_t enter_ns = now += US + launch.sleep_ns + before_ns;

	if (launch.sleep_ns || before_ns)
		read_thread(launch.sleep_ns, before_ns);
	now += 3 * US + launch.call_ns + within_ns;
	recorder_call((struct raw_call){ .api = API_cuLaunchKernel,
					 .enter_ns = enter_ns,
					 .exit_ns = now,
					 .stream = stream,
					 .object = launch.line,
					 .correlation = ++correlation,
					 .flags = CUDALAT_CALL_EXPECTS_OPERATION });
	if (launch.call_ns || within_ns)
		read_thread(launch.call_ns, within_ns);
	if (launch.sleep_ns || before_ns || launch.call_ns || within_ns)
		RECORD(SITE, site, enter_ns, THREAD, launch.line);
	if (launch.call_ns)
		RECORD(SPAN, span, enter_ns, now, correlation, THREAD, 0, CUDALAT_SPAN_QUEUE_FULL);
	record_work(launch, stream);
}

#define LAUNCH(...) launch((struct launch){ .line = __VA_ARGS__ })

static void synchronize(void)
{
	int64_t enter_ns = now + US, late_ns = preemption(0.04);

	now = MAX(enter_ns, MAX(stream_end_ns[STREAM], stream_end_ns[OTHER_STREAM])) + US + late_ns;
	recorder_call((struct raw_call){ .api = API_cuCtxSynchronize,
					 .enter_ns = enter_ns,
					 .exit_ns = now,
					 .stream = STREAM_LEGACY });
	if (!late_ns)
		return;
	read_thread(0, late_ns);
	RECORD(SITE, site, enter_ns, THREAD, SYNCHRONIZE);
}

static void run_layers(int count)
{
	while (count--)
		LAUNCH(LAYER);
}

/* `time` runs from 0 to 1. Each kind of stall has its own part of the run. */
static void run_step(double time)
{
	int64_t hog_ns = perhaps(time > 0.6 && time < 0.8 ? 0.25 : 0, 1500 * US);

	run_layers(1);
	LAUNCH(LOAD, .sleep_ns = perhaps(time < 0.3 ? 0.3 : 0, 800 * US));
	run_layers(LAYERS / 2);
	synchronize();
	run_layers(1);
	LAUNCH(COLLATE, .sleep_ns = perhaps(0.1 * time, 1500 * US));
	LAUNCH(EMBED, .call_ns = perhaps(time > 0.4 && time < 0.6 ? 0.25 : 0, 1500 * US));
	synchronize();
	LAUNCH(HOG, .run_ns = hog_ns);
	LAUNCH(ATTEND, .delay_ns = hog_ns);
	run_layers(LAYERS / 2);
	LAUNCH(REDUCE, .run_ns = perhaps(time > 0.2 ? 0.03 : 0, 3 * MS));
	synchronize();
}

int main(int argc, char **argv)
{
	long numbers[4];

	if (argc != 3 + G_N_ELEMENTS(numbers))
		return 2;
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		numbers[i] = strtol(argv[3 + i], NULL, 10);
	recorder_start(argv[1], argv[2], numbers[0]);
	srand48(numbers[1]);
	for (enum line line = LAYER; line <= REDUCE; line++)
		recorder_kernel(line, names[line]);
	for (enum stream stream = STREAM; stream <= OTHER_STREAM; stream++, now += 2 * US)
		recorder_call((struct raw_call){ .api = API_cuStreamCreate,
						 .enter_ns = now,
						 .exit_ns = now + US,
						 .stream = stream,
						 .bytes = NON_BLOCKING });
	for (long step = 0; step < numbers[2]; step++) {
		if (numbers[3])
			RECORD(MARK, mark, now, .id = step, .tid = THREAD,
			       .kind = CUDALAT_MARK_STEP, .text = "step");
		run_step((double)step / (double)numbers[2]);
		if (step % FLUSH_STEPS == 0)
			recorder_flush(now + 1);
	}
	recorder_stop(now + 1);
	return 0;
}
