/*
 * Borrowing a sleeping thread of another process, to run a few instructions on it.
 *
 * The thread's state is first laid on its stack as a signal frame, and everything that it is made
 * to run returns into that frame. So it finds its own way back if cudalat dies at any moment.
 */
#ifndef ATTACH_BORROW_H
#define ATTACH_BORROW_H

#include "glibc.h"

struct borrowed;

/* Waits a while for a thread to reach a safe point. `memory` is /proc/PID/mem, writable. */
struct borrowed *borrow_thread(const struct target *target, int memory, const struct glibc *glibc,
			       struct error *error);

/* Copies a short text to the thread's stack, in place of the last. Returns its address, or 0. */
uint64_t borrowed_text(struct borrowed *thread, const char *text);

/* The call's result or negative errno; -ESRCH if the thread is gone or does not answer. */
long borrowed_system_call(struct borrowed *thread, long number, const uint64_t arguments[6]);

/* Runs code that ends in `syscall; ret`, as a function. Returns its last call's first argument. */
long borrowed_run(struct borrowed *thread, uint64_t code, uint64_t argument);

/* The thread takes up its system call where it was interrupted. */
void give_back(struct borrowed *thread);

#endif
