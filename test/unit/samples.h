/* Acts out the sampler in a scenario. */
#ifndef TEST_SAMPLES_H
#define TEST_SAMPLES_H

#include "scenario.h"

/* Defines a stack from "function file:line;…", the innermost first, and returns its id. */
uint32_t python_stack(struct scenario *s, const char *frames);
/* One that also has a native frame in `library`. */
uint32_t stack_in(struct scenario *s, const char *library, const char *frames);

/* Zeros stand for the main thread, and for a state that fits the wait. */
typedef struct cudalat_sample instant[4];

/*
 * The thread makes no call for `ns`, and is sampled meanwhile as the first of `seen` says. Those
 * that follow, up to one with no `tid`, are taken with it.
 */
void pass_time(struct scenario *s, int64_t ns, const instant seen);
#define PASS(s, ns, ...) pass_time(s, ns, (instant){ __VA_ARGS__ })
#define WAITS(WHAT, call, where) \
	.wait = CUDALAT_WAIT_##WHAT, .system_call = (call), .stack = (where)
#define OTHER(ROLE, thread) .role = CUDALAT_ROLE_##ROLE, .tid = (thread)

/* The same for a short gap, in the middle of which it happens to be found running in `stack`. */
void pass_briefly(struct scenario *s, int64_t ns, uint32_t stack);

/* A launch and a synchronize. */
struct acted step(struct scenario *s);
/* So many, of 1 ms each. */
void steps(struct scenario *s, int count);
/* A scenario whose loop is already steady. */
struct scenario *steady_loop(void);

/* Lets the loop run on, and analyses it. The findings that accuse come first. */
const struct finding *findings_of(struct scenario *s, size_t *accusing);
/* With a cost within a tenth of `ns`. */
void expect_finding(const struct finding *finding, enum account kind, const char *cause, int64_t ns,
		    const char *place);

#endif
