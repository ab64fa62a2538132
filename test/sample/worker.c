/* For other languages: CUDA calls, and a thread that runs only native code, as autograd's does. */
#include <pthread.h>

#include "sample.h"

void stall_on_a_thread(long ns, CUfunction kernel);

static void *stall(void *ns)
{
	use_device(0);
	launch_ticks(NULL, 3);
	pause_for((long)ns);
	launch_ticks(NULL, 3);
	return NULL;
}

void stall_on_a_thread(long ns, CUfunction kernel)
{
	pthread_t thread;

	tick = kernel;
	EXPECT(!pthread_create(&thread, NULL, stall, (void *)ns) && !pthread_join(thread, NULL));
}

/* The methods of Stress.java. */
void Java_Stress_start(void);
int Java_Stress_launchAndSleep(void);

void Java_Stress_start(void)
{
	start_cuda();
}

int Java_Stress_launchAndSleep(void)
{
	use_device(0);
	LAUNCH(tick, NULL, 0);
	return usleep(200);
}
