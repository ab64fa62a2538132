/*
 * libunwind blocks all signals while it holds a lock. The kernel keeps an ignored signal that is
 * blocked, such as SIGCHLD, and interrupts another thread's wait for it. So while libunwind works
 * for us, those that jobs usually ignore stay unblocked.
 */
#ifndef EVIDENCE_UNWINDER_MASK_H
#define EVIDENCE_UNWINDER_MASK_H

/* Once libunwind is loaded. */
void unwinder_narrow_mask(void);

#endif
