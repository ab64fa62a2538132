/*
 * Writes one process's trace piece by piece: load FOLDER RANK START_SECONDS LAUNCHES. For each line
 * of input it writes a chunk of so many launches, 10 us apart, and answers with its time. Every
 * process has names of its own, and every sampled stall a stack and a file of its own.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "test/unit/trace_writer.h"
#include "util/interval.h"

#define KERNELS 60
#define STEP_LAUNCHES 500
#define FLUSH_LAUNCHES 1000
#define STALL_EVERY 10000
#define THREAD 1
#define FRAMES 20
#define SAMPLE_NS (500 * US)

enum {
	LAUNCH = 1,
	SYNCHRONIZE
};

static void define(struct trace_writer *writer, int rank)
{
	g_autofree char *program = g_strdup_printf("train-%d", getpid());

	TRACE_WRITE(writer, PROCESS, process, .format = CUDALAT_FORMAT_VERSION,
		    .process_id = getpid(), .rank = rank, .mode = "full", .program = program,
		    .host = "host", .boot_id = "boot");
	for (int sense = 0; sense < CUDALAT_CAPABILITY_COUNT; sense++)
		TRACE_WRITE(writer, SIGHT, sight, .sense = sense, .seen = 1);
	TRACE_WRITE(writer, CONTEXT, context, .id = 1);
	TRACE_WRITE(writer, STREAM, stream, 1, 1, CUDALAT_STREAM_NON_BLOCKING);
	TRACE_WRITE(writer, API, api, LAUNCH, CUDALAT_CLASS_LAUNCH, "cuLaunchKernel");
	TRACE_WRITE(writer, API, api, SYNCHRONIZE, CUDALAT_CLASS_CONTEXT_SYNC, "cuCtxSynchronize");
	for (uint32_t id = 1; id <= KERNELS; id++) {
		g_autofree char *name = g_strdup_printf("kernel_%u_of_%s", id, program);

		TRACE_WRITE(writer, KERNEL, kernel, .id = id, .name = name);
	}
}

static void sample(struct trace_writer *writer, struct interval stall, uint64_t number)
{
	g_autofree char *file = g_strdup_printf("/data/%" PRIu64 ".jpg", number);
	static uint32_t stack;

	stack++;
	for (uint16_t depth = 0; depth < FRAMES; depth++)
		TRACE_WRITE(writer, PYTHON_FRAME, python_frame, stack, depth,
			    .line = g_random_int_range(1, 1000), .function = "load",
			    .file = "/job/train.py");
	for (int64_t at = stall.start + SAMPLE_NS; at < stall.end; at += SAMPLE_NS)
		TRACE_WRITE(writer, SAMPLE, sample, stall.start, at - SAMPLE_NS, at, .tid = THREAD,
			    .victim = THREAD, .stack = stack, .role = CUDALAT_ROLE_STALLED,
			    .state = CUDALAT_THREAD_UNINTERRUPTIBLE, .wait = CUDALAT_WAIT_FILE,
			    .system_call = "read", .target = file);
}

/* Returns when the next may be made. */
static int64_t launch(struct trace_writer *writer, int64_t now, uint64_t number)
{
	int dice = g_random_int_range(0, STALL_EVERY);
	uint32_t kernel = 1 + number % STEP_LAUNCHES % KERNELS;
	int64_t enter = now + (dice ? 0 : g_random_int_range(1, 5000) * US);
	int64_t exit = enter + 3 * US + dice % US, end = enter + 9 * US;

	TRACE_WRITE(writer, CALL, call, enter, exit, number, .tid = THREAD, .stream = 1,
		    .kernel = kernel, .api = LAUNCH, .flags = CUDALAT_CALL_EXPECTS_OPERATION);
	TRACE_WRITE(writer, OPERATION, operation, exit + US, end, US, number, 128, kernel, 7, 1056,
		    .flags = CUDALAT_OPERATION_PAIRED);
	if (!dice && number % 2)
		sample(writer, (struct interval){ now, enter }, number);
	else if (!dice)
		TRACE_WRITE(writer, THREAD_TIME, thread_time, now, exit, 0, enter - now,
			    .tid = THREAD, .preemptions = 1);
	if (number % STEP_LAUNCHES == 0)
		TRACE_WRITE(writer, CALL, call, exit + US, end + US / 2, .tid = THREAD, .stream = 1,
			    .api = SYNCHRONIZE);
	if (number % FLUSH_LAUNCHES == 0)
		TRACE_WRITE(writer, PROGRESS, progress, end + US, end + US, .last = 0);
	return end + US;
}

int main(int argc, char **argv)
{
	if (argc != 5) {
		fprintf(stderr, "usage: %s FOLDER RANK START_SECONDS LAUNCHES\n", argv[0]);
		return 2;
	}

	struct trace_writer *writer = trace_writer_new(argv[1]);
	int64_t now = strtoll(argv[3], NULL, 10) * SECOND;
	uint64_t launches = strtoull(argv[4], NULL, 10), number = 0;

	for (uint32_t chunk = 0; getchar() == '\n'; chunk++) {
		trace_writer_start_chunk(writer, chunk);
		define(writer, (int)strtol(argv[2], NULL, 10));
		for (uint64_t i = 0; i < launches; i++)
			now = launch(writer, now, ++number);
		trace_writer_end_packet(writer);
		printf("%lld\n", (long long)(now / SECOND));
		fflush(stdout);
	}
	TRACE_WRITE(writer, PROGRESS, progress, now, now, .last = 1);
	trace_writer_close(writer);
	return 0;
}
