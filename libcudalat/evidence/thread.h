#ifndef EVIDENCE_THREAD_H
#define EVIDENCE_THREAD_H

/* Makes every thread's next reading its first. */
void threads_start(void);

#endif
