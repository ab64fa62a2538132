#include "job_folder.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/bell.h"
#include "common/clock.h"
#include "common/procfs.h"
#include "common/run.h"
#include "shell.h"

/* Its value is UID:PID:FOLDER. */
#define VARIABLE "CUDALAT_JOB"
#define MAX_ANCESTORS 32
/* Of a folder that is searched as a process starts. It may hold a whole data set. */
#define MAX_ENTRIES 1000
#define NAME_BYTES 64

/*
 * With a folder, `pid` is 0 or the process that began the job, which an exec may yet turn into a
 * shell. Without one, it is 0 or the script whose commands are jobs.
 */
static struct {
	pid_t pid;
	char folder[PATH_MAX];
} job;

static void leave_job(void)
{
	job.pid = 0;
	job.folder[0] = '\0';
}

/* Another user's job is not ours: we could not write to its folder, nor they read our files. */
static void parse_job(const char *value)
{
	char *rest;

	leave_job();
	if (strtoul(value, &rest, 10) != geteuid() || *rest != ':')
		return;
	job.pid = (pid_t)strtol(rest + 1, &rest, 10);
	if (*rest == ':')
		snprintf(job.folder, sizeof(job.folder), "%s", rest + 1);
}

/* bash has a setenv of its own, whose value gives way to one that it inherits. */
static void export_entry(const char *name, char *entry)
{
	size_t value_at = strlen(name) + 1;

	for (char **place = environ; place && *place; place++) {
		if (!strncmp(*place, entry, value_at)) {
			*place = entry;
			return;
		}
	}
	setenv(name, entry + value_at, 1);
}

static void export_job(uid_t user)
{
	static char entry[PATH_MAX + 64];

	snprintf(entry, sizeof(entry), VARIABLE "=%u:%d:%s", user, job.pid, job.folder);
	export_entry(VARIABLE, entry);
}

/* localtime would fix the job's time zone before the job can set it, so this name is in UTC. */
static void make_dated_name(char name[NAME_BYTES], time_t when, pid_t pid)
{
	static const int month_days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	long day = when / 86400, second = when % 86400;
	int year = 1970, month = 0;

	for (;;) {
		bool leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
		int length = month_days[month] + (leap && month == 1);

		if (day < length)
			break;
		day -= length;
		month = (month + 1) % 12;
		year += !month;
	}
	snprintf(name, NAME_BYTES, "cudalat-%d%02d%02ld-%02ld%02ld%02ld-%d", year, month + 1,
		 day + 1, second / 3600, second / 60 % 60, second % 60, pid);
}

/* Dated by the process's birth, so that all agree; but by now if it did work before an exec. */
static void name_after(char name[NAME_BYTES], pid_t pid, bool may_be_reborn)
{
	struct process_stat stat;
	int64_t age_ns = 0;
	bool known = procfs_stat(pid, &stat);
	int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);

	if (known)
		age_ns = clock_read_ns(CLOCK_BOOTTIME) - stat.born_ns;
	if (known && may_be_reborn && (stat.had_children || age_ns > SECOND))
		age_ns = 0;
	make_dated_name(name, (wall_ns - age_ns) / SECOND, pid);
}

static void put_folder_in(const char *place, const char *name)
{
	snprintf(job.folder, sizeof(job.folder), "%s/%s", strcmp(place, "/") ? place : "", name);
}

struct folder_search {
	char *name;
	int entries_left;
	bool found;
};

/* An entry that is dated no earlier than `name`, and has its pid, replaces it. */
static bool take_same_job(const char *entry, void *context)
{
	const size_t dated = strlen("cudalat-YYYYMMDD-HHMMSS");
	struct folder_search *search = context;
	char *name = search->name;

	search->found = strlen(entry) == strlen(name) &&
			!strncmp(entry, name, strlen("cudalat-")) &&
			!strcmp(entry + dated, name + dated) && strcmp(entry, name) >= 0;
	if (search->found)
		stpcpy(name, entry);
	return search->found || !--search->entries_left;
}

static bool holds_job(const char *place, char name[NAME_BYTES])
{
	static char path[PATH_MAX];
	struct folder_search search = { name, MAX_ENTRIES, false };

	snprintf(path, sizeof(path), "%s/%s", place, name);
	if (*place && !access(path, F_OK))
		return true;
	procfs_entries(place, take_same_job, &search);
	return search.found;
}

/* What an ancestor's environment held when it started. */
static struct {
	bool preloaded, has_job;
	char output[PATH_MAX / 2], job[PATH_MAX / 2], first_folder[PATH_MAX / 2];
} inherited;

static bool take_value(const char *entry, const char *prefix, char value[PATH_MAX / 2])
{
	if (strncmp(entry, prefix, strlen(prefix)) != 0)
		return false;
	snprintf(value, PATH_MAX / 2, "%s", entry + strlen(prefix));
	return true;
}

static bool take_variable(char *entry, void *unused)
{
	(void)unused;
	if (!strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")))
		inherited.preloaded = strstr(entry, "libcudalat");
	inherited.has_job |= take_value(entry, VARIABLE "=", inherited.job);
	take_value(entry, "CUDALAT_OUTPUT=", inherited.output);
	take_value(entry, "PWD=", inherited.first_folder);
	return false;
}

static void read_environment(const char *path)
{
	inherited.preloaded = inherited.has_job = false;
	inherited.output[0] = inherited.first_folder[0] = '\0';
	procfs_items(path, '\0', take_variable, NULL);
}

static const char *folder_of(pid_t pid)
{
	static char place[PATH_MAX];
	bool known = pid == getpid()
			     ? getcwd(place, sizeof(place)) != NULL
			     : procfs_link(procfs_path(pid, "cwd").text, place, sizeof(place));

	return known ? place : ".";
}

/* An ancestor may have chosen a later date or changed its folder, so what it has made counts. */
static const char *find_ancestors_folder(pid_t pid, char name[NAME_BYTES])
{
	read_environment(procfs_path(pid, "environ").text);
	if (holds_job(folder_of(pid), name) || !holds_job(inherited.first_folder, name))
		return folder_of(pid);
	return inherited.first_folder;
}

struct command_search {
	pid_t own, session, oldest;
};

static bool take_any(char *word, void *search)
{
	((struct command_search *)search)->oldest = (pid_t)strtol(word, NULL, 10);
	return true;
}

/* A guess, as the script is gone: its pid lies between the script's and ours, in our session. */
static bool is_from_script(pid_t pid, const struct command_search *search,
			   struct process_stat *stat)
{
	return pid > job.pid && pid <= search->own && procfs_stat(pid, stat) &&
	       stat->session == search->session;
}

static bool take_orphan(char *word, void *search)
{
	struct process_stat stat;

	return is_from_script((pid_t)strtol(word, NULL, 10), search, &stat) &&
	       take_any(word, search);
}

/* The kernel lists children in order of birth, and keeps that order when it moves them. */
static bool search_children(pid_t parent, bool (*take)(char *word, void *search),
			    struct command_search *search)
{
	char file[48];

	snprintf(file, sizeof(file), "task/%d/children", parent);
	return procfs_items(procfs_path(parent, file).text, ' ', take, search);
}

/* Of those that the script runs beside `own`. 0 if there is none. */
static pid_t oldest_command(pid_t own)
{
	struct command_search search = { .own = own };
	struct process_stat stat;
	pid_t foster;

	if (!job.pid || !procfs_has_our_pids() || search_children(job.pid, take_any, &search) ||
	    own == job.pid || !procfs_stat(own, &stat))
		return search.oldest;
	/* If the script has ended, its commands belong to whoever adopts orphans. */
	search.session = stat.session;
	do
		foster = stat.parent;
	while (is_from_script(foster, &search, &stat));
	search_children(foster, take_orphan, &search);
	return search.oldest;
}

/* From the job that a process inherits to the one that it passes on. */
static void enter(pid_t pid)
{
	enum shell_kind kind = shell_kind(pid);
	char name[NAME_BYTES];
	bool below_script;
	pid_t oldest;

	/* After an exec, as by `env` or `setpriv`, it starts afresh unless it has recorded. */
	if (kind == SHELL_SESSION || (job.pid == pid && *job.folder && access(job.folder, F_OK)))
		leave_job();
	if (kind == SHELL_SESSION || *job.folder)
		return;
	below_script = job.pid && job.pid != pid;
	if (kind == SHELL_SCRIPT && !below_script) {
		job.pid = pid;
		return;
	}
	oldest = oldest_command(pid);
	name_after(name, oldest ? oldest : pid, !oldest && pid == getpid());
	put_folder_in(pid == getpid() ? folder_of(pid) : find_ancestors_folder(pid, name), name);
	job.pid = below_script ? 0 : pid;
}

static bool read_if_memfd_of_run(const char *descriptor, void *pid)
{
	char file[32], target[64];

	snprintf(file, sizeof(file), "fd/%s", descriptor);
	if (!procfs_link(procfs_path(*(pid_t *)pid, file).text, target, sizeof(target)) ||
	    strcmp(target, "/memfd:" RUN_MEMFD " (deleted)") != 0)
		return false;
	read_environment(procfs_path(*(pid_t *)pid, file).text);
	return true;
}

/*
 * For a process whose environment names no job, perhaps because its parent kept only LD_PRELOAD.
 * /proc shows what each ancestor inherited, but not what it set. So this goes up to the nearest one
 * that inherited a job, and works out from there what each has passed on. True if it finds a folder
 * that the user has named.
 */
static bool inherit_from_ancestors(void)
{
	pid_t preloaded[MAX_ANCESTORS], pid = procfs_has_our_pids() ? getppid() : 0;
	struct process_stat stat;
	int count = 0;

	for (; count < MAX_ANCESTORS && procfs_is_own_user(pid) && procfs_stat(pid, &stat);
	     pid = stat.parent) {
		if (strcmp(stat.name, RUN_PROCESS) != 0 ||
		    !procfs_entries(procfs_path(pid, "fd").text, read_if_memfd_of_run, &pid)) {
			read_environment(procfs_path(pid, "environ").text);
			if (!inherited.preloaded)
				continue;
		}
		if (*inherited.output == '/')
			snprintf(job.folder, sizeof(job.folder), "%s", inherited.output);
		else if (*inherited.output)
			put_folder_in(folder_of(pid), inherited.output);
		if (*inherited.output)
			return true;
		preloaded[count++] = pid;
		if (inherited.has_job) {
			parse_job(inherited.job);
			break;
		}
	}
	while (count--)
		enter(preloaded[count]);
	return false;
}

const char *job_folder_new(void)
{
	char name[NAME_BYTES];

	make_dated_name(name, time(NULL), getpid());
	put_folder_in(folder_of(getpid()), name);
	return job.folder;
}

const char *job_folder_join(bool *is_named)
{
	const char *value = secure_getenv(VARIABLE);

	if (value)
		parse_job(value);
	*is_named = !value && inherit_from_ancestors();
	if (*is_named)
		return job.folder;
	enter(getpid());
	export_job(geteuid());
	return *job.folder ? job.folder : job_folder_new();
}

uid_t job_folder_share(const char *named)
{
	static char entry[PATH_MAX + 64];
	const char *value = secure_getenv(VARIABLE);
	uid_t user = value ? (uid_t)strtoul(value, NULL, 10) : geteuid();

	snprintf(entry, sizeof(entry), "CUDALAT_OUTPUT=%s", named);
	export_entry("CUDALAT_OUTPUT", entry);
	/* An empty job shows that a child which lacks CUDALAT_OUTPUT was meant to. */
	leave_job();
	export_job(user);
	return user;
}
