/*
 * Gets a running thread's registers and a copy of its stack, which only the thread itself can give.
 *
 * A timer on the thread's CPU clock sends it a signal. The kernel acts on such a timer only when
 * the thread returns to user code, so no system call is interrupted. An exec ends timers, and drops
 * their pending signals.
 */
#ifndef SAMPLE_CAPTURE_H
#define SAMPLE_CAPTURE_H

#include "base/bell.h"
#include "position.h"
#include "unwind.h"

struct capture;

/* These record the capability. `done` is rung for each capture that comes. */
void captures_start(struct bell *done);
void captures_stop(void);

/* It comes at the kernel's next tick in which the thread runs. NULL if that would not be safe. */
struct capture *capture_request(int32_t tid);

/* When it came; 0 if it has not, and cannot be unwound yet. */
int64_t capture_time(const struct capture *capture);
/* The thread's, as it came. */
struct position capture_position(const struct capture *capture);
void capture_unwind(const struct capture *capture, struct native_stack *stack);

/* Whether it came or not. Takes NULL too. */
void capture_end(struct capture *capture);

#endif
