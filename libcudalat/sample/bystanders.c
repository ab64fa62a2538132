#include "bystanders.h"

#include "interpreter.h"

#define MAX_THREADS 64

/* They are kept, since most have not run by the next look, which is then quick. */
static struct probe probes[MAX_THREADS];
static unsigned count;

static bool is_taken(int32_t tid)
{
	for (unsigned i = 0; i < count; i++)
		if (probes[i].tid == tid)
			return true;
	return false;
}

unsigned bystanders_take(int32_t victim)
{
	int32_t tids[MAX_THREADS];

	count = 0;
	/* The oldest come first, so that a new thread moves no other to another probe. */
	for (unsigned i = interpreter_threads(tids, MAX_THREADS); i--;)
		if (tids[i] && tids[i] != victim && !is_taken(tids[i]) &&
		    probe_take(&probes[count], tids[i], CUDALAT_ROLE_BYSTANDER) &&
		    probes[count].python_depth)
			count++;
	return count;
}

size_t bystanders_record(const struct cudalat_sample *stall)
{
	size_t bytes = 0;

	for (unsigned i = 0; i < count; i++)
		bytes += probe_record(&probes[i], stall);
	return bytes;
}
