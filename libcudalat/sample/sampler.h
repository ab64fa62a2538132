/* Samples the job's threads while they stall. docs/evidence.md says what it sees, and how. */
#ifndef SAMPLE_SAMPLER_H
#define SAMPLE_SAMPLER_H

/* For each recording, after evidence_start(). Neither waits. */
void sampler_start(void);
void sampler_stop(void);

/* On a job's thread that makes calls again. Unless all were silent for long, it only reads a flag.
 */
void sampler_wake(void);

#endif
