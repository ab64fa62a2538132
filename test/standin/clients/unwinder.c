/*
 * Stands in for libunwind under ThreadSanitizer. The real one takes a lock in a thread's very last
 * destructor, when the sanitizer has already let go of the thread, and that crashes.
 */
#include <execinfo.h>

int unw_backtrace(void **addresses, int depth);

int unw_backtrace(void **addresses, int depth)
{
	return backtrace(addresses, depth);
}
