/* The sampling thread: it watches each thread's ring, and decides when to sample. */
#include "sampler.h"

#include <string.h>
#include <sys/mman.h>

#include "base/settings.h"
#include "evidence/evidence.h"
#include "evidence/peek.h"
#include "evidence/worker.h"
#include "interpreter.h"
#include "record/record.h"
#include "short_gaps.h"
#include "signal_safety.h"
#include "stall.h"
#include "stop.h"

/* The stress test's build divides the times by this, and has no budget. */
#ifndef SAMPLER_HASTE
#define SAMPLER_HASTE 1
#endif

#define LOOK_NS (2 * MILLISECOND / SAMPLER_HASTE)
#define FIRST_SAMPLE_NS (LONG_GAP_NS / SAMPLER_HASTE)
/* A synchronize waits for the GPU, which is no stall unless it hangs. */
#define FIRST_SYNCHRONIZE_SAMPLE_NS (200 * MILLISECOND)
#define STEADY_PERIOD_NS (25 * MILLISECOND)
#define LONGEST_PERIOD_NS (10 * SECOND)
/* Once all threads have been silent so long, the sampler looks only this often until it is woken.
 */
#define IDLE_NS (100 * MILLISECOND)
/* It is woken just before the call shows in the ring. */
#define WAKEFUL_NS (2 * LOOK_NS)
#define ACCESS_CHECK_NS (500 * MILLISECOND)

/* Beyond one part in 25 of a CPU, samples grow rarer. A byte of trace counts as time too. */
#define CPU_SHARE 25
/* Extra looks for short gaps have a limit of their own, and must not make stalls' samples rarer. */
#define CPU_SHARE_WITH_EXTRA_LOOKS 7
#define BURST_NS (10 * MILLISECOND)
#define BYTE_NS 100

struct watched {
	struct stall stall;
	struct short_gaps short_gaps;
};

struct sampler {
	int64_t began_ns;
	int64_t debt_ns, charged_ns, charged_cpu_ns;
	size_t new_bytes;
	bool has_extra_looks;
	int64_t checked_ns;
	const char *obstacle;
	struct watched *threads[MAX_RINGS];
};

static struct bell bell;
static atomic_bool is_idle;

/* A quarter of the stall's age, then steady, and after some seconds a 64th of it. */
static int64_t period_at(int64_t age_ns)
{
	int64_t period_ns = later(earlier(age_ns / 4, STEADY_PERIOD_NS), age_ns / 64);

	return later(period_ns / SAMPLER_HASTE, FIRST_SAMPLE_NS);
}

/* A stall's first sample tells most, so a debt delays it least. */
static int64_t due_ns(const struct sampler *sampler, const struct stall *stall)
{
	int64_t since_ns = later(stall->position.since_ns, sampler->began_ns);
	int64_t stretch = SAMPLER_HASTE > 1 ? 0 : sampler->debt_ns / BURST_NS;

	if (stall->sampled_ns)
		return stall->sampled_ns +
		       earlier(period_at(stall->sampled_ns - since_ns) * (1 + stretch),
			       LONGEST_PERIOD_NS);
	if (stall->position.is_synchronizing)
		return since_ns + FIRST_SYNCHRONIZE_SAMPLE_NS;
	return since_ns + FIRST_SAMPLE_NS * (1 + stretch / 8);
}

static void charge(struct sampler *sampler)
{
	int64_t now = now_ns(), cpu_ns = task_cpu_ns(thread_id());
	int share = sampler->has_extra_looks ? CPU_SHARE_WITH_EXTRA_LOOKS : CPU_SHARE;

	sampler->debt_ns += cpu_ns - sampler->charged_cpu_ns - (now - sampler->charged_ns) / share;
	sampler->debt_ns = later(sampler->debt_ns, 0) + (int64_t)sampler->new_bytes * BYTE_NS;
	sampler->charged_ns = now;
	sampler->charged_cpu_ns = cpu_ns;
	sampler->new_bytes = 0;
}

/* Returns when this thread is to be looked at again. */
static int64_t look_at(struct sampler *sampler, struct watched *thread, const struct ring *ring)
{
	struct stall *stall = &thread->stall;
	int64_t now;

	stall_collect(stall, ring);
	stall_follow(stall, position_of(ring));

	uintptr_t stack_pointer = ring->stack_pointer;

	/* The ring may have passed to another thread meanwhile. */
	if (stall->position.since_ns && ring->tid == stall->position.tid)
		signal_note_stack(stall->position.tid, stack_pointer);
	now = now_ns();
	if (stall->position.since_ns && now >= due_ns(sampler, stall))
		stall_sample(stall, ring);
	short_gaps_look(&thread->short_gaps, ring);
	sampler->new_bytes += stall->new_bytes;
	stall->new_bytes = 0;
	if (!stall->position.since_ns)
		return INT64_MAX;
	/* A timer is not left waiting for a thread that has gone on. */
	if (now - stall->position.since_ns >= IDLE_NS && !stall->capture)
		return due_ns(sampler, stall);
	return stall->sampled_ns ? earlier(due_ns(sampler, stall), now + LOOK_NS) : now + LOOK_NS;
}

/* A job that changes its user or its root may lose sight of its own threads in mid-run. */
static void check_access(struct sampler *sampler)
{
	const char *obstacle = tasks_start();

	if (obstacle != sampler->obstacle)
		record_capability(CUDALAT_CAPABILITY_SAMPLES, obstacle);
	sampler->obstacle = obstacle;
	sampler->checked_ns = now_ns();
}

static int64_t look(struct sampler *sampler)
{
	int64_t next_ns = now_ns() + IDLE_NS;
	const struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++) {
		if (!sampler->threads[i] && position_of(ring).since_ns)
			sampler->threads[i] = guest_map(sizeof(struct watched), false);
		if (sampler->threads[i])
			next_ns = earlier(next_ns, look_at(sampler, sampler->threads[i], ring));
	}
	if (now_ns() - sampler->checked_ns >= ACCESS_CHECK_NS)
		check_access(sampler);
	/* In the job's table, it could be closed or inherited. */
	if (!guest_has_own_descriptors())
		peek_close();
	if (sampler->new_bytes || now_ns() - sampler->charged_ns >= BURST_NS)
		charge(sampler);

	int64_t extra_ns = short_gaps_next_look();

	sampler->has_extra_looks = extra_ns < INT64_MAX;
	return earlier(next_ns, extra_ns);
}

static void watch(struct sampler *sampler, struct worker *worker)
{
	struct stop_watch stops = { 0 };
	int64_t wakeful_until_ns = 0;

	sampler->charged_ns = now_ns();
	sampler->charged_cpu_ns = task_cpu_ns(thread_id());
	while (worker_goes_on(worker)) {
		int64_t next_ns = look(sampler), now = now_ns();
		bool will_idle;

		if (now < wakeful_until_ns)
			next_ns = earlier(next_ns, now + LOOK_NS);
		will_idle = next_ns - now > LOOK_NS;
		if (will_idle)
			is_idle = true;
		stop_watch_sleep(&stops, &bell, next_ns);
		if (will_idle && !atomic_exchange(&is_idle, false))
			wakeful_until_ns = now_ns() + WAKEFUL_NS;
	}
}

static void record_blindness(const char *reason)
{
	record_capability(CUDALAT_CAPABILITY_SAMPLES, reason);
	record_capability(CUDALAT_CAPABILITY_RUNNING_STACKS, reason);
	record_capability(CUDALAT_CAPABILITY_GIL, python_is_here() ? reason : NULL);
}

static void run(struct worker *worker)
{
	static struct sampler sampler;
	const char *obstacle;

	guest_own_descriptors();
	obstacle = tasks_start();
	if (obstacle) {
		record_blindness(obstacle);
		peek_close();
		return;
	}
	record_capability(CUDALAT_CAPABILITY_SAMPLES, NULL);
	record_capability(CUDALAT_CAPABILITY_GIL, gil_obstacle());
	sampler.began_ns = now_ns();
	captures_start(&bell);
	short_gaps_start(SAMPLER_HASTE);
	watch(&sampler, worker);

	for (unsigned i = 0; i < MAX_RINGS; i++) {
		if (!sampler.threads[i])
			continue;
		stall_follow(&sampler.threads[i]->stall, (struct position){ 0 });
		short_gaps_stop(&sampler.threads[i]->short_gaps);
		munmap(sampler.threads[i], sizeof(struct watched));
	}
	memset(&sampler, 0, sizeof(sampler));
	captures_stop();
	peek_close();
}

static struct worker worker = { .name = "cudalat-sample", .run = run };

void sampler_start(void)
{
	struct ring *ring;

	/* Calls since an earlier recording were not seen, so no thread is known to be silent. */
	for (unsigned i = 0; (ring = ring_at(i)); i++)
		ring->closed_ns = 0;
	if (settings.sampling == SAMPLING_OFF)
		record_blindness("CUDALAT_SAMPLING is off");
	else if (!worker_start(&worker))
		record_blindness("no thread could be started");
}

void sampler_stop(void)
{
	worker_stop(&worker);
	bell_ring(&bell);
}

void sampler_wake(void)
{
	if (is_idle && atomic_exchange(&is_idle, false))
		bell_ring(&bell);
}
