/* Writes a trace with every type of event and a stall in each phase into the given folder. */
#include "test/unit/trace_writer.h"

enum {
	LAUNCH = 1,
	COPY,
	RECORD,
	WAIT,
	SYNC
};

static void write_definitions(struct trace_writer *out)
{
	TRACE_WRITE(out, PROCESS, process, CUDALAT_FORMAT_VERSION, 42, 42, 0, 1, 2, 0, 50, 0,
		    .mode = "full");
	TRACE_WRITE(out, CLOCK, clock, 2, 1700000000000000000);
	TRACE_WRITE(out, SETTING, setting, "CUDA_MODULE_LOADING", "LAZY");
	for (int sense = 0; sense < CUDALAT_CAPABILITY_COUNT; sense++)
		TRACE_WRITE(out, SIGHT, sight, 2, sense, 1, "");
	TRACE_WRITE(out, DEVICE, device, 0, 10, 2, 0, "uuid", "GPU");
	TRACE_WRITE(out, CONTEXT, context, 1, 0, CUDALAT_SCHEDULING_BLOCKING);
	TRACE_WRITE(out, STREAM, stream, 1, 1, CUDALAT_STREAM_LEGACY);
	TRACE_WRITE(out, STREAM, stream, 2, 1, CUDALAT_STREAM_BLOCKING);
	TRACE_WRITE(out, API, api, LAUNCH, CUDALAT_CLASS_LAUNCH, "launch");
	TRACE_WRITE(out, API, api, COPY, CUDALAT_CLASS_COPY, "copy");
	TRACE_WRITE(out, API, api, RECORD, CUDALAT_CLASS_EVENT_RECORD, "record");
	TRACE_WRITE(out, API, api, WAIT, CUDALAT_CLASS_STREAM_WAIT, "wait");
	TRACE_WRITE(out, API, api, SYNC, CUDALAT_CLASS_STREAM_SYNC, "sync");
	TRACE_WRITE(out, MODULE, module, 1, "00ff", "/app");
	TRACE_WRITE(out, FRAME, frame, 1, 0, 1, 0x1000);
	TRACE_WRITE(out, PYTHON_FRAME, python_frame, 1, 0, 3, CUDALAT_FRAME_PYTHON, "step",
		    "train.py");
	TRACE_WRITE(out, THREAD_PLACE, thread_place, 1000, 2000, 42, 1, CUDALAT_OS_IO, "read");
	TRACE_WRITE(out, KERNEL, kernel, 1, 1, 8, "_Z4tickv");
	TRACE_WRITE(out, KERNEL, kernel, 2, 1, 4096, "ncclDevKernel_AllReduce");
	TRACE_WRITE(out, THREAD, thread, 42, "main", "0-3");
}

/* Its call, delay, wake or gap is long, by turns. Returns when it is over. */
static int64_t write_step(struct trace_writer *out, int64_t at, unsigned step)
{
	int64_t phases[5] = { 3000, 3000, 3000, 3000, 3000 }, exit_ns, start_ns, woken_ns;
	uint32_t stream = 1 + step % 2;

	phases[step % 5] = 2000000;
	exit_ns = at + phases[1], start_ns = exit_ns + phases[2];
	woken_ns = start_ns + 9000 + phases[3];
	TRACE_WRITE(out, MARK, mark, at, step, 42, step % 6, "step");
	TRACE_WRITE(out, COLLECTIVE, collective, at, step + 1, 1, step, 42, 2, "AllReduce");
	TRACE_WRITE(out, CALL, call, at, exit_ns, step + 1, 8, 42, stream, stream,
		    LAUNCH + step % 2, 0, CUDALAT_CALL_EXPECTS_OPERATION);
	TRACE_WRITE(out, OPERATION, operation, start_ns, start_ns + 9000, phases[2], step + 1, 80,
		    stream, stream, 80, 1, 0, step % 2 * CUDALAT_OPERATION_COPY_HTOD,
		    CUDALAT_OPERATION_PAIRED, 0, 0);
	TRACE_WRITE(out, CALL, call, exit_ns, exit_ns + 9, 0, 7, 42, stream, 0, RECORD, 0, 0);
	TRACE_WRITE(out, CALL, call, exit_ns + 9, exit_ns + 19, 0, 7, 43, 3 - stream, 0, WAIT, 0,
		    0);
	TRACE_WRITE(out, CALL, call, exit_ns + 19, woken_ns, 0, 0, 42, stream, 0, SYNC, 0, 0);
	TRACE_WRITE(out, SPAN, span, at, woken_ns, step + 1, 42, 0, step);
	TRACE_WRITE(out, THREAD_TIME, thread_time, at, woken_ns, 1000, 1000, 0, 0, 42, 1, 1, 1, 1,
		    0, 0);
	TRACE_WRITE(out, SITE, site, at, 42, 1);
	TRACE_WRITE(out, PROGRESS, progress, woken_ns, woken_ns, 0, 0);
	return woken_ns + phases[4];
}

int main(int argc, char **argv)
{
	struct trace_writer *out = trace_writer_new(argv[argc - 1]);
	int64_t at = 1000;

	write_definitions(out);
	TRACE_WRITE(out, USAGE, usage, 2000000, 9000000, 2000000, 1000000, 1000, 10, 100, 0, 1);
	for (int kind = 0; kind < CUDALAT_STALL_KINDS; kind++)
		TRACE_WRITE(out, STALL, stall, 2000000, 8000000, 2000000, 8000000, 0, 60000000, 10,
			    kind + 2, 1, 1, kind, 0);
	for (unsigned step = 0; step < 9; step++)
		at = write_step(out, at, step);
	trace_writer_end_packet(out);
	TRACE_WRITE(out, THROTTLE, throttle, 1000, at, 2000000, 1, 1000, 100000, "/job");
	TRACE_WRITE(out, NEIGHBOUR, neighbour, 1000, 7, 0, "other", "");
	TRACE_WRITE(out, UNFINISHED, unfinished, at, at - 9, 99, 42, 1, 1, LAUNCH, 1);
	TRACE_WRITE(out, LOSS, loss, at, at + 9, 1, CUDALAT_LOSS_OVERWRITTEN, "gone");
	for (int kind = CUDALAT_TALLY_BEGIN; kind <= CUDALAT_TALLY_END; kind++)
		TRACE_WRITE(out, TALLY, tally, 1, 100, kind);
	trace_writer_close(out);
	return 0;
}
