#include "trust.h"

#include <string.h>

#include "cost.h"
#include "errors.h"
#include "warnings.h"

/* More kinds than there are; a trace can hold anything. */
#define MAX_OMISSIONS 32
#define PROGRAM_CHARACTERS 80

/* The very first process may be a launcher, such as torchrun. */
static const struct process *first_worker(const struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->process_count; i++)
		if (analysis->processes[i]->totals.operations)
			return analysis->processes[i];
	return analysis->processes[0];
}

static struct figure paired_count(const struct totals *totals)
{
	return totals->operations && totals->paired == totals->operations
		       ? (struct figure){ "all" }
		       : format_count(totals->paired);
}

/* The program, its processes and GPU, and how long it was recorded. */
static GString *describe_job(const struct analysis *analysis)
{
	const struct process *first = first_worker(analysis);
	g_autofree char *program = abridge(first->program, PROGRAM_CHARACTERS);
	GString *text = g_string_new(program);
	/* Recordings may follow each other, as those of two attaches do. */
	int64_t longest_ns = analysis->wall_ns;

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];

		longest_ns = MAX(longest_ns, MAX(process->last_ns, analysis->silences[i].end_ns) -
						     process->first_ns);
	}
	if (analysis->process_count > 1)
		append_item(text, "%s", counted(analysis->process_count, "process").text);
	else
		append_item(text, "%s", process_label(first).text);
	if (analysis->process_count == 1 && first->host_pid > 0 && first->host_pid != first->pid)
		g_string_append_printf(text, " (host pid %d)", first->host_pid);
	if (first->device_count && *first->devices[0].name)
		append_item(text, "%s", first->devices[0].name);
	if (first->imported)
		append_item(text, "%s trace", first->mode);
	append_item(text, "%s", format_duration(longest_ns).text);
	return text;
}

GPtrArray *trace_items(const struct analysis *analysis)
{
	const struct totals *totals = &analysis->totals;
	enum measure measure = analysis->distributions[MEASURE_QUEUE].histogram.count
				       ? MEASURE_QUEUE
				       : MEASURE_CALL;
	const struct distribution *latency = &analysis->distributions[measure];
	GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
	char *cost = tracing_cost_item(analysis);

	g_ptr_array_add(items, g_string_free(describe_job(analysis), FALSE));
	if (totals->operations)
		g_ptr_array_add(items,
				g_strdup_printf("%s, %s paired",
						counted(totals->operations, "GPU operation").text,
						paired_count(totals).text));
	else
		g_ptr_array_add(items, g_strdup(counted(totals->calls, "call").text));
	if (latency->histogram.count)
		g_ptr_array_add(
			items,
			g_strdup_printf(
				"%s%s p50 %s, p99 %s", measure_name(measure),
				latency->kept_chunks_only ? "*" : "",
				format_duration(histogram_quantile(&latency->histogram, 0.5)).text,
				format_duration(histogram_quantile(&latency->histogram, 0.99))
					.text));
	if (cost)
		g_ptr_array_add(items, cost);
	return items;
}

char *job_summary(const struct analysis *analysis)
{
	const struct process *first = first_worker(analysis);
	GString *text = describe_job(analysis);

	if (wall_time(first, first->first_ns) > 0) {
		struct phrase began = date_and_time(wall_time(first, first->first_ns));

		g_string_append_printf(text, " from %.*s%s", (int)strcspn(began.text, "."),
				       began.text, strrchr(began.text, ' '));
	}
	return g_string_free(text, FALSE);
}

char *trust_summary(const struct analysis *analysis)
{
	const struct totals *totals = &analysis->totals;

	return g_strdup_printf("%s, %s, %s paired, %s dropped, %s",
			       counted(totals->calls, "call").text,
			       counted(totals->operations, "GPU operation").text,
			       paired_count(totals).text, format_count(totals->dropped).text,
			       counted(totals->bad_timestamps, "bad time").text);
}

const char *obstacle_to(const struct analysis *analysis, enum cudalat_capability capability)
{
	const struct blind_spot *spot =
		find_blind_spot(analysis, capability, &(struct affected){ 0 });

	return spot ? spot->reason : NULL;
}

static void add_missing_evidence(struct table *facts, const struct analysis *analysis)
{
	g_autoptr(GString) capabilities = g_string_new(NULL);

	for (enum cudalat_capability capability = 0; capability < CUDALAT_CAPABILITY_COUNT;
	     capability++) {
		struct affected affected = { 0 };
		const struct blind_spot *spot = find_blind_spot(analysis, capability, &affected);

		if (spot && !is_vital(capability))
			append_item(capabilities, "%s%s", capability_name(capability),
				    spot->whole_run ? which_processes(analysis, affected).text
						    : " at times");
	}
	if (capabilities->len)
		add_fact(facts, TONE_PLAIN, "cannot see", "%s", capabilities->str);
}

/* As when their table is full. */
static void add_stacks_that_ended(struct table *facts, const struct analysis *analysis)
{
	struct affected affected = { 0 };
	const struct blind_spot *spot =
		find_blind_spot(analysis, CUDALAT_CAPABILITY_STACKS, &affected);

	if (spot && !spot->whole_run)
		add_fact(facts, TONE_PLAIN, "incomplete", "stacks%s: %s",
			 which_processes(analysis, affected).text, spot->reason);
}

static bool omits(const struct process *process, const char *what)
{
	for (size_t i = 0; i < process->omission_count; i++)
		if (!strcmp(process->omissions[i].what, what))
			return true;
	return false;
}

static void add_omission(struct table *facts, const struct analysis *analysis,
			 const struct omission *omission)
{
	struct affected affected = { 0 };

	for (size_t i = 0; i < analysis->process_count; i++)
		if (omits(analysis->processes[i], omission->what))
			affected_add(&affected, analysis->processes[i]);
	add_fact(facts, TONE_PLAIN, "incomplete", "%s%s: %s", omission->what,
		 which_processes(analysis, affected).text, omission->reason);
}

static void add_omissions(struct table *facts, const struct analysis *analysis)
{
	g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];

		for (size_t j = 0; j < process->omission_count; j++)
			if (g_hash_table_size(said) < MAX_OMISSIONS &&
			    g_hash_table_add(said, (char *)process->omissions[j].what))
				add_omission(facts, analysis, &process->omissions[j]);
	}
}

struct table *doubt_facts(const struct analysis *analysis)
{
	struct table *facts = warning_facts(analysis);

	add_errors(facts, analysis);
	add_omissions(facts, analysis);
	return facts;
}

struct table *trust_facts(const struct analysis *analysis)
{
	struct table *facts = doubt_facts(analysis);

	add_missing_evidence(facts, analysis);
	add_stacks_that_ended(facts, analysis);
	add_tracing_cost(facts, analysis);
	add_doubtful_findings(facts, analysis);
	return facts;
}
