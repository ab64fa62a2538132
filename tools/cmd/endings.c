#include "endings.h"

#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t mask_endings(int how)
{
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(how, &endings, NULL);
	return endings;
}

int take_over_endings(void)
{
	sigset_t endings = mask_endings(SIG_BLOCK);

	return signalfd(-1, &endings, SFD_NONBLOCK | SFD_CLOEXEC);
}

void give_back_endings(int descriptor)
{
	close(descriptor);
	mask_endings(SIG_UNBLOCK);
}
