/*
 * A signal that the job cannot see: SIGSETXID, by which glibc has all threads change their user.
 *
 * glibc keeps it out of every mask and set, and refuses to tell or change its handler. So the job
 * can neither catch it, wait for it nor leave it pending, and nobody else sends it. Any signal that
 * the job could use would fail in one of these ways; even a handler for an ignored one would let
 * other senders interrupt its sleeps. glibc's own handler ignores a timer's signal, so one that
 * comes late does nothing.
 */
#ifndef SAMPLE_BORROWED_SIGNAL_H
#define SAMPLE_BORROWED_SIGNAL_H

#include <stdbool.h>
#include <ucontext.h>

#define BORROWED_SIGNAL 33

/* Gets the timer's `sival_int`. It runs with all signals blocked that have a handler. */
typedef void timer_handler(int value, const ucontext_t *context);

/*
 * Before each timer is set. From then on timers' signals go to `handler`, and the rest to glibc.
 * False if glibc has no handler, or something else has replaced ours.
 */
bool signal_borrow(timer_handler *handler);

void signal_give_back(void);

#endif
