/* SIGINT and SIGTERM, for verbs that run until one comes. */
#ifndef CMD_ENDINGS_H
#define CMD_ENDINGS_H

/* Blocks them, also for later threads. Returns a signalfd that does not block. */
int take_over_endings(void);
void give_back_endings(int descriptor);

#endif
