/* All our waits at an exit, whichever handler makes them, come out of one budget. */
#ifndef EXIT_BUDGET_H
#define EXIT_BUDGET_H

#include <stdint.h>

/* Under two seconds, counted from the first wait. */
#define EXIT_BUDGET_NS 1900000000

/* For how long a step may wait: `wanted_ns`, or less if that would not leave `reserve_ns`. */
int64_t exit_patience(int64_t wanted_ns, int64_t reserve_ns);

#endif
