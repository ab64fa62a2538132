#include "folder_bound.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include <cudalat/packet.h>

#include "base/bell.h"
#include "base/guest.h"
#include "base/settings.h"
#include "common/clock.h"
#include "common/folder_note.h"
#include "common/procfs.h"
#include "common/status.h"
#include "lease.h"
#include "output_folder.h"
#include "record/record.h"

/*
 * Unless it is set, the bound has room for so many recordings, and for so many jobs of all the
 * processes that run together: a job of any size leaves the two runs before it.
 */
#define RECORDINGS 16
#define JOBS 4
/* A survey is due after growth of up to one part in this many of the bound. */
#define SURVEYS 64
/* A share can grow again once others have ended, so it is renewed after this long. */
#define SURVEY_NS (10 * LEASE_RENEWAL_NS)
/* The metadata and the lease, in blocks; and the reserve, which a killed process leaves. */
#define FIXED_BYTES (96U << 10)
#define LEAST_GROWTH_BYTES (64U << 10)
/* So many of the oldest recordings are noted in one survey. */
#define MAX_OLDEST 256
/* The folder that holds dated ones may hold a whole data set too. */
#define MAX_OTHER_ENTRIES 10000

static struct {
	bool is_bounded;
	int64_t began_ns, now_ns; /* by the file system's clock */
	int64_t renewed_ns, surveyed_ns;
	uint64_t share, bound;
	uint64_t asked_bound; /* by this process alone; `bound` may be that of another */
	uint64_t renewed_bytes, survey_at_bytes;
} own;

static _Atomic bool has_removed;

static struct survey {
	char parent[PATH_MAX], path[PATH_MAX];
	unsigned other_entries;
	uint64_t bytes, largest_bound;
	uint64_t running, running_bytes;
	uint64_t kept_bytes; /* of those that have ended, but may not be removed */
	unsigned count;
	struct removable {
		int64_t ended_ns;
		uint64_t bytes;
		char path[2 * NAME_MAX + 2]; /* within `parent` */
	} oldest[MAX_OLDEST];		     /* in order */
} survey;

static bool is_dated(const char *name)
{
	const char *digits = name + strlen("cudalat-");

	return !strncmp(name, "cudalat-", digits - name) && strspn(digits, "0123456789") == 8 &&
	       digits[8] == '-' && strspn(digits + 9, "0123456789") == 6 && digits[15] == '-' &&
	       digits[16] && !digits[16 + strspn(digits + 16, "0123456789")];
}

static void note_removable(const char *job, const char *name, const struct lease *lease)
{
	unsigned at = MIN(survey.count, MAX_OLDEST - 1);

	if (survey.count == MAX_OLDEST && survey.oldest[at].ended_ns <= lease->renewed_ns)
		return;
	survey.count = at + 1;
	for (; at && survey.oldest[at - 1].ended_ns > lease->renewed_ns; at--)
		survey.oldest[at] = survey.oldest[at - 1];
	survey.oldest[at].ended_ns = lease->renewed_ns;
	survey.oldest[at].bytes = lease->bytes;
	snprintf(survey.oldest[at].path, sizeof(survey.oldest[at].path), "%s/%s", job, name);
}

static bool set_path(const char *job, const char *name)
{
	return snprintf(survey.path, sizeof(survey.path), "%s/%s%s%s", survey.parent, job,
			*name ? "/" : "", name) < (int)sizeof(survey.path);
}

static bool visit_recording(const char *name, void *job)
{
	struct lease lease;

	if (!set_path(job, name) || !lease_read(survey.path, own.now_ns, &lease))
		return false;
	survey.bytes += lease.bytes;
	survey.largest_bound = MAX(survey.largest_bound, lease.bound);
	survey.running += !lease.has_ended;
	/* One that ran beside this process may be a rank of the same job. */
	if (lease.has_ended && lease.renewed_ns < own.began_ns)
		note_removable(job, name, &lease);
	else if (lease.has_ended)
		survey.kept_bytes += lease.bytes;
	else
		survey.running_bytes += lease.bytes;
	return false;
}

static void visit_job(const char *name)
{
	static char path[PATH_MAX];

	if (set_path(name, ""))
		procfs_entries(memcpy(path, survey.path, sizeof(path)), visit_recording,
			       (void *)name);
}

static bool visit_if_dated(const char *name, void *own_name)
{
	char target[2];

	if (!is_dated(name))
		return ++survey.other_entries > MAX_OTHER_ENTRIES;
	if (strcmp(name, own_name) != 0 && set_path(name, "") &&
	    readlink(survey.path, target, sizeof(target)) < 0)
		visit_job(name);
	return false;
}

static void take_survey(void)
{
	char *name;

	memset(&survey, 0, offsetof(struct survey, oldest));
	snprintf(survey.parent, sizeof(survey.parent), "%s", output_folder());
	if (!(name = strrchr(survey.parent, '/')))
		return;
	*name++ = '\0';
	visit_job(name);
	if (is_dated(name))
		procfs_entries(*survey.parent ? survey.parent : "/", visit_if_dated, name);
	if (settings.max_folder_size)
		return;
	/* A small job must not clear away what a large one was allowed. */
	own.asked_bound = MAX(own.asked_bound, survey.running_bytes * JOBS);
	own.bound = MAX(own.asked_bound, survey.largest_bound);
}

/* A quarter of the bound is room for what is written until the next survey. */
static uint64_t target_bytes(void)
{
	return own.bound / 4 * 3;
}

static const char *note_path(const char *job_folder)
{
	static char path[PATH_MAX + sizeof(FOLDER_NOTE_NAME)];

	snprintf(path, sizeof(path), "%s/" FOLDER_NOTE_NAME, job_folder);
	return path;
}

static int open_note(const char *job_folder, int flags)
{
	return open(note_path(job_folder), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

static bool is_any(const char *name, void *unused)
{
	(void)name;
	(void)unused;
	return true;
}

/*
 * Another job's folder says for itself that it lacks a recording. It goes with its last one, and
 * hands its count on to `own_note`.
 */
static void note_removal(const char *job_folder, uint64_t bytes, struct folder_note *own_note)
{
	bool is_own = !strcmp(job_folder, output_folder());
	int file = is_own ? -1 : open_note(job_folder, O_RDWR | O_CREAT);
	struct folder_note note = folder_note_read(file);

	note.removed++;
	note.removed_bytes += bytes;
	if (file < 0 || !procfs_entries(job_folder, is_any, NULL) ||
	    !folder_note_write(file, &note)) {
		own_note->removed += note.removed;
		own_note->removed_bytes += note.removed_bytes;
		if (file >= 0 && !unlink(note_path(job_folder)))
			rmdir(job_folder);
	}
	if (file >= 0)
		close(file);
}

/* Returns whether there may be more to remove. */
static bool remove_oldest(struct folder_note *note)
{
	bool has_progress = false;

	for (unsigned i = 0; i < survey.count && survey.bytes > target_bytes(); i++) {
		/* If removing fails, another process has done it, or its user has moved it. */
		survey.bytes -= survey.oldest[i].bytes;
		if (!set_path(survey.oldest[i].path, "") ||
		    !lease_remove_recording(survey.path, own.now_ns))
			continue;
		has_removed = has_progress = true;
		*strrchr(survey.path, '/') = '\0';
		note_removal(survey.path, survey.oldest[i].bytes, note);
	}
	return has_progress && survey.count == MAX_OLDEST && survey.bytes > target_bytes();
}

/* Ranks that end early must stay, but a churn of short processes must not starve a long one. */
static uint64_t fair_share(void)
{
	uint64_t room = MAX(target_bytes() - MIN(survey.kept_bytes, target_bytes()), own.bound / 4);

	return MAX(room / MAX(survey.running, 1), SMALLEST_SIZE);
}

static void enforce(void)
{
	struct folder_note note;
	bool has_effect;
	int file;

	take_survey();
	if (settings.max_folder_size)
		own.share = fair_share();
	has_effect = survey.bytes > target_bytes() || own.share < settings.max_size;
	/* Without the note, as on a full disk, nothing could say what was removed. */
	if ((file = open_note(output_folder(), O_RDWR | (has_effect ? O_CREAT : 0))) < 0)
		return;
	/* If another process is at it, that is enough. */
	if (!flock(file, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK) {
		note = folder_note_read(file);
		while (remove_oldest(&note))
			take_survey();
		note.share = settings.max_folder_size ? own.share : note.share;
		folder_note_write(file, &note);
	}
	close(file);
}

/* A note from before this process began may be that of a larger job. */
static void read_share(void)
{
	int file = settings.max_folder_size ? open_note(output_folder(), O_RDONLY) : -1;
	struct stat status;

	if (file < 0)
		return;
	if (find_status(file, "", &status, AT_EMPTY_PATH) && modified_ns(&status) >= own.began_ns) {
		own.share = MAX(folder_note_read(file).share ?: own.share, SMALLEST_SIZE);
		if (own.now_ns - modified_ns(&status) < SURVEY_NS)
			own.surveyed_ns = MAX(own.surveyed_ns, now_ns());
	}
	close(file);
}

static void plan_survey(uint64_t bytes)
{
	uint64_t chance = cudalat_checksum_step(clock_read_ns(CLOCK_REALTIME), getpid());

	own.survey_at_bytes = bytes + chance % (own.bound / SURVEYS);
	own.surveyed_ns = now_ns() + (int64_t)(chance % SURVEY_NS);
}

void folder_bound_begin(const char *folder)
{
	uint64_t bound = settings.max_folder_size;

	if (!bound)
		bound = settings.max_size > SIZE_UNLIMITED / RECORDINGS
				? SIZE_UNLIMITED
				: settings.max_size * RECORDINGS;
	own = (__typeof__(own)){ .share = SIZE_UNLIMITED, .bound = bound, .asked_bound = bound };
	own.is_bounded = bound != SIZE_UNLIMITED && lease_take(folder, bound, &own.began_ns);
	plan_survey(0);
}

uint64_t folder_bound_follow(uint64_t bytes)
{
	uint64_t growth = MAX(own.renewed_bytes / 16, LEAST_GROWTH_BYTES);
	int64_t now = now_ns();
	bool is_due;

	bytes += FIXED_BYTES;
	is_due = bytes > own.survey_at_bytes ||
		 (own.share < settings.max_size && now - own.surveyed_ns > SURVEY_NS);
	if (own.is_bounded && (is_due || bytes >= own.renewed_bytes + growth ||
			       now - own.renewed_ns > LEASE_RENEWAL_NS)) {
		own.renewed_bytes = MAX(bytes, MIN(own.renewed_bytes, own.share));
		own.renewed_ns = now;
		if (lease_renew(own.renewed_bytes, own.asked_bound, &own.now_ns) && is_due)
			enforce();
		else
			read_share();
		if (is_due)
			plan_survey(bytes);
	}
	return MIN(own.share, settings.max_size);
}

void folder_bound_end(uint64_t bytes)
{
	if (own.is_bounded)
		lease_end(bytes + FIXED_BYTES, own.asked_bound);
	own.is_bounded = false;
}

void folder_bound_announce(void)
{
	static _Atomic bool said;

	if (has_removed && !atomic_exchange(&said, true))
		say("removing the oldest recordings in or beside %s, to stay under "
		    "CUDALAT_MAX_FOLDER_SIZE",
		    output_folder());
}
