/* The end of a trace that goes on after its last GPU work: the job hangs, was killed or idles. */
#ifndef SUMMARY_SILENCE_H
#define SUMMARY_SILENCE_H

#include "cause/outlier.h"

/* A launching thread, as its last samples show it. */
struct silent_thread {
	int32_t tid;
	const char *name;  /* NULL unless it has one of its own */
	int64_t ns;	   /* for how long it has been in its call, or made none */
	const char *api;   /* the CUDA call that it is in, or NULL */
	const char *doing; /* such as "waits for a mutex" or "runs"; never NULL */
	const char *place; /* or NULL */
	/* Who has what it waits for, such as "thread 1179 in save() log.py:12"; or NULL. */
	const char *holder;
	bool holder_is_guess; /* nothing names an owner, and it is the busiest other thread */
	bool is_deadlock;     /* the holder waits for this thread in turn */
	uint32_t samples;
};

struct silence {
	const struct process *process; /* NULL if there is none */
	int64_t ns;		       /* at least this long */
	int64_t end_ns;		       /* up to when the trace shows it */
	bool is_starting; /* as long as a hang, but its thread computes and no loop has begun */
	bool is_hang;	  /* and no waiting, nor a pause such as the job often makes */
	const char *api;  /* the call that it is in, or else its last; or NULL */
	bool in_call;
	const char *place;	       /* of its last launch; or NULL */
	const char *step;	       /* or NULL */
	struct silent_thread *threads; /* the one that tells most comes first */
	size_t thread_count;
	bool in_collective; /* it waits in one */
};

/* The ranks that did not reach a collective in which others hang. */
struct missed_collective {
	size_t waiting; /* how many wait in it; 0 if there is no such collective */
	const struct process **absent;
	size_t absent_count;
	enum confidence confidence; /* measured: by the collectives' numbers */
	const char *name;	    /* or NULL */
};

#endif
