/* Takes the job's NVTX ranges and marks, as NVTX's one injected tool. */
#ifndef EVIDENCE_NVTX_H
#define EVIDENCE_NVTX_H

/* Names this library in the environment, unless that would shut out another tool. */
void nvtx_preload(void);

void nvtx_start(void);

#endif
