#ifndef EVIDENCE_STACK_H
#define EVIDENCE_STACK_H

/* Loads libunwind and has it do its slow first walk. For a thread that has the job's descriptors.
 */
void stacks_start(void);

#endif
