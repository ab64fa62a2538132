/* The checks that judge a probe's reply and its recording. */
#ifndef DOCTOR_GPU_H
#define DOCTOR_GPU_H

#include "check.h"
#include "recording.h"
#include "reply.h"

/* The first three say whether their subject works. */
bool check_driver(GArray *checks, const struct reply *untraced);
bool check_library(GArray *checks, const struct reply *traced, const struct recording *recording);
bool check_cupti(GArray *checks, const struct recording *recording);
void check_clock(GArray *checks, const GArray *brackets, const GArray *starts);
void check_evidence(GArray *checks, const struct recording *recording, bool has_cupti);

#endif
