/* As PyTorch trains: one thread waits, holding locks, while another launches the backward pass. */
#include <dlfcn.h>
#include <semaphore.h>
#include <sys/wait.h>

#include "job.h"

static pthread_mutex_t interpreter = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, done;
static _Atomic bool is_over;

/* New kernels and slow calls, which are what makes the library take stacks. */
static void run_backward_passes(long steps)
{
	for (long step = 0; step < steps; step++) {
		char name[32];

		snprintf(name, sizeof(name), "backward%ld", step);
		CHECK(sem_wait(&asked));
		LAUNCH(kernel_named(name), NULL, .call_ns = MS);
		launch_ticks(NULL, 9);
		CHECK(sem_post(&done));
	}
}

static void await_backward_pass(int number)
{
	(void)number;
	CHECK(sem_post(&asked));
	CHECK(sem_wait(&done));
}

static void fork_workers(long unused)
{
	(void)unused;
	while (!is_over) {
		int status;
		pid_t child;

		pthread_mutex_lock(&interpreter);
		child = fork();
		if (!child)
			_exit(!dlopen("libresolv.so.2", RTLD_NOW));
		pthread_mutex_unlock(&interpreter);
		EXPECT(child > 0 && waitpid(child, &status, 0) == child && !status);
		standin_sleep(MS);
	}
}

/* STEPS: of 20 launches. Every other wait is inside the constructor of $PLUGIN. */
SCENARIO(training)
{
	CHECK(sem_init(&asked, 0, 0) || sem_init(&done, 0, 0));
	CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = await_backward_pass }, NULL));
	start_cuda();
	start_threads(1, run_backward_passes, numbers[0]);
	start_threads(1, fork_workers, 0);
	for (long step = 0; step < numbers[0]; step++) {
		launch_ticks(NULL, 10);
		pthread_mutex_lock(&interpreter);
		if (step % 2) {
			await_backward_pass(0);
		} else {
			void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);

			EXPECT(plugin && !dlclose(plugin));
		}
		pthread_mutex_unlock(&interpreter);
	}
	is_over = true;
	join_threads();
}
