/* Decodes a code object's table of lines. PyCode_Addr2Line would fault on one that was freed. */
#ifndef EVIDENCE_PYTHON_LINES_H
#define EVIDENCE_PYTHON_LINES_H

#include "peek.h"

struct line_table {
	read_function *read;
	uintptr_t start, end;
	unsigned minor; /* of Python 3 */
	int first_line;
};

/* The line of the instruction at `offset` bytes; 0 if it has none, or lies past the table. */
int python_line_at(const struct line_table *table, long offset);

#endif
