/* What `cudalat doctor` prints. */
#ifndef RENDER_DOCTOR_H
#define RENDER_DOCTOR_H

#include <stdio.h>

#include "doctor/diagnosis.h"
#include "doctor/trial.h"

void print_diagnosis(FILE *file, const struct diagnosis *diagnosis);
void print_trial(FILE *file, const struct trial *trial);

#endif
