/* Tells standard error of stalls and hangs while a verb records. */
#ifndef CMD_COMMENTARY_H
#define CMD_COMMENTARY_H

#include <stddef.h>

/*
 * Follows the folders on a thread of its own, so that the job never waits for the analysis. NULL
 * if it cannot, which it says.
 */
struct commentary *commentary_start(char *const folders[], size_t count);
void commentary_stop(struct commentary *commentary);

#endif
