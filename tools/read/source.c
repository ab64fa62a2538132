/* Finds the traces under the user's paths, tells their formats apart and opens them. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cudalat/packet.h>

#include "followed.h"
#include "formats.h"
#include "read/lttng/metadata_head.h"

/* A relay daemon keeps a trace seven folders down. */
#define MAX_FOLDER_DEPTH 10
#define HEAD_BYTES 16384

struct search {
	GPtrArray *sources;
	GPtrArray *left_out;
	GPtrArray *files; /* in the folder at hand, that may be other profilers' traces */
	GPtrArray *lttng; /* the LTTng traces there, in the order found */
	GHashTable *lttng_by_uuid;
	GHashTable *visited; /* so that no trace counts twice, however it is reached */
	char *foreign;	     /* a trace that is not cudalat's, to name if there is no other */
	bool repeated;
	struct error *error;

	/* For following; else NULL. */
	GPtrArray *roots; /* the folders in which processes may appear */
	struct followed *followed;
};

static bool first_visit(struct search *search, const struct stat *status)
{
	bool first = g_hash_table_add(
		search->visited,
		g_strdup_printf("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino));

	search->repeated |= !first;
	return first;
}

/* The start of a regular file, with a NUL after it. */
static bool read_head(const char *path, char head[HEAD_BYTES])
{
	FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;

	memset(head, 0, HEAD_BYTES);
	if (!file)
		return false;
	head[fread(head, 1, HEAD_BYTES - 1, file)] = '\0';
	fclose(file);
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_folder(const char *folder, struct error *error)
{
	DIR *listing = opendir(folder);
	GPtrArray *names;

	if (!listing) {
		fail(error, "%s: %s", folder, g_strerror(errno));
		return NULL;
	}
	names = g_ptr_array_new_with_free_func(g_free);
	for (const struct dirent *entry; (entry = readdir(listing));)
		g_ptr_array_add(names, g_strdup(entry->d_name));
	closedir(listing);
	g_ptr_array_sort(names, compare_names);
	return names;
}

static bool has_chunks(const GPtrArray *names)
{
	uint32_t number;

	for (unsigned i = 0; i < names->len; i++)
		if (is_chunk_name(names->pdata[i], &number))
			return true;
	return false;
}

static void free_lttng_trace(void *data)
{
	struct lttng_trace *trace = data;

	g_ptr_array_unref(trace->folders);
	g_free(trace);
}

static void note_lttng(struct search *search, const char *folder, const char *head)
{
	char *uuid = metadata_uuid(head, HEAD_BYTES) ?: g_strdup(folder);
	struct lttng_trace *trace = g_hash_table_lookup(search->lttng_by_uuid, uuid);

	if (!trace) {
		trace = g_new(struct lttng_trace, 1);
		trace->folders = g_ptr_array_new_with_free_func(g_free);
		trace->is_ctf_2 = metadata_version(head, HEAD_BYTES) == CTF_2;
		g_ptr_array_add(search->lttng, trace);
	}
	g_hash_table_insert(search->lttng_by_uuid, uuid, trace);
	g_ptr_array_add(trace->folders, g_strdup(folder));
}

static bool is_followed(const struct search *search, const char *folder)
{
	return search->followed && followed_has(search->followed, folder);
}

/* Sets `taken` if the folder itself is a CTF trace, whoever wrote it. */
static bool open_recording(struct search *search, const char *folder, const GPtrArray *names,
			   bool *taken)
{
	static const char key[] = "cudalat_format = ";
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	char head[HEAD_BYTES];
	const char *format = read_head(path, head) ? strstr(head, key) : NULL;

	/* Packets say what they are, so they outlive their metadata. */
	*taken = format || has_chunks(names);
	if (*taken && search->followed && !followed_add(search->followed, folder))
		return true;
	if (format && !check_format(folder, strtoul(format + strlen(key), NULL, 10), search->error))
		return false;
	if (*taken)
		return ctf_open(search->sources, folder, search->followed, search->error);
	*taken = metadata_version(head, HEAD_BYTES) != CTF_NONE;
	if (*taken && metadata_is_lttng_ust(head, HEAD_BYTES))
		note_lttng(search, folder, head);
	if (*taken && !search->foreign)
		search->foreign = g_strdup(folder);
	return true;
}

static enum open_result open_file(GPtrArray *sources, const char *path, struct error *error)
{
	char head[HEAD_BYTES];
	g_autofree char *quoted = g_shell_quote(path);
	const uint32_t magic = CUDALAT_PACKET_MAGIC;
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode) && !status.st_size)
		return fail_with(OPEN_CUT_OFF, error, "%s: the file is empty", path);
	/* A pipe has no head to look at, and can only be JSON. */
	read_head(path, head);
	if (!strcmp(head, "SQLite format 3"))
		return nsys_open(sources, path, error);
	if (g_str_has_suffix(path, ".nsys-rep") || g_str_has_suffix(path, ".qdrep"))
		return fail_with(OPEN_NO_CUDA, error,
				 "%s: export it first, with: nsys export --type sqlite %s", path,
				 quoted);
	if (!memcmp(head, &magic, sizeof(magic)) || metadata_version(head, HEAD_BYTES) != CTF_NONE)
		return fail_with(OPEN_NOT_A_TRACE, error,
				 "%s: only a part of a trace; give its folder", path);
	return pytorch_open(sources, path, error);
}

static bool may_be_import(const char *name)
{
	return g_regex_match_simple("\\.(json|json\\.gz|sqlite3?|nsys-rep|qdrep)$", name,
				    G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* When following, it goes on after an error, so that one bad folder hides no other. */
static bool search_folder(struct search *search, const char *folder, int depth)
{
	g_autoptr(GPtrArray) names = NULL;
	bool taken, good = true;

	if (is_followed(search, folder))
		return true;
	names = list_folder(folder, search->error);
	if (!names)
		return search->followed && !g_file_test(folder, G_FILE_TEST_EXISTS);
	if (!open_recording(search, folder, names, &taken))
		return false;
	for (unsigned i = 0; !taken && (good || search->followed) && i < names->len; i++) {
		const char *name = names->pdata[i];
		g_autofree char *path = g_build_filename(folder, name, NULL);
		struct stat status;

		if (name[0] == '.' || !strcmp(name, "lost+found") || stat(path, &status))
			continue;
		if (S_ISREG(status.st_mode) && may_be_import(name) && first_visit(search, &status))
			g_ptr_array_add(search->files, g_steal_pointer(&path));
		else if (S_ISDIR(status.st_mode) && depth < MAX_FOLDER_DEPTH &&
			 first_visit(search, &status))
			good &= search_folder(search, path, depth + 1);
	}
	return good;
}

static void forget_finds(struct search *search)
{
	g_ptr_array_set_size(search->files, 0);
	g_ptr_array_set_size(search->lttng, 0);
	g_hash_table_remove_all(search->lttng_by_uuid);
	search->repeated = false;
	g_clear_pointer(&search->foreign, g_free);
}

static bool open_folder(struct search *search, const char *folder)
{
	unsigned before = search->sources->len;
	bool explained = false;

	forget_finds(search);
	if (search->roots)
		g_ptr_array_add(search->roots, g_strdup(folder));
	if (!search_folder(search, folder, 0)) {
		/* One job's folder must not keep a watcher from all the others. */
		if (!search->roots || is_followed(search, folder) || access(folder, R_OK))
			return false;
		g_ptr_array_add(search->left_out, g_strdup(search->error->text));
	}
	for (unsigned i = 0; i < search->lttng->len; i++)
		if (!lttng_open(search->sources, search->lttng->pdata[i], search->error))
			return false;
	/* Beside cudalat's own trace, another profiler's would count the job twice. */
	if (search->sources->len > before)
		return true;
	for (unsigned i = 0; i < search->files->len; i++) {
		struct error error;
		enum open_result result =
			open_file(search->sources, search->files->pdata[i], &error);

		if (result == OPEN_CUT_OFF)
			g_ptr_array_add(search->left_out, g_strdup(error.text));
		if (result != OPEN_OK && result != OPEN_NOT_A_TRACE) {
			*search->error = error;
			explained = true;
		}
		if (result == OPEN_FAILED)
			return false;
	}
	if (search->sources->len > before || (before && search->repeated) || search->roots)
		return true;
	if (explained)
		return false;
	if (search->foreign)
		return fail(search->error, "%s: a CTF trace that holds no cudalat events",
			    search->foreign);
	return fail(search->error, "%s: no trace in this folder; did the job use CUDA?", folder);
}

static bool open_path(struct search *search, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return fail(search->error, "%s: %s", path, g_strerror(errno));
	if (!first_visit(search, &status))
		return true;
	if (S_ISDIR(status.st_mode))
		return open_folder(search, path);
	return open_file(search->sources, path, search->error) == OPEN_OK;
}

/* By the time in its name, which copying keeps, and within one second by its last change. */
static bool open_newest(struct search *search)
{
	g_autoptr(GPtrArray) names = list_folder(".", search->error);
	const size_t dated = strlen("cudalat-YYYYMMDD-HHMMSS");
	const char *newest = NULL;
	double newest_change = 0;

	if (!names)
		return false;
	for (unsigned i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		struct stat status;
		double change;

		if (!g_regex_match_simple("^cudalat-\\d{8}-\\d{6}", name, G_REGEX_RAW, 0) ||
		    stat(name, &status) || !S_ISDIR(status.st_mode))
			continue;
		change = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9;
		if (!newest || strncmp(name, newest, dated) > 0 || change >= newest_change) {
			newest = name;
			newest_change = change;
		}
	}
	if (!newest)
		return fail(search->error,
			    "no trace in the current folder: name one, or record one "
			    "with `cudalat run -- COMMAND`");
	return open_path(search, newest);
}

void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void search_free(struct search *search)
{
	g_hash_table_destroy(search->visited);
	g_ptr_array_unref(search->files);
	g_ptr_array_unref(search->lttng);
	g_hash_table_destroy(search->lttng_by_uuid);
	g_free(search->foreign);
	g_clear_pointer(&search->roots, g_ptr_array_unref);
	g_clear_pointer(&search->followed, followed_free);
	g_free(search);
}

/* Moves what the search has opened to the end of `sources`. */
static void take_found(struct sources *sources, struct search *search)
{
	sources->items =
		g_renew(struct source *, sources->items, sources->count + search->sources->len);
	for (unsigned i = 0; i < search->sources->len; i++)
		sources->items[sources->count++] = search->sources->pdata[i];
	g_clear_pointer(&search->sources, g_ptr_array_unref);
}

static bool open_paths(struct sources *sources, char *const paths[], size_t count, bool follow,
		       struct error *error)
{
	struct search *search = g_new(struct search, 1);
	bool opened;

	*search = (struct search){
		.sources = g_ptr_array_new(),
		.left_out = g_ptr_array_new(),
		.files = g_ptr_array_new_with_free_func(g_free),
		.lttng = g_ptr_array_new_with_free_func(free_lttng_trace),
		.lttng_by_uuid = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.error = error,
	};
	if (follow) {
		search->roots = g_ptr_array_new_with_free_func(g_free);
		search->followed = followed_new();
	}
	allow_many_files();
	opened = count || open_newest(search);
	for (size_t i = 0; opened && i < count; i++)
		opened = open_path(search, paths[i]);
	ctf_join_moved(search->sources);
	g_ptr_array_add(search->left_out, NULL);
	*sources = (struct sources){ .left_out = (char **)g_ptr_array_free(search->left_out, FALSE),
				     .search = search };
	take_found(sources, search);
	if (!follow)
		g_clear_pointer(&sources->search, search_free);
	if (!opened)
		sources_close(sources);
	return opened;
}

bool sources_open(struct sources *sources, char *const paths[], size_t count, struct error *error)
{
	return open_paths(sources, paths, count, false, error);
}

bool sources_follow(struct sources *sources, char *const paths[], size_t count, struct error *error)
{
	return open_paths(sources, paths, count, true, error);
}

bool sources_refresh(struct sources *sources, struct error *error)
{
	struct search *search = sources->search;
	bool good = true;

	if (!search)
		return true;
	search->sources = g_ptr_array_new();
	search->error = error;
	g_hash_table_remove_all(search->visited);
	followed_forget_removed(search->followed);
	forget_finds(search);
	for (unsigned i = 0; i < search->roots->len; i++)
		good &= search_folder(search, search->roots->pdata[i], 0);
	take_found(sources, search);
	return good;
}

void sources_close(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		sources->items[i]->close(sources->items[i]);
	g_clear_pointer(&sources->items, g_free);
	g_clear_pointer(&sources->left_out, g_strfreev);
	g_clear_pointer(&sources->search, search_free);
	sources->count = 0;
}
