#include "output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/guest.h"
#include "base/settings.h"
#include "common/status.h"
#include "job_folder.h"

#define MAX_TAKEN_NAMES 100

static char chosen[PATH_MAX], temporary[PATH_MAX / 2], fallback[PATH_MAX];
static bool is_default;

/* The writer sets `refusal` and `fallback` before `has_moved`, and then changes neither. */
static int refusal;
static _Atomic bool has_moved;

void output_folder_choose(bool preloaded)
{
	const char *given = secure_getenv("TMPDIR"), *folder = settings.output;
	bool is_named = *folder;

	if (!is_named)
		folder = preloaded ? job_folder_join(&is_named) : job_folder_new();
	if (*folder == '/' || !getcwd(chosen, sizeof(chosen)))
		chosen[0] = '\0';
	snprintf(chosen + strlen(chosen), sizeof(chosen) - strlen(chosen), "%s%s",
		 *chosen ? "/" : "", folder);
	if (is_named && preloaded)
		job_folder_share(chosen);
	is_default = !is_named;
	snprintf(temporary, sizeof(temporary), "%s", given && *given == '/' ? given : "/tmp");
}

static int make_folder(const char *path)
{
	int error = mkdir(path, 0700) ? errno : 0;

	/* Some file systems give another error for a folder that is there. */
	return error == EEXIST || (error && !access(path, F_OK)) ? 0 : error;
}

/* Where all may write, as in /tmp, another user may have put a folder or a link under our name. */
static int check_owner(const char *path, const char *parent)
{
	struct stat status;

	if (!find_status(AT_FDCWD, parent, &status, 0) || !(status.st_mode & S_ISVTX))
		return 0;
	if (!find_status(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW))
		return errno;
	return S_ISDIR(status.st_mode) && status.st_uid == geteuid() ? 0 : EEXIST;
}

static int make_with_parents(const char *path)
{
	static char parent[PATH_MAX];
	int error = 0;

	stpcpy(parent, "/");
	for (const char *slash = path; !error && (slash = strchr(slash + 1, '/'));) {
		*(char *)mempcpy(parent, path, slash - path) = '\0';
		error = make_folder(parent);
	}
	if (!error)
		error = make_folder(path);
	if (!error && is_default)
		error = check_owner(path, parent);
	return error;
}

/* All processes of a job try the same names in the same order, and so meet in one folder. */
static int move_to_temporary(void)
{
	int error = EEXIST;

	for (int taken = 0; error == EEXIST && taken < MAX_TAKEN_NAMES; taken++) {
		snprintf(fallback, sizeof(fallback), taken ? "%s/%s.%d" : "%s/%s", temporary,
			 basename(chosen), taken);
		error = make_with_parents(fallback);
	}
	return error;
}

int output_folder_make(void)
{
	int error = make_with_parents(output_folder());

	if (error && is_default && !has_moved && !move_to_temporary()) {
		refusal = error;
		has_moved = true;
		error = 0;
	}
	return error;
}

void output_folder_announce(void)
{
	static _Atomic bool said;
	char reason[128];

	if (has_moved && !atomic_exchange(&said, true))
		say("cannot make %s: %s; the trace goes to %s", chosen,
		    strerror_r(refusal, reason, sizeof(reason)), fallback);
}

const char *output_folder(void)
{
	return has_moved ? fallback : chosen;
}
