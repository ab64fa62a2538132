/* Tells a rank that only waited from the rank that it waited for. Scenes come in order of end. */
#include "cause/rule.h"
#include "job.h"

/* Shorter stalls of different ranks coincide by chance. */
#define SHORTEST_WAIT_NS MS

static bool is_of_note(const struct scene *scene)
{
	return scene->outlier.process->rank >= 0 && scene->outlier.excess_ns >= SHORTEST_WAIT_NS;
}

static bool sleeps_in_gap(const struct scene *scene)
{
	return scene->outlier.phase == PHASE_GAP && covers_most(scene, scene->thread.asleep.least);
}

static struct interval in_job_time(const struct scene *scene)
{
	return (struct interval){ job_time(scene->tracee, scene->phase.start),
				  job_time(scene->tracee, scene->phase.end) };
}

void waits_find(struct scene *scene)
{
	const struct job *job = scene->tracee->job;
	struct interval gap = in_job_time(scene);

	if (!is_of_note(scene) || !sleeps_in_gap(scene))
		return;
	for (size_t i = 0; i < job->tracee_count; i++) {
		const struct past_stall *other = &job->tracees[i]->last_stall;

		/* Ranks that sleep at one place in the program wait for some third thing. */
		if (!other->process || other->process->rank == scene->outlier.process->rank ||
		    (other->asleep && other->name == scene->work.name))
			continue;
		if (covers_most(scene, overlap(gap, other->during.start, other->during.end)) &&
		    ends_with(scene, own_time(scene->tracee, other->during.end), 5) &&
		    other->during.end > scene->awaited.during.end)
			scene->awaited = *other;
	}
}

void waits_note(const struct scene *scene)
{
	struct past_stall *last = &scene->tracee->last_stall;
	struct interval during = in_job_time(scene);

	/* A long stall's aftermath must not hide it from the ranks that are yet to wake. */
	if (!is_of_note(scene) || scene->outlier.role != ROLE_STALL ||
	    (last->process && during.end - last->during.end < length(last->during) / 4))
		return;
	*last = (struct past_stall){ scene->outlier.process, during, scene->outlier.cause,
				     scene->work.name, sleeps_in_gap(scene) };
}
