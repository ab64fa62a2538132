/* GLib aborts when it cannot allocate. This makes that a message and an exit status. */
#ifndef CMD_OUT_OF_MEMORY_H
#define CMD_OUT_OF_MEMORY_H

extern struct out_of_memory {
	int status;
	const char *draft; /* a half-written file to remove, or NULL */
} on_out_of_memory;

void catch_out_of_memory(void);

#endif
