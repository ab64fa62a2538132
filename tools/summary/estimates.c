#include "estimates.h"

#include <math.h>

/* Sums over a stratum's kept stalls, each of which gave `ns` of its `rest` to the finding. */
struct estimate {
	size_t process;
	struct stratum stratum;
	double ns, squares, products; /* ns, ns times ns, and ns times rest */
};

static void add(GArray **estimates, const struct estimate *more)
{
	if (!*estimates)
		*estimates = g_array_new(FALSE, FALSE, sizeof(*more));
	for (size_t i = (*estimates)->len; i--;) {
		struct estimate *known = &g_array_index(*estimates, struct estimate, i);

		if (known->process == more->process && known->stratum.key == more->stratum.key) {
			known->ns += more->ns;
			known->squares += more->squares;
			known->products += more->products;
			return;
		}
	}
	g_array_append_vals(*estimates, more, 1);
}

void estimates_add(GArray **estimates, size_t process, const struct kept_stall *stall, int64_t ns)
{
	double rest = (double)rest_of(stall, ns);

	if (rest > 0)
		add(estimates, &(struct estimate){ process, *stall->stratum, rest, rest * rest,
						   rest * (double)stall->rest_ns });
}

void estimates_merge(GArray **estimates, const GArray *more)
{
	for (size_t i = 0; more && i < more->len; i++)
		add(estimates, &g_array_index(more, struct estimate, i));
}

/*
 * That of a ratio estimator, since each stratum's total is exact. Kept stalls that all agree do not
 * show that the others do, so one more is taken to differ.
 */
static double variance_of(const struct estimate *estimate)
{
	const struct stratum *stratum = &estimate->stratum;
	double share = estimate->ns / stratum->rest_ns;
	double spread = estimate->squares - 2 * share * estimate->products +
			share * share * stratum->rest_squares;
	double one_more = estimate->ns / (double)(stratum->count + 1);

	return MAX(spread, 0) + one_more * one_more;
}

int64_t estimates_error(const GArray *estimates)
{
	double variance = 0;

	for (size_t i = 0; estimates && i < estimates->len; i++)
		variance += variance_of(&g_array_index(estimates, struct estimate, i));
	return (int64_t)MIN(2 * sqrt(variance), (double)END_OF_TIME);
}

void errors_add(int64_t *error_ns, int64_t other_ns)
{
	double one = (double)*error_ns, other = (double)other_ns;

	*error_ns = (int64_t)MIN(sqrt(one * one + other * other), (double)END_OF_TIME);
}
