/* cudalat report: where the GPU's time went, and why. */
#include "cmd.h"
#include "input.h"
#include "output.h"
#include "util/units.h"

#define RANKINGS "lost|queue|call" /* in the order of enum ranking */
#define TEXT_TOP 10
#define PAGE_TOP 100
#define PAGE_TIMELINES 1000

static char *html, *top, *threshold, *by, *fail_over;
static struct window_texts window;
static gboolean json, details;

static const GOptionEntry options[] = {
	FLAG_OPTION("details", &details,
		    "Add every finding, the slow steps, the distributions, every group of "
		    "outliers, what tracing cost and all that could not be seen"),
	FLAG_OPTION("json", &json, "Print JSON, with times in nanoseconds"),
	VALUE_OPTION("html", 0, &html, "FILE",
		     "Write one page that works offline. An existing FILE is replaced only if it "
		     "is a page too"),
	VALUE_OPTION("top", 0, &top, "N",
		     "List N findings and outliers, or all with 0. By default: what fits one "
		     "screen; 10 with --by; 100 on a page; all with --details and in JSON"),
	THRESHOLD_OPTION(&threshold),
	WINDOW_OPTIONS(&window),
	VALUE_OPTION("by", 0, &by, RANKINGS,
		     "Order outliers by time lost (the default, which groups repeats), by time "
		     "queued or by time in the call. In text it implies --details"),
	VALUE_OPTION("fail-over", 0, &fail_over, "TIME",
		     "Exit with 1 if any one stall, or a hang, lost more than TIME. A limit under "
		     "the default threshold lowers that too"),
	G_OPTION_ENTRY_NULL,
};

struct request {
	void (*render)(FILE *file, const struct report *report);
	const char *path; /* NULL for standard output */
	struct analysis_options analysis;
	unsigned int ranking;
	uint64_t top;
	int64_t limit_ns; /* negative for none */
};

static const struct request usual = { .render = text_report, .top = TEXT_TOP, .limit_ns = -1 };

static int check_limit(const struct input *input, int64_t limit_ns)
{
	const struct outlier *worst = analysis_outlier(input->analysis, 1);
	const struct silence *hang = &input->analysis->silence;

	if (hang->process && hang->ns > limit_ns) {
		complain("the job hung for at least %s, which is over the limit of %s",
			 format_duration(hang->ns).text, format_duration(limit_ns).text);
		return STATUS_OVER_LIMIT;
	}
	if (worst && worst->lost_ns > limit_ns) {
		complain("outlier #1 lost %s, which is over the limit of %s",
			 format_duration(worst->lost_ns).text, format_duration(limit_ns).text);
		return STATUS_OVER_LIMIT;
	}
	/* A script may check only the status, so warn that a pass may have missed stalls. */
	input_warn(input);
	return STATUS_DONE;
}

static int serve(const struct request *request, char *const paths[], size_t count)
{
	g_auto(Input) input = { 0 };
	struct output output;
	struct report report;
	int status;

	if (!input_open(&input, paths, count) ||
	    !output_open(&output, request->path, "<", &input.sources))
		return STATUS_TROUBLE;
	if (!input_analyze(&input, request->analysis))
		return output_close(&output, false);
	report = input_report(&input, request->ranking, request->top ? request->top : SIZE_MAX);
	request->render(output.file, &report);
	status = output_close(&output, true);
	if (status == STATUS_DONE && request->limit_ns >= 0)
		return check_limit(&input, request->limit_ns);
	return status;
}

int report_traces(char *const paths[], size_t count)
{
	return serve(&usual, paths, count);
}

static int run(char **paths, size_t count)
{
	struct request request = usual;
	int64_t *threshold_ns = &request.analysis.threshold_ns;

	if (json && html)
		return complain("--json and --html exclude each other");
	if (top)
		request.render = text_findings;
	if (details || by) {
		request.render = text_details;
		request.top = by ? TEXT_TOP : 0;
	}
	if (json) {
		request.render = json_report;
		request.top = 0;
	}
	if (html) {
		request.render = html_report;
		request.path = html;
		request.top = PAGE_TOP;
		request.analysis.timelines = PAGE_TIMELINES;
	}
	if (!option_count("--top", top, &request.top) ||
	    !option_threshold(threshold, threshold_ns) ||
	    !option_window(&window, &request.analysis) ||
	    !option_choice("--by", by, RANKINGS, &request.ranking) ||
	    !option_duration("--fail-over", fail_over, &request.limit_ns))
		return STATUS_TROUBLE;
	/* A stall under the threshold would pass unseen. */
	if (request.limit_ns > 0 && request.limit_ns < *threshold_ns)
		return complain("--fail-over %s is under --threshold %s", fail_over, threshold);
	if (request.limit_ns > 0 && !threshold)
		*threshold_ns = MIN(request.limit_ns, ANALYSIS_DEFAULT_THRESHOLD_NS);
	return serve(&request, paths, count);
}

const struct verb report_verb = {
	.name = "report",
	.operands = "[TRACE...]",
	.summary = "Where the GPU's time went, and why",
	.options = options,
	.run = run,
};
