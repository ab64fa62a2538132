/*
 * Reading /proc and /sys with no allocation, stdio or cancellation point, and with no descriptor
 * kept. Only errno is changed.
 */
#ifndef EVIDENCE_PROCFS_H
#define EVIDENCE_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Put before every path. Empty, except in tests. */
extern const char *procfs_root;

/* The start of a file as a string, less its last newline. Returns its length, or -1 and "". */
long procfs_text(const char *path, char *text, size_t size);

/* Passes `visit` each line of under 2 kB until it returns true. Says whether it did. */
bool procfs_lines(const char *path, bool (*visit)(char *line, void *context), void *context);

bool procfs_link(const char *path, char *target, size_t size);

/* The number that follows `key` at the start of a line of `text`, or -1. */
int64_t procfs_value(const char *text, const char *key);

/* Where the word with this index, from 0, begins; the end of `text` if it has too few. */
const char *procfs_word(const char *text, int index);

#endif
