/* cudalat watch: prints stalls and hangs as they are judged, and serves metrics. */
#include <poll.h>
#include <unistd.h>

#include "cmd.h"
#include "endings.h"
#include "following.h"
#include "input.h"
#include "live/server.h"
#include "output.h"
#include "render/events.h"

static char *place, *hang, *over, *threshold;
static gboolean json;

static const GOptionEntry options[] = {
	FLAG_OPTION("json", &json, "Print a line of JSON for each event"),
	VALUE_OPTION("listen", 0, &place, "ADDRESS:PORT",
		     "Serve Prometheus metrics at /metrics; a PORT alone is on 127.0.0.1"),
	HANG_OPTION(&hang),
	VALUE_OPTION("over", 0, &over, "TIME",
		     "Print only the stalls that lost this much; the metrics still count all"),
	THRESHOLD_OPTION(&threshold),
	G_OPTION_ENTRY_NULL,
};

struct watch {
	int64_t least_ns;
	struct metrics *metrics;
	struct server *server; /* or NULL */
};

static void print_event(struct live_event *event, struct symbols *symbols, void *pointer)
{
	struct watch *watch = pointer;
	g_autofree char *line = NULL;

	if (event->kind == EVENT_STALL && event->stall.lost_ns < watch->least_ns)
		return;
	if (json) {
		event_json(symbols, stdout, event);
		return;
	}
	line = event_line(symbols, event);
	puts(line);
}

static void count_update(const struct live_update *update, void *pointer)
{
	struct watch *watch = pointer;

	if (watch->server)
		metrics_update(watch->metrics, update);
}

static void warn(const char *text, G_GNUC_UNUSED void *unused)
{
	complain("warning: left out %s", text);
}

/* Until a signal comes, or nobody reads the output. */
static int follow(struct live *live, struct metrics *metrics, int endings)
{
	struct pollfd waits[] = { { endings, POLLIN, 0 }, { STDOUT_FILENO, 0, 0 } };
	bool has_caught_up;

	do {
		has_caught_up = live_poll(live);
		if (has_caught_up)
			metrics_note_caught_up(metrics);
	} while (fflush(stdout) == 0 &&
		 poll(waits, G_N_ELEMENTS(waits), has_caught_up ? LIVE_POLL_MS : 0) <= 0);
	/* A script stops it just after its job, whose end is then still unread. */
	live_poll(live);
	live_flush(live);
	return finish_standard_output();
}

static int serve(struct watch *watch, struct live *live, int endings)
{
	struct error error;
	int status;

	if (place && !(watch->server = server_start(place, watch->metrics, &error)))
		return complain("--listen: %s", error.text);
	if (place)
		complain("serving %s", server_url(watch->server));
	status = follow(live, watch->metrics, endings);
	g_clear_pointer(&watch->server, server_stop);
	return status;
}

static int run(char **paths, size_t count)
{
	struct watch watch = { 0 };
	struct live_options settings = { .observer = { print_event, count_update, warn, &watch } };
	struct error error;
	struct live *live;
	int status;

	if (!option_live(threshold, hang, &settings) ||
	    !option_duration("--over", over, &watch.least_ns))
		return STATUS_TROUBLE;
	live = live_open(paths, count, &settings, &error);
	if (!live)
		return complain("%s", error.text);
	watch.metrics = metrics_new();
	status = serve(&watch, live, take_over_endings());
	live_close(live);
	metrics_free(watch.metrics);
	return status;
}

const struct verb watch_verb = {
	.name = "watch",
	.operands = "[TRACE...]",
	.summary = "Print stalls and hangs as they come, and serve metrics",
	.options = options,
	.run = run,
};
