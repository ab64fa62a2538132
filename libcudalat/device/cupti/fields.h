/*
 * CUPTI's user-defined records, which hold only the fields that we read and so cost a launch less.
 * Each is copied into the usual struct of its kind, so that one reader serves for both.
 */
#ifndef DEVICE_CUPTI_FIELDS_H
#define DEVICE_CUPTI_FIELDS_H

#include <stdbool.h>

#include "newer.h"

#define MAX_FIELDS 20

/* The structs are the oldest that have what we read. Newer ones only add to them. */
union usual_record {
	CUpti_Activity any;
	CUpti_ActivityKernel9 kernel;
	CUpti_ActivityMemcpy5 copy;
	CUpti_ActivityMemcpyPtoP4 peer_copy;
	CUpti_ActivityMemset4 set;
	CUpti_ActivityGraphTrace2 graph;
	CUpti_ActivityOverhead3 overhead;
};

/* The fields to ask for. Returns how many there are. */
size_t fields_select(unsigned kind, int ids[MAX_FIELDS]);

/* False if CUPTI has not described the record with every field that we asked for. */
bool fields_expand(const CUpti_Activity *record, const struct completion_info *info,
		   union usual_record *usual);

#endif
