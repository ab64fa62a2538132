/*
 * Which job a process belongs to, and so which dated folder it shares, if none was named.
 *
 * A program and all that it starts are one job. A shell is none: each command that it starts is
 * one, but those that a script runs side by side, such as ranks, are one together.
 */
#ifndef SINK_JOB_FOLDER_H
#define SINK_JOB_FOLDER_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * For a preloaded library. Leaves the answer in the environment, for child processes, unless it
 * `is_named` by an ancestor's CUDALAT_OUTPUT.
 */
const char *job_folder_join(bool *is_named);

/* Leaves a named folder there. Returns the user that the job was started as. */
uid_t job_folder_share(const char *named);

/* A new folder for this process alone. */
const char *job_folder_new(void);

#endif
