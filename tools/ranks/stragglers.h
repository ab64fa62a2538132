/* Which rank came late to the collectives, and what that cost the others. */
#ifndef RANKS_STRAGGLERS_H
#define RANKS_STRAGGLERS_H

#include "cause/outlier.h"

#define STRAGGLERS_MAX_LISTED 100

/* A rank reached a collective late, alone or with others, by more than threshold and error. */
struct late_arrival {
	const char *name;	    /* a GRefString */
	enum confidence confidence; /* measured: matched by sequence; inferred: by their ends */
	const struct process *process;
	int device;
	uint64_t correlation;
	int64_t start_ns, wall_ns; /* when the late rank's kernel started; wall_ns may be unknown */
	size_t ranks;		   /* that were matched, the late one included */
	int64_t late_ns;	   /* after the last that was on time */
	int64_t cost_ns;	   /* its share of what those waited, summed */
	const struct outlier *stall; /* the late rank's stall that accounts for it, or NULL */
	/* How much longer its kernels ran than an on-time rank's, if half its lateness; or 0. */
	int64_t longer_ns;
	const char *kernel; /* a GRefString: the one that makes up half of that; or NULL */
	/* How much longer its GPU waited for launches, if half its lateness; or 0. */
	int64_t starved_ns;
};

/* One for each process and GPU that ran collectives, by rank. */
struct rank_row {
	const struct process *process;
	int device;
	uint64_t collectives, matched, times_late;
	int64_t late_ns;   /* summed over the times that it was late */
	int64_t cost_ns;   /* what the others waited for it */
	int64_t waited_ns; /* what it waited for others */
	int64_t longer_ns; /* summed as in struct late_arrival, where no stall accounts for it */
	int64_t slow_ns, starved_ns; /* the parts of late_ns: it computed slowly; launched late */
	enum cause cause;	     /* that accounts for most of late_ns */
	/* What was added to its job time to align it, and the error of that. */
	int64_t clock_shift_ns, clock_error_ns; /* the error is UNKNOWN_NS if it was not aligned */
	bool clock_assumed; /* its trace names no host, and gives nothing to align on */
};

/* The rank that cost the others most, and those that were late with it. */
struct late_group {
	/* By rank. Where the ranks met on the host, only process, cause and cost are known. */
	struct rank_row *members;
	size_t count; /* 0 if no rank was late */
	size_t worst; /* among the members */
	int64_t cost_ns;
	char *shared; /* what sets them apart, such as "host node7"; or NULL */
};

/* There are no rows unless at least two processes or GPUs ran collectives. */
struct stragglers {
	struct late_group group;
	uint64_t whole_graphs; /* launches by several ranks, which hide any collectives in them */
	uint64_t matched;      /* collectives, each seen on two ranks or more */
	uint64_t inferred;     /* those of them that were matched by their ends */
	uint64_t unmatched;    /* kernels without a sure partner */
	uint64_t left_out;     /* kernels that the temporary file could not take */
	uint64_t began_late;   /* collectives not judged, since a rank's trace began too late */
	const struct process *last_to_begin; /* of those ranks, or NULL */
	int64_t began_later_ns;
	int64_t clock_error_ns; /* the largest of the aligned rows' */
	bool clock_assumed;	/* for any row */
	struct rank_row *rows;
	size_t row_count;
	struct late_arrival *late; /* the costliest first */
	size_t late_count;
};

struct collectives;

/* `outliers` must be of these `processes`. The result points to both. */
struct stragglers stragglers_find(const struct collectives *all, struct process *const processes[],
				  struct outlier *const outliers[], size_t outlier_count,
				  int64_t threshold_ns);
void stragglers_clear(struct stragglers *stragglers);
void late_group_clear(struct late_group *group);

enum manner {
	MANNER_UNKNOWN,
	MANNER_LAUNCHED_LATE,
	MANNER_COMPUTED_SLOWLY,
};

enum manner rank_row_manner(const struct rank_row *row);
enum manner late_arrival_manner(const struct late_arrival *late);
/* "launched-late", "computed-slowly" or NULL. */
const char *manner_name(enum manner manner);

/* The name of a cause, or "longer-kernels" as for a slow step. NULL if there is nothing to say. */
const char *rank_row_cause(const struct rank_row *row);
const char *late_arrival_cause(const struct late_arrival *late);

#endif
