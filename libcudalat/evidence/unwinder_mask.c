#include "unwinder_mask.h"

#include <signal.h>
#include <string.h>

#include "base/rebind.h"
#include "base/state.h"

/* The job may share this libunwind, and call it from the handlers of other signals. */
static const int usually_ignored[] = { SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGHUP, SIGPIPE };

/* It saves the old mask when it takes a lock, and not when it puts that back. */
static int set_mask(int how, const sigset_t *wanted, sigset_t *old)
{
	sigset_t narrower;

	if (!this_thread.busy || how != SIG_SETMASK || !wanted || !old)
		return sigprocmask(how, wanted, old);
	narrower = *wanted;
	for (size_t i = 0; i < sizeof(usually_ignored) / sizeof(*usually_ignored); i++)
		sigdelset(&narrower, usually_ignored[i]);
	/* Added to the thread's own mask, so that nothing which the job has blocked comes through.
	 */
	return sigprocmask(SIG_BLOCK, &narrower, old);
}

static bool is_unwinder(const char *path)
{
	return strstr(path, "/libunwind.so.8");
}

static void *replacement(const char *name)
{
	return strcmp(name, "sigprocmask") ? NULL : (void *)set_mask;
}

void unwinder_narrow_mask(void)
{
	rebind_imports(&(struct rebinding){ is_unwinder, replacement });
}
