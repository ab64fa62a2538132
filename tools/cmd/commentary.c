#include "commentary.h"

#include <unistd.h>

#include "following.h"
#include "libcudalat/common/clock.h"
#include "output.h"
#include "render/events.h"
#include "util/complain.h"

/* In a storm of stalls, only the worst of each such time is told. */
#define LINE_NS (500 * MS)

struct commentary {
	struct live *live;
	GThread *thread;
	_Atomic bool is_over;
	char *worst; /* the line for the worst stall since the last was said; or NULL */
	int64_t worst_ns;
	int64_t due_ns;
};

/* Frees `line`. */
static void say(char *line)
{
	/* It takes the place of the line of progress, which must not wait behind it. */
	if (has_room(STDERR_FILENO, LINE_NS / MS))
		fprintf(stderr, "%scudalat: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", line);
	g_free(line);
}

static void take_event(struct live_event *event, struct symbols *symbols, void *pointer)
{
	struct commentary *commentary = pointer;

	if (event->kind == EVENT_HANG || event->kind == EVENT_RESUMED)
		say(event_line(symbols, event));
	if (event->kind != EVENT_STALL ||
	    event->stall.lost_ns < (commentary->worst ? commentary->worst_ns : NOTABLE_STALL_NS))
		return;
	g_free(commentary->worst);
	commentary->worst = event_line(symbols, event);
	commentary->worst_ns = event->stall.lost_ns;
}

static void *follow(void *pointer)
{
	struct commentary *commentary = pointer;

	while (!commentary->is_over) {
		bool has_caught_up = live_poll(commentary->live);

		if (commentary->worst && now_ns() >= commentary->due_ns) {
			say(g_steal_pointer(&commentary->worst));
			commentary->due_ns = now_ns() + LINE_NS;
		}
		if (has_caught_up)
			g_usleep(LIVE_POLL_MS * MS / US);
	}
	return NULL;
}

struct commentary *commentary_start(char *const folders[], size_t count)
{
	struct commentary *commentary = g_new0(struct commentary, 1);
	const struct live_options options = {
		.hang_ns = LIVE_DEFAULT_HANG_NS,
		.observer = { .on_event = take_event, .context = commentary },
	};
	struct error error = { "no thread can be started" };

	commentary->live = live_open(folders, count, &options, &error);
	if (commentary->live)
		commentary->thread = g_thread_try_new("cudalat-live", follow, commentary, NULL);
	if (commentary->thread)
		return commentary;
	complain("warning: stalls will show only in the report: %s", error.text);
	commentary_stop(commentary);
	return NULL;
}

void commentary_stop(struct commentary *commentary)
{
	commentary->is_over = true;
	if (commentary->thread)
		g_thread_join(commentary->thread);
	g_clear_pointer(&commentary->live, live_close);
	g_free(commentary->worst);
	g_free(commentary);
}
