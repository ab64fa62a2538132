/*
 * Reads memory that another thread may free or unmap meanwhile. The kernel does the reading, so a
 * bad address fails and cannot fault. Only the sampling thread may use it.
 */
#ifndef EVIDENCE_PEEK_H
#define EVIDENCE_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef bool read_function(void *to, uintptr_t from, size_t size);

/* Pages are kept, so it gives what they held when first read after peek_forget(). */
read_function peek;
void peek_forget(void);

/* Changes whenever they are forgotten, and is never 0. */
uint64_t peek_generation(void);

/* Forgets, and closes the descriptor that peek() opens. */
void peek_close(void);

/* 0 if it cannot be read. */
uintptr_t peek_word(uintptr_t from);

/* A string that ends with a NUL, cut to `size`; as much of it as can be read. */
void peek_text(char *to, uintptr_t from, size_t size);

/* For code that also serves a thread which reads what cannot change. Any thread may use it. */
read_function read_directly;

#endif
