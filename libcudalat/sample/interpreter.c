#include "interpreter.h"

#include <pthread.h>

#include "evidence/peek.h"
#include "evidence/python_layout.h"
#include "task.h"

/* A list that changes under us can lead in a circle. */
#define MAX_THREADS 4096
#define HINTS 64

/* CPython's struct _gil_runtime_state, from its second member on. */
struct gil {
	uintptr_t last_holder;
	int locked;
	unsigned long switch_number;
	pthread_cond_t condition;
	pthread_mutex_t mutex;
	pthread_cond_t switch_condition;
	pthread_mutex_t switch_mutex;
};

/* These only read a word of _PyRuntime, so they need no GIL. */
static uintptr_t interpreter(const struct python_layout *layout)
{
	return layout && layout->is_initialized() ? layout->main_interpreter() : 0;
}

static uintptr_t gil_address(void)
{
	const struct python_layout *layout = python_layout;
	uintptr_t main = interpreter(layout);

	if (!main)
		return 0;
	return (layout->minor < 12 ? layout->runtime : main) + layout->at.gil;
}

const char *gil_obstacle(void)
{
	uintptr_t address = gil_address(), interval_us;
	struct gil gil;

	if (!address)
		return python_is_here() ? "cudalat cannot read this Python's state" : NULL;
	interval_us = peek_word(address - sizeof(interval_us));
	if (!peek(&gil, address, sizeof(gil)) || gil.locked < -1 || gil.locked > 1 ||
	    !interval_us || interval_us > UINT32_MAX)
		return "this Python keeps it in an unusual place";
	return NULL;
}

bool gil_has_futex(uintptr_t address)
{
	uintptr_t gil = gil_address();

	return gil && address - gil < sizeof(struct gil);
}

static int32_t id_of(uintptr_t thread)
{
	return task_of_pthread(peek_word(thread + python_layout->at.pthread));
}

int32_t gil_holder(void)
{
	uintptr_t address = gil_address();
	struct gil gil;

	if (!address || !peek(&gil, address, sizeof(gil)) || gil.locked != 1)
		return 0;
	return id_of(gil.last_holder);
}

unsigned interpreter_threads(int32_t *tids, unsigned most)
{
	const struct python_layout *layout = python_layout;
	uintptr_t main = interpreter(layout);
	uintptr_t thread = main ? peek_word(main + layout->at.threads) : 0;
	unsigned count = 0;

	for (; thread && count < most; thread = peek_word(thread + layout->at.next_thread))
		tids[count++] = id_of(thread);
	return thread ? 0 : count;
}

bool interpreter_links(int32_t tid, bool is_running, struct python_links *links)
{
	/* The launching thread is often the oldest, and so the last in the list. */
	static struct hint {
		int32_t tid;
		uintptr_t thread;
	} hints[HINTS];
	const struct python_layout *layout = python_layout;
	uintptr_t main = interpreter(layout), thread;
	struct hint *hint = &hints[(uint32_t)tid % HINTS];

	links->count = links->outer_count = 0;
	if (!main)
		return false;
	if (hint->tid == tid && id_of(hint->thread) == tid &&
	    python_peek_links(hint->thread, is_running, links))
		return true;
	/* A thread can have several states, such as that of one which it is starting. */
	thread = peek_word(main + layout->at.threads);
	for (int i = 0; thread && i < MAX_THREADS; i++) {
		if (id_of(thread) == tid && python_peek_links(thread, is_running, links)) {
			*hint = (struct hint){ tid, thread };
			return true;
		}
		thread = peek_word(thread + layout->at.next_thread);
	}
	return false;
}

uint32_t interpreter_frames(int32_t tid, bool is_running, struct python_frame *frames,
			    uint32_t most)
{
	struct python_links links;

	interpreter_links(tid, is_running, &links);
	return python_describe_links(&links, frames, most);
}
