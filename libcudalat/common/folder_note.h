/* What the processes of a trace folder tell each other, and the tool, about its bound. */
#ifndef COMMON_FOLDER_NOTE_H
#define COMMON_FOLDER_NOTE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One line of three numbers. It is there only once the bound has had an effect. */
#define FOLDER_NOTE_NAME ".cudalat-bound"

struct folder_note {
	uint64_t share; /* what each running process may take; 0 for its own bound */
	uint64_t removed, removed_bytes; /* recordings, so far */
};

/* All zeros if it cannot be read. */
static inline struct folder_note folder_note_read(int file)
{
	char text[80] = "", *at = text;
	struct folder_note note = { 0 };

	if (pread(file, text, sizeof(text) - 1, 0) > 0) {
		note.share = strtoull(at, &at, 10);
		note.removed = strtoull(at, &at, 10);
		note.removed_bytes = strtoull(at, &at, 10);
	}
	return note;
}

static inline bool folder_note_write(int file, const struct folder_note *note)
{
	char text[80];
	/* Of one length, so that each line covers the last. */
	int length = snprintf(text, sizeof(text), "%20" PRIu64 " %20" PRIu64 " %20" PRIu64 "\n",
			      note->share, note->removed, note->removed_bytes);

	return pwrite(file, text, length, 0) == length;
}

#endif
