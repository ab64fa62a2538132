/* Another preloaded library, which finds what it wraps through RTLD_NEXT. */
#include <dlfcn.h>

#include <cuda.h>

#include "../jobs/check.h"

uid_t getuid(void)
{
	uid_t (*next)(void) = dlsym(RTLD_NEXT, "getuid");

	EXPECT(next && next != getuid);
	return next() + 1000;
}

CUresult cuStreamSynchronize(CUstream stream)
{
	CUresult (*next)(CUstream) = dlsym(RTLD_NEXT, "cuStreamSynchronize");

	EXPECT(next);
	puts("wrapped");
	return next(stream);
}
