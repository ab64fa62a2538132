/*
 * Reads .eh_frame: how to get from a function's frame to its caller's.
 *
 * The job may replace a library while its tables are read, so they can be any bytes. That rules out
 * libunwind, even through its remote interface with reads that cannot fault: 1.6.2 crashes inside
 * unw_step() on such bytes. It also opens a pipe, and hides the rule from which a sleeping thread's
 * frame pointer is found. libdw reads tables in place, and allocates with the job's malloc.
 */
#ifndef SAMPLE_CFI_H
#define SAMPLE_CFI_H

#include <stdbool.h>
#include <stdint.h>

/* Only the stack pointer, the frame pointer and the return address are followed. */
enum base {
	BASE_UNKNOWN, /* in a way that is not followed */
	BASE_SAME,    /* the register still has the caller's value */
	BASE_NONE,    /* of the return address: this is the thread's root */
	BASE_CFA,
	BASE_SP,
	BASE_FP,
};

struct location {
	int32_t offset;
	uint8_t base;
};

/* The CFA is the stack pointer before the call. The other two are stored at their locations. */
struct frame_rule {
	struct location cfa, fp, return_address;
	bool cfa_is_stored;
	bool is_signal_frame;
	int32_t saved_bytes; /* below the CFA, in which registers are saved */
	uintptr_t function;
};

/* `index` is the .eh_frame_hdr of the object that holds `address`. Everything is peeked at. */
bool cfi_find_rule(uintptr_t index, uintptr_t address, struct frame_rule *rule);

#endif
