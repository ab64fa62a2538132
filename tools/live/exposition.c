#include "exposition.h"

#include <inttypes.h>
#include <stdio.h>

#include "util/safe.h"

#define MAX_LABEL_BYTES 128

struct sample {
	GString *page;
	const char *name;
	const struct label_set *set;
};

static void add_text_label(GString *labels, const char *name, const char *text)
{
	g_autofree char *cut = g_strndup(text, whole_characters(text, MAX_LABEL_BYTES));
	g_autofree char *safe = safe_text(cut);

	g_string_append_printf(labels, "%s=\"", name);
	for (const char *at = safe; *at; at++) {
		if (*at == '\\' || *at == '"')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	g_string_append_c(labels, '"');
}

static void add_index_label(GString *labels, const char *name, int index)
{
	g_string_append_printf(labels, index < 0 ? ",%s=\"\"" : ",%s=\"%d\"", name, index);
}

char *labels_of(const struct process *process, int ordinal)
{
	GString *labels = g_string_new(NULL);

	add_text_label(labels, "program", process->program);
	add_index_label(labels, "rank", process->rank);
	add_index_label(labels, "gpu", ordinal);
	add_text_label(labels, ",container", process->container);
	return g_string_free(labels, FALSE);
}

static void begin_line(const struct sample *sample, const char *suffix, const char *more_labels)
{
	g_string_append_printf(sample->page, "%s%s{%s%s} ", sample->name, suffix,
			       sample->set->labels, more_labels);
}

static void add_count(const struct sample *sample, const char *suffix, const char *more_labels,
		      int64_t count)
{
	begin_line(sample, suffix, more_labels);
	g_string_append_printf(sample->page, "%" PRId64 "\n", count);
}

static void add_seconds(const struct sample *sample, const char *suffix, const char *more_labels,
			int64_t ns)
{
	begin_line(sample, suffix, more_labels);
	g_string_append_printf(sample->page, "%" PRId64 ".%09" PRId64 "\n", (int64_t)(ns / SECOND),
			       (int64_t)(ns % SECOND));
}

static void add_account(const struct sample *sample, enum account account, int cause, int64_t ns)
{
	char labels[96];

	snprintf(labels, sizeof(labels), ",account=\"%s\",cause=\"%s\"", account_name(account),
		 cause == NO_CAUSE ? "" : cause_name(cause));
	add_seconds(sample, "", labels, ns);
}

/* rate() misses a series' first value, so what may happen just once is there from the start. */
static bool starts_at_zero(enum account account, int cause)
{
	return (cause == NO_CAUSE) != account_has_causes(account) &&
	       (cause == NO_CAUSE || account == ACCOUNT_STALL);
}

static void add_gpu_seconds(const struct sample *sample)
{
	const struct figures *total = &sample->set->counters.total;

	for (int account = 0; account < ACCOUNT_COUNT; account++)
		for (int cause = 0; cause <= NO_CAUSE; cause++)
			if (total->gpu_ns[account][cause] || starts_at_zero(account, cause))
				add_account(sample, account, cause, total->gpu_ns[account][cause]);
}

static void add_revised_seconds(const struct sample *sample)
{
	const struct figures *revised = &sample->set->counters.revised;

	for (int account = 0; account < ACCOUNT_COUNT; account++)
		for (int cause = 0; cause <= NO_CAUSE; cause++)
			if (revised->gpu_ns[account][cause])
				add_account(sample, account, cause,
					    revised->gpu_ns[account][cause]);
}

static void add_stalls(const struct sample *sample)
{
	char label[64];

	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		snprintf(label, sizeof(label), ",cause=\"%s\"", cause_name(cause));
		add_count(sample, "", label, sample->set->counters.total.stalls[cause]);
	}
}

static void add_histogram(const struct sample *sample, const struct buckets *buckets,
			  int64_t first_ns)
{
	int64_t count = 0;
	char label[32];

	for (int i = 0; i < BUCKET_BOUNDS; i++) {
		snprintf(label, sizeof(label), ",le=\"%g\"",
			 (double)bucket_bound(first_ns, i) / SECOND);
		accumulate(&count, buckets->counts[i]);
		add_count(sample, "_bucket", label, count);
	}
	accumulate(&count, buckets->counts[BUCKET_BOUNDS]);
	add_count(sample, "_bucket", ",le=\"+Inf\"", count);
	add_seconds(sample, "_sum", "", buckets->sum_ns);
	add_count(sample, "_count", "", count);
}

static void add_queues(const struct sample *sample)
{
	add_histogram(sample, &sample->set->counters.total.queues, FIRST_QUEUE_BOUND_NS);
}

static void add_steps(const struct sample *sample)
{
	add_histogram(sample, &sample->set->counters.total.steps, FIRST_STEP_BOUND_NS);
}

static void add_operations(const struct sample *sample)
{
	add_count(sample, "", "", sample->set->counters.total.operations);
}

static void add_dropped(const struct sample *sample)
{
	add_count(sample, "", "", sample->set->counters.total.dropped);
}

static void add_silence(const struct sample *sample)
{
	add_seconds(sample, "", "", sample->set->gauges.silent_ns);
}

static void add_processes(const struct sample *sample)
{
	add_count(sample, "", "", sample->set->gauges.processes);
}

static void add_hung(const struct sample *sample)
{
	add_count(sample, "", "", sample->set->gauges.hung);
}

static const struct family {
	const char *name, *type;
	bool of_gpus; /* or else of processes */
	void (*add)(const struct sample *sample);
	const char *help;
} families[] = {
	{ "cudalat_gpu_seconds_total", "counter", true, add_gpu_seconds,
	  "The GPU's time, by account and cause." },
	{ "cudalat_gpu_revised_seconds", "gauge", true, add_revised_seconds,
	  "The part of cudalat_gpu_seconds_total that later verdicts have moved elsewhere." },
	{ "cudalat_stalls_total", "counter", true, add_stalls, "Outliers that lost time." },
	{ "cudalat_queue_seconds", "histogram", false, add_queues,
	  "From a launch's return to the start of its work." },
	{ "cudalat_step_seconds", "histogram", false, add_steps, "The steps of the main loop." },
	{ "cudalat_operations_total", "counter", false, add_operations,
	  "Kernels, copies, sets and graphs." },
	{ "cudalat_dropped_total", "counter", false, add_dropped,
	  "Calls and device records that the recording lost." },
	{ "cudalat_silent_seconds", "gauge", false, add_silence,
	  "Time since the last GPU work, or 0 if the job has nothing to do." },
	{ "cudalat_processes", "gauge", false, add_processes, "Processes that have not ended." },
	{ "cudalat_hung_processes", "gauge", false, add_hung, "Those of them that hang." },
};

static void begin_family(GString *page, const char *name, const char *type, const char *help)
{
	g_string_append_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_behind(GString *page, int64_t ns)
{
	static const char name[] = "cudalat_watch_behind_seconds";

	begin_family(page, name, "gauge", "Time since the watcher had last read all there was.");
	g_string_append_printf(page, "%s %.3f\n", name, (double)ns / SECOND);
}

char *exposition_of(const GPtrArray *sets, int64_t behind_ns)
{
	GString *page = g_string_new(NULL);

	add_behind(page, behind_ns);
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		const struct family *family = &families[i];

		begin_family(page, family->name, family->type, family->help);
		for (size_t j = 0; j < sets->len; j++) {
			const struct label_set *set = sets->pdata[j];

			if (family->of_gpus ? set->has_gpus : set->has_processes)
				family->add(&(struct sample){ page, family->name, set });
		}
	}
	return g_string_free(page, FALSE);
}
