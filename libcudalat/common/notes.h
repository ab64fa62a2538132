/*
 * `setting` events that say what a trace lacks, or how its GPU is shared. Unlike a `loss`, a
 * setting is repeated in every chunk and casts no doubt on the other evidence. The tool includes
 * this too.
 */
#ifndef COMMON_NOTES_H
#define COMMON_NOTES_H

/* The name goes on with the evidence that is incomplete, and the value says why. */
#define NOTE_INCOMPLETE "incomplete: "

/* The name goes on with a descendant's pid. The value is one of the two below, and its name. */
#define NOTE_UNTRACED "untraced: "
#define NOTE_USED_GPU "gpu "
#define NOTE_LOADED_DRIVER "driver "

/* From the reader. The value is how many recordings the folder's bound has removed, and their
 * bytes. */
#define NOTE_REMOVED "removed recordings"

/* These are there, with the value "on", if the job runs under them. */
#define NOTE_MPS "MPS"
#define NOTE_MIG "MIG"
/* The same once the job has built a graph with a conditional node, or for the device to launch. */
#define NOTE_DYNAMIC_GRAPHS "dynamic graphs"
/* The same once it has given a memory pool a release threshold. */
#define NOTE_POOL_THRESHOLD "pool release threshold"

/* In mode light: how much later than their stated times the GPU may have reached our events. */
#define NOTE_EVENT_ERROR "event times are early by under"

#endif
