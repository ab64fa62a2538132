/* Where this process's trace goes. */
#ifndef SINK_OUTPUT_FOLDER_H
#define SINK_OUTPUT_FOLDER_H

#include <stdbool.h>

/* When the library is loaded. If it is `preloaded`, child processes join the same folder. */
void output_folder_choose(bool preloaded);

/*
 * On the writer thread. Returns 0 or an errno. A folder that the user did not name moves to TMPDIR
 * if it cannot be made.
 */
int output_folder_make(void);

/*
 * On the writer thread, before it writes. If the job has only changed its effective user, as by
 * seteuid(), this thread goes on using files as the user whose trace it is.
 */
void output_folder_keep_user(void);

/*
 * On the writer thread, after `error`. If the job has become another user, as by setuid(), any
 * folder moves to TMPDIR. Returns whether it has.
 */
bool output_folder_follow_user(int error);

/* Says where it has moved, once. */
void output_folder_announce(void);

/* An absolute path. */
const char *output_folder(void);

#endif
