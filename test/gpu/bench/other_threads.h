/* Tells which of the process's other threads has been at work, without stopping any. */
#ifndef BENCH_OTHER_THREADS_H
#define BENCH_OTHER_THREADS_H

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "example.h"

/* A thread that ran for less only woke to find nothing to do. */
#define AT_WORK_NS (50 * US)

struct other_thread {
	std::string name;
	clockid_t clock;
	int64_t ran_ns;
};

/* The one that ran most since the last call, or "none". */
static const char *busiest_of(std::vector<other_thread> &threads)
{
	const char *busiest = "none";
	int64_t most_ns = AT_WORK_NS;

	for (auto &thread : threads) {
		struct timespec time;

		if (clock_gettime(thread.clock, &time))
			continue; /* it has ended */
		int64_t ran_ns = time.tv_sec * 1000 * MS + time.tv_nsec;

		if (ran_ns - thread.ran_ns > most_ns) {
			most_ns = ran_ns - thread.ran_ns;
			busiest = thread.name.c_str();
		}
		thread.ran_ns = ran_ns;
	}
	return busiest;
}

static std::vector<other_thread> find_other_threads(void)
{
	std::vector<other_thread> threads;

	for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
		pid_t tid = std::stoi(task.path().filename());
		/* The kernel's number for a thread's CPU clock; libc gives it only by pthread_t. */
		other_thread thread = { "", (clockid_t)(~(unsigned)tid << 3 | 6), 0 };

		std::getline(std::ifstream(task.path() / "comm"), thread.name);
		if (tid != gettid())
			threads.push_back(thread);
	}
	busiest_of(threads);
	return threads;
}

#endif
