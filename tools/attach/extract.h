/* Makes a small ELF file that names the code at some addresses of a large one. */
#ifndef ATTACH_EXTRACT_H
#define ATTACH_EXTRACT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct extract {
	const char *build_id; /* which the source must have */
	GArray *addresses;    /* of uint64_t; gets sorted */
	uint64_t *room_bytes; /* what is kept is taken from it, and what exceeds it is left out */
};

/* Writes the functions that hold the addresses, and the line tables, from one file to the other. */
bool extract_symbols(const struct extract *extract, int source, int destination);

#endif
