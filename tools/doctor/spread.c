#include "spread.h"

#include <glib.h>
#include <math.h>

/* Student's t for a two-sided 95% interval. Beyond the table, its expansion is good to 0.3%. */
static double student_t(size_t freedom)
{
	static const double table[] = { 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26 };

	if (freedom == 0)
		return INFINITY;
	return freedom <= G_N_ELEMENTS(table) ? table[freedom - 1] : 1.96 + 2.65 / (double)freedom;
}

struct estimate estimate_mean(const double values[], size_t rounds)
{
	double count = (double)rounds, mean = 0, squares = 0;

	for (size_t i = 0; i < rounds; i++)
		mean += values[i] / count;
	for (size_t i = 0; i < rounds; i++)
		squares += (values[i] - mean) * (values[i] - mean);
	return (struct estimate){ mean,
				  student_t(rounds - 1) * sqrt(squares / (count - 1) / count) };
}

struct estimate estimate_difference(const double these[], const double those[], size_t rounds)
{
	double differences[MAX_ROUNDS];

	for (size_t i = 0; i < rounds; i++)
		differences[i] = these[i] - those[i];
	return estimate_mean(differences, rounds);
}

bool is_clear(struct estimate difference)
{
	return fabs(difference.mean) > difference.spread;
}
