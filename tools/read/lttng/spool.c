#include "spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "libcudalat/common/payload.h"

#define EVENTS_PER_WATERMARK 1024
/* Without the library's watermarks, how long an operation is awaited after its call. */
#define OPERATION_WAIT_NS 10000000000
#define NOT_RECORDED "the LTTng session left it out; enable 'cudalat:*' without a filter"

/* The events that each capability needs. If the session lacks one, it counts as not recorded. */
static const cudalat_event_set needs[CUDALAT_CAPABILITY_COUNT] = {
	[CUDALAT_CAPABILITY_DEVICE_TIMES] = TYPE_BIT(OPERATION),
	[CUDALAT_CAPABILITY_ORDERING] = TYPE_BIT(CALL) | TYPE_BIT(API) | TYPE_BIT(STREAM),
	[CUDALAT_CAPABILITY_DRIVER_OVERHEAD] = TYPE_BIT(SPAN),
	[CUDALAT_CAPABILITY_THREAD_TIMES] = TYPE_BIT(THREAD_TIME),
	[CUDALAT_CAPABILITY_CPU_QUOTA] = TYPE_BIT(THROTTLE),
	[CUDALAT_CAPABILITY_STACKS] = TYPE_BIT(SITE) | TYPE_BIT(FRAME) | TYPE_BIT(MODULE),
	[CUDALAT_CAPABILITY_PYTHON] = TYPE_BIT(SPAN),
	[CUDALAT_CAPABILITY_NEIGHBOURS] = TYPE_BIT(NEIGHBOUR),
	[CUDALAT_CAPABILITY_GPU_SWITCHES] = TYPE_BIT(SPAN),
	[CUDALAT_CAPABILITY_MARKS] = TYPE_BIT(MARK),
	[CUDALAT_CAPABILITY_TRACER] = TYPE_BIT(SPAN),
	[CUDALAT_CAPABILITY_SAMPLES] = TYPE_BIT(SAMPLE) | TYPE_BIT(STOP),
	[CUDALAT_CAPABILITY_RUNNING_STACKS] = TYPE_BIT(SAMPLE) | TYPE_BIT(FRAME) | TYPE_BIT(MODULE),
	[CUDALAT_CAPABILITY_GIL] = TYPE_BIT(SAMPLE),
};

/* In the file, each payload follows one of these. */
struct head {
	uint32_t type, bytes;
};

void spool_write(struct spool *spool, const struct cudalat_event *event)
{
	struct head head = { event->type, payload_bytes(event->type, EVENT_FIELDS(event)) };
	char *payload = g_string_set_size(spool->payload, head.bytes)->str;

	spool->joined_late |= !spool->written && event->type != CUDALAT_EVENT_PROCESS;
	spool->written |= CUDALAT_EVENT_BIT(event->type);
	if (event->type == CUDALAT_EVENT_PROGRESS) {
		spool->complete_ns = event->progress.complete_ns;
		spool->ended = event->progress.last;
	}
	payload_encode(payload, head.bytes, event->type, EVENT_FIELDS(event));
	fwrite_unlocked(&head, sizeof(head), 1, spool->file);
	fwrite_unlocked(payload, head.bytes, 1, spool->file);
}

static bool read_event(struct spool *spool)
{
	struct head head;

	if (!fread_unlocked(&head, sizeof(head), 1, spool->file))
		return false;
	g_string_set_size(spool->payload, head.bytes);
	if (!fread_unlocked(spool->payload->str, head.bytes, 1, spool->file))
		return false;
	payload_decode(&spool->event, head.type, spool->payload->str);
	return true;
}

static bool find_event(struct spool *spool, cudalat_event_set types)
{
	while (read_event(spool))
		if (types & CUDALAT_EVENT_BIT(spool->event.type))
			return true;
	return false;
}

static void introduce(struct spool *spool)
{
	if (!(spool->written & TYPE_BIT(PROCESS)) || !find_event(spool, TYPE_BIT(PROCESS)))
		spool->event = unknown_process(spool->host, spool->pid, spool->first.at_ns);
	/* The session began in mid-run. The library repeats this event, so a later copy will do. */
	spool->event.process.attached |= spool->joined_late;
	if (spool->joined_late)
		rewind(spool->file);
}

/* Supplies the `sight` and `clock` events if the session did not record them. */
static bool make_head(struct spool *spool)
{
	unsigned capability = spool->made++;
	bool seen = capability == CUDALAT_CAPABILITY_DEVICE_TIMES &&
		    spool->written & TYPE_BIT(OPERATION);

	if (capability < CUDALAT_CAPABILITY_COUNT && !(spool->written & TYPE_BIT(SIGHT))) {
		spool->event = (struct cudalat_event){ CUDALAT_EVENT_SIGHT,
						       .sight = { 0, capability, seen,
								  seen ? "" : NOT_RECORDED } };
		return true;
	}
	spool->event = (struct cudalat_event){ CUDALAT_EVENT_CLOCK, .clock = spool->first };
	spool->stage = spool->joined_late ? SPOOL_DEFINITIONS : SPOOL_EVENTS;
	return !(spool->written & TYPE_BIT(CLOCK));
}

static void adjust(struct spool *spool)
{
	struct cudalat_event *event = &spool->event;
	int64_t called_ns;

	if (event->type == CUDALAT_EVENT_SIGHT && event->sight.sense < CUDALAT_CAPABILITY_COUNT &&
	    needs[event->sight.sense] & ~spool->enabled) {
		event->sight.seen = false;
		event->sight.reason = NOT_RECORDED;
	}
	if (event->type == CUDALAT_EVENT_PROCESS)
		event->process.attached |= spool->joined_late;
	if (event->type == CUDALAT_EVENT_CALL)
		spool->latest_ns = MAX(spool->latest_ns, event->call.exit_ns);
	if (event->type == CUDALAT_EVENT_OPERATION &&
	    !__builtin_sub_overflow(event->operation.start_ns, event->operation.queue_ns,
				    &called_ns))
		spool->latest_ns = MAX(spool->latest_ns, called_ns);
}

static bool make_progress(struct spool *spool, bool last)
{
	int64_t complete_ns =
		last ? spool->latest_ns : MAX(spool->latest_ns - OPERATION_WAIT_NS, 0);

	spool->event =
		(struct cudalat_event){ CUDALAT_EVENT_PROGRESS,
					.progress = { spool->latest_ns, complete_ns, 0, last } };
	return !(spool->written & TYPE_BIT(PROGRESS));
}

static bool replay(struct spool *spool)
{
	if (++spool->replayed % EVENTS_PER_WATERMARK == 0) {
		spool->source.done = (double)ftello(spool->file) / (double)spool->bytes;
		if (make_progress(spool, false))
			return true;
	}
	if (read_event(spool)) {
		adjust(spool);
		return true;
	}
	spool->stage = SPOOL_DONE;
	spool->source.done = 1;
	spool->source.has_ended = true;
	return make_progress(spool, true);
}

static const struct cudalat_event *next(struct source *source)
{
	const cudalat_event_set definitions = TYPE_BIT(CALL) - TYPE_BIT(DEVICE);
	struct spool *spool = (struct spool *)source;

	if (spool->stage == SPOOL_START) {
		introduce(spool);
		spool->stage = SPOOL_HEAD;
		return &spool->event;
	}
	if (spool->stage == SPOOL_HEAD && make_head(spool))
		return &spool->event;
	if (spool->stage == SPOOL_DEFINITIONS) {
		if (find_event(spool, definitions))
			return &spool->event;
		rewind(spool->file);
		spool->stage = SPOOL_EVENTS;
	}
	return spool->stage == SPOOL_EVENTS && replay(spool) ? &spool->event : NULL;
}

static void rewind_spool(struct source *source)
{
	struct spool *spool = (struct spool *)source;

	rewind(spool->file);
	spool->stage = SPOOL_START;
	spool->made = spool->replayed = spool->latest_ns = 0;
	source->done = 0;
	source->has_ended = false;
}

static void close_spool(struct source *source)
{
	struct spool *spool = (struct spool *)source;

	fclose(spool->file);
	g_string_free(spool->payload, TRUE);
	g_free(spool->path);
	g_free(spool->host);
	g_free(spool);
}

struct spool *spool_new(const char *path, const char *host, int32_t pid, struct cudalat_clock first,
			struct error *error)
{
	g_autofree char *name = temporary_name();
	int fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
	struct spool *spool;

	if (fd < 0) {
		fail_to_keep(path, error);
		return NULL;
	}
	unlink(name);
	spool = g_new(struct spool, 1);
	*spool = (struct spool){ .file = fdopen(fd, "w+"),
				 .payload = g_string_new(NULL),
				 .path = g_strdup(path),
				 .host = g_strdup(host),
				 .pid = pid,
				 .first = first };
	spool->source =
		(struct source){ next, close_spool, .path = spool->path, .rewind = rewind_spool };
	return spool;
}

bool spool_finish(struct spool *spool, cudalat_event_set enabled, struct error *error)
{
	/* A filter removes every event that lacks its field, and these come with any work. */
	const cudalat_event_set certain = TYPE_BIT(CALL) | TYPE_BIT(API);

	spool->enabled = enabled & (spool->written | ~certain);
	if (fflush(spool->file) || ferror(spool->file))
		return fail_to_keep(spool->path, error);
	spool->bytes = ftello(spool->file);
	rewind(spool->file);
	return true;
}
