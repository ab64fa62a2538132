/* The sampling error of a finding whose cost is in part estimated from kept stalls. */
#ifndef SUMMARY_ESTIMATES_H
#define SUMMARY_ESTIMATES_H

#include "model/thinned.h"

/* An array has one entry for each stratum of each process. It is NULL while it has none. */
void estimates_add(GArray **estimates, size_t process, const struct kept_stall *stall, int64_t ns);
void estimates_merge(GArray **estimates, const GArray *more);

/* Two standard errors, so that about 19 estimates in 20 lie within it. */
int64_t estimates_error(const GArray *estimates);
/* For the sum of two estimates from different samples, as those of two hosts are. */
void errors_add(int64_t *error_ns, int64_t other_ns);

#endif
