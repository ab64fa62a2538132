/* cudalat top: each process and GPU with its ledger, and the latest stalls, on one screen. */
#include <poll.h>
#include <unistd.h>

#include "cmd.h"
#include "endings.h"
#include "following.h"
#include "input.h"
#include "libcudalat/common/clock.h"
#include "render/screen.h"

#define DRAW_NS (250 * MS)

static char *hang, *over, *threshold;

static const GOptionEntry options[] = {
	HANG_OPTION(&hang),
	VALUE_OPTION("over", 0, &over, "TIME",
		     "List only the stalls that lost this much; by default 1ms"),
	THRESHOLD_OPTION(&threshold),
	G_OPTION_ENTRY_NULL,
};

static void show(struct live *live, struct screen_view *view, int endings)
{
	struct pollfd waits[] = { { endings, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	int64_t due_ns = 0;

	/* Keys come first, so that they act on what the screen shows. */
	while (!waits[0].revents && !(waits[1].revents & ~POLLIN) && screen_take_keys(view)) {
		bool has_caught_up = live_poll(live);

		if (waits[1].revents || now_ns() >= due_ns) {
			screen_draw(view, has_caught_up);
			due_ns = now_ns() + DRAW_NS;
		}
		poll(waits, G_N_ELEMENTS(waits), has_caught_up ? LIVE_POLL_MS : 0);
	}
}

static int run(char **paths, size_t count)
{
	struct live_options settings = { .lists_suspects = true };
	int64_t least_ns = NOTABLE_STALL_NS;
	struct screen_view *view;
	struct board board;
	struct error error;
	struct live *live;
	int endings;

	if (!option_live(threshold, hang, &settings) || !option_duration("--over", over, &least_ns))
		return STATUS_TROUBLE;
	board_init(&board, least_ns);
	settings.observer = board_observer(&board);
	live = live_open(paths, count, &settings, &error);
	/* Before curses, whose own handlers would wait for a stopped terminal. */
	endings = take_over_endings();
	view = live ? screen_open(&board, &error) : NULL;
	if (view) {
		show(live, view, endings);
		screen_close(view);
	}
	g_clear_pointer(&live, live_close);
	board_clear(&board);
	return view ? STATUS_DONE : complain("%s", error.text);
}

const struct verb top_verb = {
	.name = "top",
	.operands = "[TRACE...]",
	.summary = "A live view of each GPU's time and the latest stalls",
	.options = options,
	.run = run,
};
