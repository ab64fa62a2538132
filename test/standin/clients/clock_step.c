/* A preload that sets the wall clock forward by $STEP_NS once the file $STEP_FILE exists. */
#include <sys/syscall.h>
#include <unistd.h>

#include "../standin.h"

int clock_gettime(clockid_t clock, struct timespec *time)
{
	static _Atomic int64_t step_ns;
	const char *file = clock == CLOCK_REALTIME ? getenv("STEP_FILE") : NULL;
	int64_t ns;

	if (file && !step_ns && !access(file, F_OK))
		step_ns = standin_setting("STEP_NS", 0);
	if (syscall(SYS_clock_gettime, clock, time))
		return -1;
	ns = time->tv_nsec + (file ? step_ns : 0);
	*time = (struct timespec){ time->tv_sec + ns / 1000000000, ns % 1000000000 };
	return 0;
}
