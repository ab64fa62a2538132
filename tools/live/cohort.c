#include "cohort.h"

#include "libcudalat/common/clock.h"
#include "pace.h"

#define MAX_PROCESSES 1024
#define MAX_ENDED 32
#define TURN_NS (50 * MS)
#define SNAPSHOT_NS SECOND
/* How old a write usually is when it is read, at most. */
#define READ_NS (400 * MS)
/* Device records come in batches. An analysis that stands still for longer may be in a hang. */
#define STUCK_NS SECOND
/* One that waits for less than this, as between two requests, is shown as running. */
#define PAUSE_NS SECOND
/* A process that lives writes to its trace twice a second. */
#define MUTE_NS (3 * SECOND)
/* Once the others have gone on for this long, an ended process's figures are final. */
#define FINAL_NS (60 * SECOND)

struct member {
	bool has_started, had_last_update;
	enum process_state state;
	int64_t silent_ns;	       /* as last judged */
	int64_t worked_ns;	       /* while it hangs, when its last work ended */
	int64_t heard_ns, heard_at_ns; /* how far its trace goes, and since when by our clock */
};

struct cohort {
	const struct live_options *options;
	size_t first_number;
	struct sources sources;
	struct analyzer *analyzer; /* NULL until the first poll */
	GArray *members;	   /* by the index of their process */
	bool has_caught_up;
	struct pace snapshots;
	int64_t trace_ns, written_ns; /* the analyzer's times, when last asked */
	int64_t moved_at_ns;	      /* when the first of them changed, by our clock */
	int64_t offset_ns;	      /* from our clock to the job's */
};

struct cohort *cohort_new(const struct live_options *options, size_t first_number)
{
	struct cohort *cohort = g_new0(struct cohort, 1);

	cohort->options = options;
	cohort->first_number = first_number;
	cohort->members = g_array_new(FALSE, TRUE, sizeof(struct member));
	return cohort;
}

void cohort_free(struct cohort *cohort)
{
	g_clear_pointer(&cohort->analyzer, analyzer_free);
	sources_close(&cohort->sources);
	g_array_unref(cohort->members);
	g_free(cohort);
}

static size_t count_ended(const struct cohort *cohort)
{
	size_t ended = 0;

	for (size_t i = 0; i < cohort->sources.count; i++)
		ended += cohort->sources.items[i]->has_ended;
	return ended;
}

bool cohort_has_room(const struct cohort *cohort, size_t ended)
{
	return cohort->sources.count < MAX_PROCESSES && ended + count_ended(cohort) < MAX_ENDED;
}

void cohort_add(struct cohort *cohort, struct source *source)
{
	struct sources *sources = &cohort->sources;

	sources->items = g_renew(struct source *, sources->items, sources->count + 1);
	sources->items[sources->count++] = source;
	g_array_set_size(cohort->members, sources->count);
}

bool cohort_is_in_the_past(const struct cohort *cohort)
{
	return !cohort->has_caught_up && count_ended(cohort) < MAX_ENDED;
}

static struct member *member_of(const struct cohort *cohort, const struct process *process)
{
	return &g_array_index(cohort->members, struct member, process->index);
}

static struct live_event *new_event(const struct cohort *cohort, enum event_kind kind,
				    const struct process *process, GHashTable *texts, int64_t ns)
{
	return event_new(kind, process, cohort->first_number + process->index, texts, ns);
}

static void tell(const struct cohort *cohort, struct live_event *event)
{
	const struct observer *observer = &cohort->options->observer;

	if (observer->on_event)
		observer->on_event(event, analyzer_symbols(cohort->analyzer), observer->context);
	event_unref(event);
}

static void introduce(struct cohort *cohort, const struct process *process, GHashTable *texts)
{
	/* It may have ended without a call. */
	int64_t began_ns = process->first_ns ? process->first_ns : UNKNOWN_NS;

	if (!member_of(cohort, process)->has_started)
		tell(cohort, new_event(cohort, EVENT_STARTED, process, texts, began_ns));
	member_of(cohort, process)->has_started = true;
}

static void tell_stall(struct outlier *outlier, GHashTable *texts, void *pointer)
{
	struct cohort *cohort = pointer;
	struct live_event *event =
		new_event(cohort, EVENT_STALL, outlier->process, texts, outlier->start_ns);

	introduce(cohort, outlier->process, texts);
	event_set_stall(event, outlier);
	tell(cohort, event);
}

/* For how long its trace has not grown, if that is longer than a living process leaves it. */
static int64_t time_mute(struct member *member, const struct process_status *status)
{
	int64_t now = now_ns();

	if (status->heard_ns != member->heard_ns || !member->heard_at_ns) {
		member->heard_ns = status->heard_ns;
		member->heard_at_ns = now;
	}
	return !status->has_ended && now - member->heard_at_ns >= MUTE_NS
		       ? now - member->heard_at_ns
		       : 0;
}

/* Tells of a hang's start and end, and sets the state of a process that has launched something. */
static void judge_silence(struct cohort *cohort, const struct analysis *analysis,
			  const struct live_update *update)
{
	GHashTable *texts = analysis->texts;
	const struct process_status *status = update->status;
	struct member *member = member_of(cohort, update->process);
	int64_t mute_ns = time_mute(member, status);
	bool waited = status->silence && status->silence->kind == ACCOUNT_WAITING;
	bool waits = waited && !mute_ns;
	/* Importing and compiling can take minutes. */
	bool is_stuck = status->silence && status->silence->kind != ACCOUNT_WARM_UP;
	struct live_event *event;

	member->silent_ns = (waited ? 0 : status->silent_ns) + mute_ns;
	if (member->state == STATE_HUNG) {
		if (!waits && status->worked_ns <= member->worked_ns)
			return;
		tell(cohort,
		     new_event(cohort, EVENT_RESUMED, update->process, texts, status->heard_ns));
	}
	member->state = waits && status->silent_ns >= PAUSE_NS ? STATE_WAITING : STATE_RUNNING;
	if (member->silent_ns < cohort->options->hang_ns || !(is_stuck || mute_ns))
		return;
	member->state = STATE_HUNG;
	member->worked_ns = status->worked_ns;
	event = new_event(cohort, EVENT_HANG, update->process, texts,
			  waited ? status->heard_ns : status->worked_ns);
	event_set_hang(event, analysis, waited ? NULL : status->silence, member->silent_ns);
	tell(cohort, event);
}

static void update_member(struct cohort *cohort, const struct analysis *analysis, size_t index,
			  enum step step)
{
	const struct observer *observer = &cohort->options->observer;
	const struct process *process = analysis->processes[index];
	struct member *member = member_of(cohort, process);
	struct live_update update = { .number = cohort->first_number + index,
				      .process = process,
				      .status = &analysis->statuses[index] };

	if (member->had_last_update || !process->boot_id ||
	    (!process->first_ns && !update.status->has_ended))
		return;
	introduce(cohort, process, analysis->texts);
	/* While there is more to read, a silence may be long over. */
	if (member->state != STATE_ENDED && update.status->worked_ns && step != STEP_MORE)
		judge_silence(cohort, analysis, &update);
	if (member->state != STATE_ENDED && update.status->has_ended) {
		tell(cohort, new_event(cohort, EVENT_ENDED, process, analysis->texts,
				       update.status->heard_ns));
		member->state = STATE_ENDED;
		member->silent_ns = 0;
	}
	update.is_last = member->had_last_update =
		step == STEP_ENDED ||
		(member->state == STATE_ENDED &&
		 job_time(process, update.status->heard_ns) < cohort->trace_ns - FINAL_NS);
	update.silent_ns = member->silent_ns;
	update.state = member->state;
	if (observer->on_update)
		observer->on_update(&update, observer->context);
}

static void update_members(struct cohort *cohort, enum step step)
{
	struct analysis *analysis = analyzer_snapshot(cohort->analyzer);

	for (size_t i = 0; i < analysis->process_count; i++)
		update_member(cohort, analysis, i, step);
	analysis_free(analysis);
}

/* A quiet job writes seldom, and a stopped one never, so its clock is kept running meanwhile. */
static void announce(struct cohort *cohort, enum step step)
{
	int64_t trace_ns = analyzer_time(cohort->analyzer), now = now_ns();
	int64_t written_ns = analyzer_written_time(cohort->analyzer);
	int64_t job_ns = now + cohort->offset_ns;

	if (step == STEP_MORE)
		job_ns = written_ns = trace_ns;
	else if (written_ns != cohort->written_ns)
		job_ns = CLAMP(job_ns, written_ns, written_ns + READ_NS);
	if (trace_ns != cohort->trace_ns)
		cohort->moved_at_ns = now;
	cohort->trace_ns = trace_ns;
	cohort->written_ns = written_ns;
	cohort->offset_ns = job_ns - now;
	analyzer_announce(cohort->analyzer, job_ns, now - cohort->moved_at_ns > STUCK_NS);
}

enum step cohort_poll(struct cohort *cohort)
{
	const struct analysis_options options = {
		.threshold_ns = cohort->options->threshold_ns,
		.lists_suspects = cohort->options->lists_suspects,
		.following = true,
		.on_stall = tell_stall,
		.context = cohort,
	};
	int64_t until_ns = now_ns() + TURN_NS;
	enum step step;

	if (!cohort->analyzer)
		cohort->analyzer = analyzer_new(&cohort->sources, &options);
	do
		step = analyzer_step(cohort->analyzer);
	while (step == STEP_MORE && now_ns() < until_ns);
	cohort->has_caught_up |= step != STEP_MORE;
	announce(cohort, step);
	if (step == STEP_ENDED) {
		update_members(cohort, step);
	} else if (pace_begin(&cohort->snapshots)) {
		update_members(cohort, step);
		pace_end(&cohort->snapshots, SNAPSHOT_NS);
	}
	return step;
}

void cohort_flush(struct cohort *cohort)
{
	if (cohort->analyzer)
		analyzer_announce(cohort->analyzer, END_OF_TIME, true);
}
