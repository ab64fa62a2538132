#include "followed.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glib.h>

/* Its metadata's inode and time outlast a rename. The inode alone may go to a new recording. */
struct recording {
	dev_t device;
	ino_t inode; /* 0 without metadata */
	struct timespec written;
	bool was_missing;
};

struct followed {
	GHashTable *by_path;
};

struct followed *followed_new(void)
{
	struct followed *followed = g_new(struct followed, 1);

	followed->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return followed;
}

void followed_free(struct followed *followed)
{
	g_hash_table_destroy(followed->by_path);
	g_free(followed);
}

static char *real_path(const char *path)
{
	char real[PATH_MAX];

	return g_strdup(realpath(path, real) ?: path);
}

static bool is_missing(const char *path)
{
	return access(path, F_OK) && errno == ENOENT;
}

bool followed_has(const struct followed *followed, const char *folder)
{
	g_autofree char *real = real_path(folder);
	const struct recording *known = g_hash_table_lookup(followed->by_path, real);

	return known && !known->was_missing;
}

static gboolean was_renamed_to(void *path, void *known, void *found)
{
	const struct recording *a = known, *b = found;

	return a->inode == b->inode && a->device == b->device &&
	       a->written.tv_sec == b->written.tv_sec && a->written.tv_nsec == b->written.tv_nsec &&
	       (a->was_missing || is_missing(path));
}

bool followed_add(struct followed *followed, const char *folder)
{
	g_autofree char *metadata = g_build_filename(folder, "metadata", NULL);
	struct recording *found = g_new0(struct recording, 1);
	struct stat status;
	bool is_new = true;

	if (!stat(metadata, &status)) {
		*found = (struct recording){ status.st_dev, status.st_ino, status.st_mtim, false };
		is_new = !g_hash_table_find(followed->by_path, was_renamed_to, found);
	}
	g_hash_table_insert(followed->by_path, real_path(folder), found);
	return is_new;
}

static gboolean is_removed(void *path, void *pointer, G_GNUC_UNUSED void *unused)
{
	struct recording *known = pointer;

	if (known->was_missing)
		return TRUE;
	known->was_missing = is_missing(path);
	return FALSE;
}

void followed_forget_removed(struct followed *followed)
{
	g_hash_table_foreach_remove(followed->by_path, is_removed, NULL);
}
