/* The hooks on CUPTI's own functions, for a job that looks them up with dlsym. */
#ifndef CUPTI_SHARE_H
#define CUPTI_SHARE_H

#include <stdbool.h>

bool share_is_hooked(const char *name);

/* The hook to hand out in place of `real`, or `real` itself. */
void *share_hook_for(const char *name, void *real);

#endif
