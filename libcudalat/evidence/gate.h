/*
 * Keeps a fork or an exit from happening in the middle of something that we do. It is no lock:
 * entering never waits, it fails, and closing waits for a bounded time.
 */
#ifndef EVIDENCE_GATE_H
#define EVIDENCE_GATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct gate {
	atomic_int inside;
	atomic_int closers;
};

bool gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

/* Lets nobody else in, and waits up to `patience_ns` for those inside. Leaves errno alone. */
void gate_close(struct gate *gate, int64_t patience_ns);
/* The same, out of the budget that the waits of an exit share. */
void gate_close_for_exit(struct gate *gate, int64_t patience_ns);
void gate_reopen(struct gate *gate);

/* For a forked child, which has none of the threads that were inside or closing. */
void gate_reset(struct gate *gate);

/*
 * Around dl_iterate_phdr and libunwind: a child that was forked while another thread held the
 * loader's list would hang in its next dlopen.
 */
extern struct gate loader_gate;

#endif
