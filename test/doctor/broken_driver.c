/* A driver that fails as BROKEN_DRIVER says: "hang", "crash", or with that number as its error. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

CUresult cuInit(unsigned int flags)
{
	const char *how = getenv("BROKEN_DRIVER");

	if (!how || flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (strcmp(how, "crash") == 0) {
		fputs("last \033[31mwords\n", stderr);
		abort();
	}
	if (strcmp(how, "hang") == 0) {
		FILE *file = fopen("hanging", "w");

		if (file) {
			fprintf(file, "%d\n", getpid());
			fclose(file);
		}
		pause();
	}
	return (CUresult)strtol(how, NULL, 10);
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
	*name = error == CUDA_ERROR_STUB_LIBRARY ? "CUDA_ERROR_STUB_LIBRARY" : NULL;
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
