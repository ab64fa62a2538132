#include "bystanders.h"

#include <string.h>

#include "frameworks.h"
#include "place.h"

enum busyness {
	IDLE,
	ASLEEP,
	BLOCKED_AT_WORK,
	COMPUTING,
	BUSYNESS_COUNT
};

static enum busyness busyness_of(const struct stretch *other)
{
	switch (other->use) {
	case USE_RUNNING:
	case USE_KERNEL:
	case USE_GIL:
		return COMPUTING;
	case USE_IO:
		return awaits_next_item(other->python) ? IDLE : BLOCKED_AT_WORK;
	case USE_CHILD:
		return BLOCKED_AT_WORK;
	case USE_SLEEP:
		return awaits_next_item(other->python) ? IDLE : ASLEEP;
	default:
		return IDLE;
	}
}

/* Whether it is inside the package that the victim has called, such as a pool or logging. */
static bool shares_package(const struct stretch *victim, const struct stretch *other)
{
	const struct known_code *called = known_stack(victim->python, ACTIVITY_CALLING_OUT);
	size_t length = called ? strrchr(called->path, '/') - called->path : 0;

	for (size_t i = 0; length && other->python && i < other->python->python_count; i++) {
		const char *file = other->python->python[i].file;

		if (memmem(file, strlen(file), called->path, length + 1))
			return true;
	}
	return false;
}

static bool in_one_function(const struct stretch *a, const struct stretch *b)
{
	const struct frame *left = users_frame(a->python), *right = users_frame(b->python);

	return left && right && left->function == right->function && left->file == right->file;
}

void bystanders_add(struct bystanders *all, const struct stretch *victim,
		    const struct stretch *other)
{
	/* A package's own threads come first even when idle: the work is then in another process.
	 */
	int likelihood = shares_package(victim, other) * BUSYNESS_COUNT + (int)busyness_of(other);

	all->some_listen |= other->use == USE_INPUT;
	if (!all->likeliest.sample || likelihood > all->likelihood) {
		all->likeliest = *other;
		all->likelihood = likelihood;
		all->is_tied = false;
	} else if (likelihood == all->likelihood) {
		/* One of a pool's workers stands for all. */
		all->is_tied |= !in_one_function(&all->likeliest, other);
	}
}

void bystanders_judge(const struct bystanders *all, struct stretch *victim)
{
	if (!all->likeliest.sample)
		return;

	enum busyness busyness = busyness_of(&all->likeliest);

	victim->others_seen = true;
	victim->others_idle = busyness == IDLE;
	victim->others_work = busyness > ASLEEP;
	victim->others_listen = all->some_listen;
	if (busyness != IDLE && !all->is_tied)
		victim->holder = all->likeliest.sample;
}
