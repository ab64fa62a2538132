/* Keeps the symbols of a job's modules in its trace, for when its container is gone. */
#ifndef ATTACH_MODULES_H
#define ATTACH_MODULES_H

#include "target.h"

struct modules;

/* `root` is the folder that the job sees as /. Takes over the descriptor, which may be -1. */
struct modules *modules_new(int root);
void modules_free(struct modules *modules);

/* Notes a packet's frames, and opens the files of its modules while they are still there. */
void modules_note(struct modules *modules, const void *packet, size_t bytes);

/* Writes modules/BUILD_ID in `folder` for each: what names the frames in it, not its code. */
void modules_keep(struct modules *modules, int folder);

#endif
