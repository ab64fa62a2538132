/* A preload that makes each walk of the loader's list, and so each stack, hold its lock for long.
 */
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

static int linger(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object;
	(void)size;
	(void)unused;
	usleep(1000);
	return 1;
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
	static __typeof__(dl_iterate_phdr) *_Atomic walk;

	if (!walk)
		walk = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	walk(linger, NULL);
	return walk(visit, argument);
}
