/* A plugin that has its host run a signal handler while the loader's lock is held. */
#include <signal.h>

__attribute__((constructor)) static void on_load(void)
{
	raise(SIGUSR1);
}
