/* Fuzzes the import of PyTorch profiler traces, and the analysis behind it. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	harness_write("trace.json", data, size);
	harness_analyze("trace.json");
	return 0;
}
