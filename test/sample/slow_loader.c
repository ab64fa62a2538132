/* A preload that holds libunwind up once, while it has the thread's signals blocked. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#define HOLD_CLOCKS (CLOCKS_PER_SEC / 2)

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
	typeof(dl_iterate_phdr) *next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	static bool has_held;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	/* Our own threads block SIGCHLD too. By the second plugin, the job is being sampled. */
	if (!has_held && sigismember(&blocked, SIGSEGV) && !sigismember(&blocked, SIGCHLD) &&
	    dlopen("./1.so", RTLD_NOW | RTLD_NOLOAD)) {
		has_held = true;
		for (clock_t start = clock(); clock() - start < HOLD_CLOCKS;)
			continue;
		puts("held");
	}
	return next(visit, context);
}
