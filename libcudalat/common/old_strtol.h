/*
 * Included before every source of the library and the tool. From glibc 2.38 on, _GNU_SOURCE selects
 * new forms of strtol and scanf, which 2.28 lacks.
 */
#ifndef COMMON_OLD_STRTOL_H
#define COMMON_OLD_STRTOL_H

#include <features.h>
#undef __GLIBC_USE_C2X_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0

#endif
