/* The answer in JSON: the verdict, the ledger, the findings and the steps. */
#include "hang.h"
#include "json_parts.h"
#include "verdict.h"

static void write_accounts(yajl_gen json, const int64_t ns[ACCOUNT_COUNT])
{
	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		g_autofree char *key = g_strconcat(account_name(account), "_ns", NULL);

		json_ns(json, g_strdelimit(key, "-", '_'), ns[account]);
	}
}

static void write_ledger(yajl_gen json, const struct ledger *ledger)
{
	json_object(json, "ledger");
	json_ns(json, "span_ns", ledger->span_ns);
	write_accounts(json, ledger->ns);
	json_end_object(json);
	json_ns(json, "thinned_ns", ledger->thinned_ns);
	json_object(json, "ledger_error");
	write_accounts(json, ledger->error_ns);
	json_end_object(json);
}

static void write_finding(yajl_gen json, const struct finding *finding)
{
	json_object(json, NULL);
	json_text(json, "kind", account_name(finding->kind));
	json_text(json, "cause", cause_name(finding->cause));
	json_text(json, "confidence", confidence_name(finding->confidence));
	json_text(json, "culprit", finding->culprit);
	json_text(json, "place", finding->place);
	json_count(json, "count", finding->count);
	json_ns(json, "cost_ns", finding->cost_ns);
	json_ns(json, "error_ns", finding->error_ns);
	json_ns(json, "idle_ns", finding->idle_ns);
	json_index(json, "steps", finding->of_steps ? (int64_t)finding->steps : -1);
	json_index(json, "worst", finding->worst ? (int64_t)finding->worst->id : -1);
	json_ns(json, "worst_ns", finding->worst_ns);
	json_text(json, "step", finding->worst_step);
	json_count(json, "process", finding->process->index);
	json_text(json, "evidence", finding->evidence);
	json_count(json, "samples", finding->samples);
	json_text(json, "advice", finding->advice);
	json_end_object(json);
}

static void write_loop(yajl_gen json, const struct loop *loop)
{
	if (!loop->series) {
		json_null(json, "loop");
		return;
	}
	json_object(json, "loop");
	json_text(json, "series", loop->series);
	json_bool(json, "inferred", loop->inferred);
	json_count(json, "steps", loop->steps);
	json_count(json, "steady_steps", loop->steady_steps);
	json_ns(json, "usual_ns", loop->usual_ns);
	json_ns(json, "total_ns", loop->total_ns);
	json_end_object(json);
}

static void write_slow_step(yajl_gen json, const struct slow_step *step)
{
	json_object(json, NULL);
	json_text(json, "series", step->series);
	json_count(json, "number", step->number);
	json_count(json, "process", step->process->index);
	json_ns(json, "start_ns", step->start_ns);
	json_ns(json, "duration_ns", step->duration_ns);
	json_ns(json, "usual_ns", step->usual_ns);
	json_array(json, "parts");
	for (size_t i = 0; i < step->part_count; i++) {
		json_object(json, NULL);
		json_text(json, "cause", step->parts[i].cause);
		json_text(json, "culprit", step->parts[i].culprit);
		json_ns(json, "ns", step->parts[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void json_answer(yajl_gen json, const struct analysis *analysis)
{
	g_autofree char *verdict = verdict_sentence(analysis);

	json_text(json, "verdict", verdict);
	json_hang(json, analysis);
	write_ledger(json, &analysis->ledger);
	json_array(json, "findings");
	for (size_t i = 0; i < analysis->finding_count; i++)
		write_finding(json, &analysis->findings[i]);
	json_end_array(json);
	write_loop(json, &analysis->loop);
	json_array(json, "slow_steps");
	for (size_t i = 0; i < analysis->slow_step_count; i++)
		write_slow_step(json, &analysis->slow_steps[i]);
	json_end_array(json);
}
