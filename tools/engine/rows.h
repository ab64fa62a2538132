/* Each call and operation as it is settled, for exports. */
#ifndef ENGINE_ROWS_H
#define ENGINE_ROWS_H

#include "model/process.h"

struct call_row {
	const struct process *process;
	int32_t tid;
	const char *api;
	const char *name; /* of the kernel that it launched, or NULL */
	uint64_t correlation;
	int64_t enter_ns, exit_ns;
	uint16_t result;
};

struct operation_row {
	const struct process *process;
	const struct call_row *call; /* NULL if it was not seen */
	enum cudalat_operation_kind kind;
	const char *name;
	uint64_t correlation;
	uint64_t size; /* a kernel's blocks, or else bytes */
	int device;    /* -1 for a host function */
	uint32_t stream;
	int64_t start_ns, end_ns;	     /* UNKNOWN_NS if its times are bad */
	int64_t queue_ns, wait_ns, delay_ns; /* each may be UNKNOWN_NS */
	bool is_estimated;
};

struct analysis_options;
struct launch;

/* Hands a launch's rows to the options' callbacks. */
void rows_report(const struct analysis_options *options, const struct process *process,
		 const struct launch *launch);

#endif
