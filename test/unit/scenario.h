/* Builds one process's events by acting out a small CUDA program, and analyses them. */
#ifndef TEST_SCENARIO_H
#define TEST_SCENARIO_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/analyzer.h"

/* Last: its macro fail() has the name of one of the tool's functions. */
#include <cmocka.h>

#define MAIN_THREAD 100
#define OTHER_THREAD 101
#define USUAL_CALL_NS (4 * US)
#define USUAL_DELAY_NS (2 * US)
/* What the analysis takes as the usual delay and wake. */
#define FLOOR_NS (3 * US)
#define GPU_CAPACITY 264

/* A, B and C are non-blocking. Users see each as its id plus 10. */
enum {
	STREAM_A = 1,
	STREAM_B,
	STREAM_C,
	LEGACY,
	BLOCKING,
	UNKNOWN_KIND,
	STREAMS
};

/* Kernels are named "k1" and so on, but for these. */
enum {
	KERNELS = 8,
	FAT_KERNEL = KERNELS,
	ALL_REDUCE,
	SEND_RECV
};

struct scenario {
	GArray *definitions, *calls, *operations, *evidence;
	int64_t now; /* the main thread's clock: each call begins then, and moves it on */
	int64_t stream_end[STREAMS];
	uint64_t correlation;
	bool launched[SEND_RECV + 1];
	bool calls_only;
	uint32_t shuffle; /* if not 0, seeds a shuffle of the records between two watermarks */
	bool cut;	  /* it does not end in good order */
	struct cudalat_process process;
	int64_t wall_offset_ns;
	bool blind[CUDALAT_CAPABILITY_COUNT];
};

/* Each call is of the api whose id is its class. Zeros stand for what is usual. */
struct act {
	enum cudalat_class api;
	int32_t tid; /* another thread's call does not move the clock */
	uint32_t stream, kernel;
	uint64_t value;
	uint8_t flags;
	uint16_t result;
	int64_t at, call; /* when it is entered, and how long it takes */

	/* Its work starts `delay` after the call, its stream and `after`; or else at `start`. */
	int64_t after, delay, start, run;
	/* Without it, a kernel that is given a longer run is also larger, and so not a slow one. */
	uint64_t size;
	uint16_t channel, work_flags;
	uint8_t kind, memory;
	bool no_record;
};

/* When it all happened. */
struct acted {
	int64_t enter, exit, start, end;
	uint64_t correlation;
};

struct scenario *scenario_new(void);
/* With a program that has long been in a loop over kernels 1 to 3, and every usual call. */
struct scenario *scenario_warm(void);
/* Seeds a random program. See `shuffle` above. */
struct scenario *random_scenario(uint32_t seed, uint32_t shuffle);
void scenario_loop(struct scenario *scenario, int rounds);

struct acted scenario_call(struct scenario *scenario, struct act act);
struct acted scenario_launch(struct scenario *scenario, struct act act);
/* Returns `delay` after the stream's work has ended, or all streams'. */
struct acted scenario_sync(struct scenario *scenario, struct act act);

#define CALL(scenario, class, ...) \
	scenario_call(scenario, (struct act){ .api = CUDALAT_CLASS_##class, __VA_ARGS__ })
#define LAUNCH(scenario, ...) \
	scenario_launch(scenario, (struct act){ .api = CUDALAT_CLASS_LAUNCH, __VA_ARGS__ })
#define START(scenario, class, ...) \
	scenario_launch(scenario, (struct act){ .api = CUDALAT_CLASS_##class, __VA_ARGS__ })
#define SYNC(scenario, class, ...) \
	scenario_sync(scenario, (struct act){ .api = CUDALAT_CLASS_##class##_SYNC, __VA_ARGS__ })

/* An event that is written once the watermark has passed `when`. */
void scenario_add(struct scenario *scenario, int64_t when, const struct cudalat_event *event);
#define EVENT(scenario, when, NAME, name, ...) \
	scenario_add(                          \
		scenario, when,                \
		&(struct cudalat_event){ .type = CUDALAT_EVENT_##NAME, .name = { __VA_ARGS__ } })

/* Evidence comes a second late. */
#define SPAN(scenario, KIND, from, to, ...)                                            \
	EVENT(scenario, (to) + SECOND, SPAN, span, .start_ns = (from), .end_ns = (to), \
	      .kind = CUDALAT_SPAN_##KIND, __VA_ARGS__)
#define THREAD_TIME(scenario, from, to, ...)                                         \
	EVENT(scenario, (to) + SECOND, THREAD_TIME, thread_time, .start_ns = (from), \
	      .end_ns = (to), .tid = MAIN_THREAD, __VA_ARGS__)

/* All its events, as a source would give them. */
GArray *scenario_events(struct scenario *scenario);
void scenario_free(struct scenario *scenario);

/* A source that says "not yet" past the first `written` of its events. */
struct replay {
	struct source source;
	const GArray *events;
	size_t next, written;
};

struct replay replay_of(const GArray *events, size_t written);

/* `options` may be NULL. */
struct analysis *analyze_events(GArray *const events[], size_t count,
				const struct analysis_options *options);
/* These free the scenarios. The analysis lasts until the next one, or the program's end. */
const struct analysis *analyze_all(struct scenario *const scenarios[], size_t count,
				   const struct analysis_options *options);
const struct analysis *analyze_one(struct scenario *scenario);

/* The worst outlier, which must be there. */
const struct outlier *worst(const struct analysis *analysis);
/* The outlier of this launch and phase, or NULL. */
const struct outlier *outlier_of(const struct analysis *analysis, struct acted acted,
				 enum phase phase);

/* The plain build checks every seed. The sanitized one, which is five times slower, a fifth. */
#ifdef __SANITIZE_ADDRESS__
#define SEEDS_OF(count) ((count) / 5)
#else
#define SEEDS_OF(count) (count)
#endif

#define assert_near(value, expected, slack) \
	assert_true(ABS((int64_t)(value) - (int64_t)(expected)) <= (slack))

#define MARK(s, KIND, ...)                                                                        \
	EVENT(s, (s)->now, MARK, mark, (s)->now, .tid = MAIN_THREAD, .kind = CUDALAT_MARK_##KIND, \
	      __VA_ARGS__)

#endif
