/*
 * Writes the trace of a busy training job, for timing the report. Each step ends with an
 * all-reduce, in which the ranks wait for each other.
 *
 *     make_trace FOLDER RANKS OPERATIONS [LAUNCHES_IN_A_STEP [RANKS_ON_A_HOST]]
 */
#include <stdio.h>
#include <stdlib.h>

#include <glib.h>

#include "test/unit/trace_writer.h"

#define KERNELS 60
#define STREAMS 2
/* Device records come in batches, well after their calls. */
#define FLUSH_LAUNCHES 10000
#define CHUNK_LAUNCHES 1000000
/* About one launch in this many is stalled in each of three ways. */
#define STALL_EVERY 10000
#define THREAD 1
#define EXCHANGE_NS 20000
#define COMMUNICATOR 77

enum {
	LAUNCH = 1,
	SYNCHRONIZE
};

struct job {
	int ranks, ranks_on_host;
	uint64_t launches, step_launches; /* of each rank */
	int64_t *longest;		  /* for each step, how long the slowest rank works */
};

struct rank {
	const struct job *job;
	struct trace_writer *writer; /* NULL while its steps are only timed */
	GRand *random;
	int64_t now, step_start, stream_end[STREAMS];
	struct cudalat_operation held[FLUSH_LAUNCHES];
	size_t held_count;
};

static void define(struct trace_writer *writer, const struct job *job, int rank)
{
	int number = rank / job->ranks_on_host;
	g_autofree char *host = g_strdup_printf("node%d", number);

	TRACE_WRITE(writer, PROCESS, process, .format = CUDALAT_FORMAT_VERSION,
		    .process_id = 100 + rank, .rank = rank, .mode = "full", .program = "train",
		    .host = host, .boot_id = host);
	/* The hosts' wall clocks are up to a few milliseconds off. */
	TRACE_WRITE(writer, CLOCK, clock, 1, 1700000000000000000 + number % 7 * 500000L);
	for (int sense = 0; sense < CUDALAT_CAPABILITY_COUNT; sense++)
		TRACE_WRITE(writer, SIGHT, sight, .sense = sense, .seen = 1);
	TRACE_WRITE(writer, CONTEXT, context, .id = 1);
	for (uint32_t id = 1; id <= STREAMS; id++)
		TRACE_WRITE(writer, STREAM, stream, id, 1, CUDALAT_STREAM_NON_BLOCKING);
	TRACE_WRITE(writer, API, api, LAUNCH, CUDALAT_CLASS_LAUNCH, "cuLaunchKernel");
	TRACE_WRITE(writer, API, api, SYNCHRONIZE, CUDALAT_CLASS_CONTEXT_SYNC, "cuCtxSynchronize");
	for (uint32_t id = 1; id <= KERNELS; id++) {
		g_autofree char *name = g_strdup_printf("kernel_%u", id);

		TRACE_WRITE(writer, KERNEL, kernel, .id = id,
			    .name = id == KERNELS ? "ncclDevKernel_AllReduce" : name);
	}
	/* The library's first packet is as small, and a report reads it to learn the host. */
	trace_writer_end_packet(writer);
}

static void flush(struct rank *rank, uint8_t last)
{
	for (size_t i = 0; i < rank->held_count; i++)
		trace_writer_add(rank->writer,
				 &(struct cudalat_event){ CUDALAT_EVENT_OPERATION,
							  .operation = rank->held[i] });
	rank->held_count = 0;
	TRACE_WRITE(rank->writer, PROGRESS, progress, rank->now + 1, rank->now + 1, .last = last);
}

/* The last launch of a step is its all-reduce. */
static void launch(struct rank *rank, uint64_t number)
{
	const struct job *job = rank->job;
	int dice = g_rand_int_range(rank->random, 0, STALL_EVERY),
	    place = (int)(number % job->step_launches);
	uint32_t stream = place % 8 == 7, kernel = place ? 1 + place % (KERNELS - 1) : KERNELS;
	uint64_t step = (number - 1) / job->step_launches;
	int64_t before = rank->now, enter = before + 500 + (dice == 0 ? 3000000 : 0);
	int64_t exit = enter + 3000 + dice % 2000 + (dice == 1 ? 3000000 : 0);
	int64_t start = MAX(exit, rank->stream_end[stream]) + 1000 + (dice == 2 ? 3000000 : 0);

	rank->now = exit;
	rank->stream_end[stream] = start + 2000 + dice % 8000;
	if (!rank->writer) {
		job->longest[step] =
			MAX(job->longest[step], rank->stream_end[stream] - rank->step_start);
		return;
	}
	if (!place) {
		rank->stream_end[stream] = rank->step_start + job->longest[step] + EXCHANGE_NS;
		TRACE_WRITE(rank->writer, COLLECTIVE, collective, enter - 1, 0, COMMUNICATOR, step,
			    THREAD, job->ranks, "ncclAllReduce");
	}
	TRACE_WRITE(rank->writer, CALL, call, enter, exit, number, .tid = THREAD,
		    .stream = 1 + stream, .kernel = kernel, .api = LAUNCH,
		    .flags = CUDALAT_CALL_EXPECTS_OPERATION);
	if (dice < 2)
		TRACE_WRITE(rank->writer, THREAD_TIME, thread_time, before, exit, 10000, 3000000,
			    .tid = THREAD, .preemptions = 1);
	rank->held[rank->held_count++] = (struct cudalat_operation){
		start,
		rank->stream_end[stream],
		start - exit,
		number,
		128,
		kernel,
		7 + stream,
		1056,
		.flags = CUDALAT_OPERATION_PAIRED,
	};
}

static void synchronize(struct rank *rank)
{
	int64_t enter = rank->now + 500;

	rank->step_start = rank->now =
		MAX(enter, MAX(rank->stream_end[0], rank->stream_end[1])) + 2000;
	if (rank->writer)
		TRACE_WRITE(rank->writer, CALL, call, enter, rank->now, .tid = THREAD, .stream = 1,
			    .api = SYNCHRONIZE);
}

/* With no `trace`, it only times the steps. */
static void run_rank(const struct job *job, const char *trace, int number)
{
	g_autofree char *folder = trace ? g_strdup_printf("%s/rank-%d", trace, number) : NULL;
	struct rank *rank = g_new0(struct rank, 1);

	rank->job = job;
	rank->random = g_rand_new_with_seed(number);
	rank->step_start = rank->now = 1000000000;
	if (trace)
		define(rank->writer = trace_writer_new(folder), job, number);
	for (uint64_t i = 1; i <= job->launches; i++) {
		launch(rank, i);
		if (i % job->step_launches == 0)
			synchronize(rank);
		if (trace && (i % FLUSH_LAUNCHES == 0 || i == job->launches))
			flush(rank, i == job->launches);
		if (trace && i % CHUNK_LAUNCHES == 0 && i < job->launches) {
			trace_writer_start_chunk(rank->writer, i / CHUNK_LAUNCHES);
			define(rank->writer, job, number);
		}
	}
	g_clear_pointer(&rank->writer, trace_writer_close);
	g_rand_free(rank->random);
	g_free(rank);
}

int main(int argc, char **argv)
{
	struct job job = { .ranks = argc >= 4 ? (int)strtol(argv[2], NULL, 10) : 0,
			   .step_launches = argc > 4 ? strtoull(argv[4], NULL, 10) : 500,
			   .ranks_on_host = argc > 5 ? (int)strtol(argv[5], NULL, 10) : 8 };

	if (job.ranks < 1 || !job.step_launches || job.ranks_on_host < 1) {
		fprintf(stderr,
			"usage: %s FOLDER RANKS OPERATIONS [LAUNCHES_IN_A_STEP "
			"[RANKS_ON_A_HOST]]\n",
			argv[0]);
		return 2;
	}
	job.launches = strtoull(argv[3], NULL, 10) / job.ranks;
	job.longest = g_new0(int64_t, job.launches / job.step_launches + 1);
	for (int rank = 0; rank < job.ranks; rank++)
		run_rank(&job, NULL, rank);
	for (int rank = 0; rank < job.ranks; rank++)
		run_rank(&job, argv[1], rank);
	g_free(job.longest);
	return 0;
}
