#include "output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/guest.h"
#include "base/settings.h"
#include "common/status.h"
#include "job_folder.h"

#define MAX_TAKEN_NAMES 100

static char chosen[PATH_MAX], temporary[PATH_MAX / 2];
static bool is_default;
static uid_t first_user;

/* The writer fills one in before it sets `latest_move`, and then leaves it alone. */
static struct move {
	char path[PATH_MAX];
	int error; /* of the folder that was left */
} to_temporary, to_new_user;
static const struct move *_Atomic latest_move;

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
	first_user = is_named && preloaded ? job_folder_share(chosen) : geteuid();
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

static int make_with_parents(const char *path, bool must_be_ours)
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
	if (!error && must_be_ours)
		error = check_owner(path, parent);
	return error;
}

/* All processes of a job try the same names in the same order, and so meet in one folder. */
static int make_in_temporary(char path[PATH_MAX], const char *name)
{
	int error = EEXIST;

	for (int taken = 0; error == EEXIST && taken < MAX_TAKEN_NAMES; taken++) {
		snprintf(path, PATH_MAX, taken ? "%s/%s.%d" : "%s/%s", temporary, name, taken);
		error = make_with_parents(path, true);
	}
	return error;
}

int output_folder_make(void)
{
	int error = make_with_parents(output_folder(), is_default);

	if (!error || !is_default || latest_move ||
	    make_in_temporary(to_temporary.path, basename(chosen)))
		return error;
	to_temporary.error = error;
	latest_move = &to_temporary;
	return 0;
}

/* Whether the job is, or can again become, the user that it began as. */
static bool has_first_user(void)
{
	uid_t real, effective, saved;

	return getresuid(&real, &effective, &saved) || real == first_user ||
	       effective == first_user || saved == first_user;
}

void output_folder_keep_user(void)
{
	int dumpable;

	if (geteuid() == first_user || !has_first_user())
		return;
	/* The change is this thread's alone, but it makes the whole process undumpable. */
	dumpable = prctl(PR_GET_DUMPABLE);
	if ((uid_t)setfsuid(first_user) != first_user && dumpable == 1)
		prctl(PR_SET_DUMPABLE, 1);
}

/* Only if there is no way back: root must not write where another user can. */
bool output_folder_follow_user(int error)
{
	char *path = to_new_user.path, name[32];
	uid_t user = getuid();

	if (has_first_user() || user != geteuid() || latest_move == &to_new_user)
		return false;
	/* One place for all of this user's jobs, so that the bound holds through restarts. */
	snprintf(name, sizeof(name), "cudalat-user-%u", user);
	if (make_in_temporary(path, name))
		return false;
	snprintf(path + strlen(path), PATH_MAX - strlen(path), "/%s", basename(chosen));
	to_new_user.error = error;
	latest_move = &to_new_user;
	return true;
}

void output_folder_announce(void)
{
	static const struct move *_Atomic announced;
	const struct move *move = latest_move;
	char text[128];

	if (!move || atomic_exchange(&announced, move) == move)
		return;
	say(move == &to_new_user
		    ? "after a change of user, cannot write in %s: %s; the trace goes to %s"
		    : "cannot make %s: %s; the trace goes to %s",
	    chosen, strerror_r(move->error, text, sizeof(text)), move->path);
}

const char *output_folder(void)
{
	const struct move *move = latest_move;

	return move ? move->path : chosen;
}
