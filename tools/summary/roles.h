/*
 * Which account a stall belongs to, and whether it lost time. These look at what came after it too,
 * so their answers may change while a trace grows.
 */
#ifndef SUMMARY_ROLES_H
#define SUMMARY_ROLES_H

#include "cause/context.h"
#include "ledger.h"

/* What is known so far of a process's steady loop. */
struct steady {
	struct warm_up warm_up;	   /* ends at 0 if the trace holds none */
	int64_t first_pass_end_ns; /* when it stopped doing new things, warm or not */
	uint64_t steps;
	uint64_t all_steps; /* outside the window too */
};

/* The evidence that a job had nothing to do. */
enum waiting {
	WAITING_NOT,
	WAITING_MARKED,
	WAITING_FOR_INPUT,
	WAITING_FOR_TIMER,
	WAITING_FOR_REQUESTS,
	WAITING_AT_QUEUE,   /* for items that come at random */
	WAITING_AS_A_WHOLE, /* at a queue, while another thread listens and none works */
};

/* `steps` are those of the choice's anchor, or NULL. */
struct steady find_steady(const struct detector *detector, struct loop_choice choice,
			  const struct step_series *steps);

/* Where too few durations came before the stall, those after it decide. False if it is usual. */
bool revise_usual(struct stall_context *context);
/* As far as the samples tell by themselves. */
enum waiting waiting_by_samples(const struct stall_context *context);
enum waiting find_waiting(const struct stall_context *context, enum cause cause,
			  const struct steady *steady);
/* `stall.exposed` must have been cut down to the excess. */
enum role find_role(const struct stall_context *context, enum cause cause,
		    const struct steady *steady);
enum account find_account(const struct stall_context *context, enum role role,
			  const struct steady *steady);

#endif
