/* What the fuzzers share: a scratch folder, and the tool's whole path from a trace to findings. */
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the file into the scratch folder, which is emptied at exit. */
void harness_write(const char *name, const void *data, size_t size);
/* Reads and analyses this entry of that folder, and aborts if the findings break a promise. */
void harness_analyze(const char *name);

#endif
