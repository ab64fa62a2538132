#include "candidate.h"

void candidate_clear(struct candidate *candidate)
{
	follow_up_free(candidate->after);
	repeats_free(candidate->repeats);
	g_free(candidate->step);
}
