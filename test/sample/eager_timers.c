/* A preload that makes CPU timers fire in the middle of a system call, as before Linux 5.9. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

long syscall(long number, ...)
{
	static const struct itimerspec soon = { .it_value.tv_nsec = 200000 };
	static long (*next)(long, ...);
	long a[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_timer_create)
		a[0] = CLOCK_MONOTONIC;
	if (number == SYS_timer_settime)
		a[2] = (long)&soon;
	if (!next)
		next = dlsym(RTLD_NEXT, "syscall");
	return next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
