/*
 * A job may close every descriptor and reuse the numbers. LTTng-UST's threads and its destructor
 * would then write to the job's files and close them, so its calls on descriptors go through here.
 */
#ifndef PROVIDER_FENCE_H
#define PROVIDER_FENCE_H

#include <stdbool.h>

/* Once `intact` returns false, LTTng-UST touches no descriptor again. */
void fence_descriptors(bool (*intact)(void));

#endif
