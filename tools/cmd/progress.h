/* One line on a terminal's standard error, once a read has become long. */
#ifndef CMD_PROGRESS_H
#define CMD_PROGRESS_H

/* Does nothing unless standard error is a terminal. Print nothing there until progress_end(). */
void progress_begin(void);
/* `done` runs from 0 to 1. Until the first call, as during an import, the line counts seconds. */
void progress_set(double done, void *unused);
/* Erases the line. */
void progress_end(void);

#endif
