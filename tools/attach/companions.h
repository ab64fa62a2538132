/* Libraries of this machine that are offered to a job, in case it has none. g_free() each path. */
#ifndef ATTACH_COMPANIONS_H
#define ATTACH_COMPANIONS_H

#include "target.h"

/* The one that the user names, or NULL. Not to be freed. */
const char *chosen_cupti(void);

/* A CUPTI that suits the target's driver; NULL if there is none, or the target has one loaded. */
char *companion_cupti(const struct target *target);

/* The libunwind beside `library`, or else the system's; NULL likewise. */
char *companion_unwind(const struct target *target, const char *library);

#endif
