/* The checks that only read files. Each adds to an array of struct check. */
#ifndef DOCTOR_MACHINE_H
#define DOCTOR_MACHINE_H

#include "check.h"

void check_output_folder(GArray *checks);
void check_ptrace(GArray *checks);
/* Adds nothing on other machines. */
void check_jetson(GArray *checks);
void check_shared_memory(GArray *checks);
void check_cpu_quota(GArray *checks);
/* `gpu_node` is -1 if unknown. */
void check_numa(GArray *checks, int gpu_node);

#endif
