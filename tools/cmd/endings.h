/* SIGINT and SIGTERM, for verbs that run until one comes. */
#ifndef CMD_ENDINGS_H
#define CMD_ENDINGS_H

#include <stdbool.h>

/*
 * Blocks them, also for later threads. Returns a descriptor that is readable once one has come.
 * From then on, a standard output or error that stays full counts as a broken pipe.
 */
int take_over_endings(void);
/* True once for each that has come. It does not wait. */
bool take_ending(int descriptor);
void give_back_endings(void);

#endif
