/* Closes the ledger: what the findings and the short gaps leave of each GPU's span is unknown. */
#include <string.h>

#include "parts.h"
#include "util/units.h"

/* Launch-bound time accuses only above one part in this many of the span. */
#define LAUNCH_BOUND_PARTS 4
#define LAUNCH_BOUND_CULPRITS 3
/* What healthy jobs do too is a finding from one part in this many of the time after warm-up. */
#define OFTEN_NEEDED_PARTS 10
#define OFTEN_NEEDED_COUNT 3

static const char short_gaps_key[] = "short gaps";

const char *account_name(enum account account)
{
	static const char *const names[] = { "busy",	"stall",   "recurring", "launch-bound",
					     "waiting", "warm-up", "unknown" };

	return names[account];
}

/* Adds one process's GPUs to the span and the busy time, and any silence at its end. */
static void add_gpus(struct analysis *analysis, const struct summary *summary, GArray *findings,
		     const struct detector *detector)
{
	const struct idle *idle = &detector->idle;
	const struct process *process = analysis->processes[detector->order->model->process.index];
	struct ledger *ledger = &analysis->ledger;
	g_autofree struct usage *usage = g_memdup2(&idle->usage, sizeof(*usage));
	g_autoptr(GArray) tails = g_array_new(FALSE, FALSE, sizeof(struct interval));
	int64_t end_ns = silence_end(detector, process), silent_ns = 0;

	for (size_t i = 0; i <= G_N_ELEMENTS(idle->gpus); i++) {
		const struct gpu_time *time =
			i < G_N_ELEMENTS(idle->gpus) ? idle->gpus[i] : &idle->untimed;

		if (!time || !time->span.end)
			continue;

		struct interval span = idle_finish_usage(idle, time, usage);
		int64_t silent_from_ns =
			MAX(span.end, MIN(detector->order->progress.end_ns, end_ns));
		struct interval rest = { job_time(process, span.end),
					 job_time(process, silent_from_ns) };
		struct interval tail = { rest.end, job_time(process, end_ns) };

		accumulate(&ledger->span_ns, length(span));
		accumulate(&ledger->thinned_ns, overlap(process->thinned, span.start, span.end));
		accumulate(&ledger->ns[ACCOUNT_BUSY], time->busy->total);
		if (end_ns <= span.end ||
		    (time == &idle->untimed && detector->order->progress.operations))
			continue;
		/* While the process worked on its other GPUs, it was not silent. */
		accumulate(&ledger->span_ns, length(rest));
		usage_spread(usage, rest,
			     (struct usage_point){ .span_ns = length(rest),
						   .unknown_ns = length(rest) });
		g_array_append_val(tails, tail);
		accumulate(&silent_ns, length(tail));
	}
	accumulate(&ledger->span_ns, silent_ns);

	bool was_idle = silence_find(analysis, summary, findings, detector, silent_ns);

	for (size_t i = 0; i < tails->len; i++) {
		struct interval tail = g_array_index(tails, struct interval, i);

		usage_spread(usage, tail,
			     (struct usage_point){ .span_ns = length(tail),
						   .unknown_ns = was_idle ? 0 : length(tail) });
	}
	usage_merge(&analysis->usage, usage);
}

/* Moves time out of the unknown, as far as there is any. Returns how much. */
static int64_t enter(struct ledger *ledger, enum account account, int64_t ns)
{
	ns = CLAMP(ns, 0, ledger->ns[ACCOUNT_UNKNOWN]);
	ledger->ns[ACCOUNT_UNKNOWN] -= ns;
	ledger->ns[account] += ns;
	return ns;
}

static int compare_short_gaps(const void *a, const void *b)
{
	const struct action *left = *(struct action *const *)a, *right = *(struct action *const *)b;

	return left->short_gaps_ns != right->short_gaps_ns
		       ? COMPARE(right->short_gaps_ns, left->short_gaps_ns)
		       : COMPARE(left->first, right->first);
}

/* Kernels of one template have one brief name. */
static const char *name_culprits(struct analysis *analysis, const GPtrArray *actions)
{
	const char *names[LAUNCH_BOUND_CULPRITS + 1] = { NULL };
	size_t count = 0;

	for (size_t i = 0; i < actions->len && count < LAUNCH_BOUND_CULPRITS; i++) {
		const struct action *action = actions->pdata[i];

		if (action->short_gaps_ns && !g_strv_contains(names, action->name))
			names[count++] = action->name;
	}

	g_autofree char *list = g_strjoinv(", ", (char **)names);

	return count ? keep_text(analysis, g_strconcat("the launches of ", list, NULL)) : NULL;
}

/* Copies and sets may have none. */
static const struct stack *first_stack(const GPtrArray *actions)
{
	for (size_t i = 0; i < MIN(actions->len, LAUNCH_BOUND_CULPRITS); i++) {
		const struct action *action = actions->pdata[i];

		if (action_stack(action) && action->short_gaps_ns)
			return action_stack(action);
	}
	return NULL;
}

/* One finding, in the words of the process that has most of them. */
static void add_short_gaps(struct analysis *analysis, const struct summary *summary,
			   GArray *findings, enum account kind)
{
	struct finding finding = { .kind = kind,
				   .cause = cause_of_short_gaps(),
				   .confidence = CONFIDENCE_MEASURED,
				   .key = short_gaps_key };
	const struct detector *most = NULL;
	int64_t most_ns = 0;

	for (size_t i = 0; i < summary->processes->len; i++) {
		const struct process_summary *process = summary->processes->pdata[i];
		struct short_gaps gaps = process->steady.warm_up.short_gaps;

		if (kind != ACCOUNT_WARM_UP)
			gaps = (struct short_gaps){ process->detector->idle.short_gaps.ns - gaps.ns,
						    process->detector->idle.short_gaps.count -
							    gaps.count };
		accumulate(&finding.cost_ns, gaps.ns);
		finding.count += gaps.count;
		if (summary->on_stall)
			shares_add(&finding.shares, (struct gpu_share){ i, ALL_GPUS, gaps.ns });
		if (gaps.ns > most_ns) {
			most_ns = gaps.ns;
			most = process->detector;
			finding.process = analysis->processes[i];
		}
	}
	finding.cost_ns = finding.idle_ns = enter(&analysis->ledger, kind, finding.cost_ns);
	if (!most || !finding.cost_ns) {
		g_clear_pointer(&finding.shares, g_array_unref);
		return;
	}

	g_autoptr(GPtrArray) actions = id_table_records(&most->loop.actions);

	g_ptr_array_sort(actions, compare_short_gaps);

	const struct stack *stack = kind != ACCOUNT_WARM_UP ? first_stack(actions) : NULL;
	const char *advice = framework_advice(stack, ACTIVITY_LAUNCHING);

	finding.worst_ns = most_ns;
	if (kind != ACCOUNT_WARM_UP) {
		finding.culprit = name_culprits(analysis, actions);
		finding.advice = advice ? advice : cause_advice(finding.cause);
	}
	finding_set_place(analysis, summary, &finding, stack, "between launches");
	g_array_append_val(findings, finding);
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *left = a, *right = b;

	return left->accuses != right->accuses ? COMPARE(right->accuses, left->accuses)
					       : COMPARE(right->cost_ns, left->cost_ns);
}

static void describe_short_gaps(struct analysis *analysis, struct finding *finding)
{
	int64_t mean_ns = finding->cost_ns / (int64_t)MAX(finding->count, 1);

	finding->steps = finding->count;
	finding->worst_ns = mean_ns;
	finding->evidence = keep_text(
		analysis,
		g_strdup_printf(
			"the GPU was idle in %s gaps under the threshold, for %s on average",
			format_count(finding->count).text, format_duration(mean_ns).text));
}

static void finish(struct analysis *analysis, struct finding *finding)
{
	if (finding->key == short_gaps_key)
		describe_short_gaps(analysis, finding);
	finding->accuses = finding->kind == ACCOUNT_STALL || finding->kind == ACCOUNT_RECURRING ||
			   (finding->kind == ACCOUNT_LAUNCH_BOUND &&
			    finding->cost_ns > analysis->ledger.span_ns / LAUNCH_BOUND_PARTS);
	finding->of_steps = finding->kind == ACCOUNT_WARM_UP ? 0 : analysis->loop.steady_steps;
	/* A finding that has a portion of some gaps has been given the steps of all. */
	finding->steps = MIN(finding->steps, MIN(finding->of_steps, finding->count));
}

/* Thinning keeps stalls, so these are counted only outside a thinned stretch. */
static bool is_negligible(const struct analysis *analysis, const struct finding *finding)
{
	const struct ledger *ledger = &analysis->ledger;
	int64_t seen_ns = ledger->span_ns - MAX(ledger->ns[ACCOUNT_WARM_UP], ledger->thinned_ns);

	return cause_has(finding->cause, TRAIT_OFTEN_NEEDED) &&
	       (finding->count < OFTEN_NEEDED_COUNT ||
		finding->cost_ns < seen_ns / OFTEN_NEEDED_PARTS);
}

/* The thinned stretch is taken to be like the rest. Nothing shows that, so all of it is error. */
static void extend_over_thinned(const struct ledger *ledger, struct finding *finding)
{
	int64_t seen_ns = ledger->span_ns - ledger->thinned_ns - ledger->ns[ACCOUNT_WARM_UP];

	if (!cause_has(finding->cause, TRAIT_OFTEN_NEEDED) || !ledger->thinned_ns)
		return;

	double factor = (double)ledger->thinned_ns / (double)MAX(seen_ns, MAX(finding->cost_ns, 1));

	finding->error_ns = (int64_t)((double)finding->cost_ns * factor);
	finding->count += (uint64_t)MIN((double)finding->count * factor, (double)END_OF_TIME);
	accumulate(&finding->cost_ns, finding->error_ns);
}

void ledger_list_findings(struct analysis *analysis, GArray *findings)
{
	for (size_t i = findings->len; !analysis->sums && i--;) {
		struct finding *finding = &g_array_index(findings, struct finding, i);

		if (!is_negligible(analysis, finding)) {
			extend_over_thinned(&analysis->ledger, finding);
			continue;
		}
		g_clear_pointer(&finding->shares, g_array_unref);
		g_clear_pointer(&finding->estimates, g_array_unref);
		g_free(finding->frames);
		g_array_remove_index(findings, i);
	}
	for (size_t i = 0; !analysis->sums && i < findings->len; i++)
		finish(analysis, &g_array_index(findings, struct finding, i));
	/* It is stable, so equal costs stay in the order of their worst instances. */
	g_array_sort(findings, compare_findings);
	analysis->finding_count = findings->len;
	analysis->findings = (struct finding *)g_array_free(findings, FALSE);
}

/* Findings of one account that share a stratum err in opposite directions, so it is less than their
 * sum. */
static void find_errors(struct ledger *ledger, GArray *findings)
{
	GArray *estimates[ACCOUNT_COUNT] = { NULL };

	for (size_t i = 0; i < findings->len; i++) {
		struct finding *finding = &g_array_index(findings, struct finding, i);

		finding->error_ns = estimates_error(finding->estimates);
		if (finding->idle_ns > finding->cost_ns / 2)
			estimates_merge(&estimates[finding->kind], finding->estimates);
		g_clear_pointer(&finding->estimates, g_array_unref);
	}
	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		ledger->error_ns[account] = estimates_error(estimates[account]);
		g_clear_pointer(&estimates[account], g_array_unref);
	}
}

void ledger_close(struct analysis *analysis, const struct summary *summary,
		  const struct accounts *accounts)
{
	GArray *findings = findings_merge(analysis, summary, accounts);
	struct ledger *ledger = &analysis->ledger;

	analysis->silences = g_new0(struct silence, analysis->process_count);
	for (size_t i = 0; i < summary->processes->len; i++)
		add_gpus(analysis, summary, findings,
			 ((struct process_summary *)summary->processes->pdata[i])->detector);
	ledger->ns[ACCOUNT_BUSY] = MIN(ledger->ns[ACCOUNT_BUSY], ledger->span_ns);
	ledger->ns[ACCOUNT_UNKNOWN] = ledger->span_ns - ledger->ns[ACCOUNT_BUSY];
	for (size_t i = 0; i < findings->len; i++) {
		struct finding *finding = &g_array_index(findings, struct finding, i);

		finding->idle_ns = enter(ledger, finding->kind, finding->idle_ns);
	}
	find_errors(ledger, findings);
	/* These come last, since another stream's work often fills a short gap afterwards. */
	add_short_gaps(analysis, summary, findings, ACCOUNT_WARM_UP);
	add_short_gaps(analysis, summary, findings, ACCOUNT_LAUNCH_BOUND);
	ledger_list_findings(analysis, findings);
}
