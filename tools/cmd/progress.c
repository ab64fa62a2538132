#include "progress.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_US 500000
#define EVERY_US 200000
#define ERASE_REST "\033[K"

static GThread *painter;
static GAsyncQueue *stop;
static int percent; /* atomic; negative while unknown */

static void *paint(G_GNUC_UNUSED void *unused)
{
	int64_t began_us = g_get_monotonic_time();
	bool shown = false;

	for (; !g_async_queue_timeout_pop(stop, shown ? EVERY_US : QUIET_US); shown = true) {
		int done = g_atomic_int_get(&percent);

		if (done >= 0)
			fprintf(stderr, "\rcudalat: analysing, %d%%" ERASE_REST, done);
		else
			fprintf(stderr, "\rcudalat: reading, %.0f s" ERASE_REST,
				(double)(g_get_monotonic_time() - began_us) / G_USEC_PER_SEC);
	}
	if (shown)
		fputs("\r" ERASE_REST, stderr);
	return NULL;
}

void progress_begin(void)
{
	if (!isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
		return;
	g_atomic_int_set(&percent, -1);
	stop = g_async_queue_new();
	painter = g_thread_try_new("progress", paint, NULL, NULL);
}

void progress_set(double done, G_GNUC_UNUSED void *unused)
{
	g_atomic_int_set(&percent, (int)(100 * done));
}

void progress_end(void)
{
	if (painter) {
		g_async_queue_push(stop, painter);
		g_thread_join(g_steal_pointer(&painter));
	}
	g_clear_pointer(&stop, g_async_queue_unref);
}
