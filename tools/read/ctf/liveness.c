#include "liveness.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcudalat/common/clock.h"
#include "util/interval.h"

/* `cudalat attach` may still be writing the packets that the job sent last. */
#define GRACE_US 500000
/* A process that lives writes twice a second, so one that does needs no closer look. */
#define QUIET_SECONDS 2

/* In /proc/PID/stat, from the one after the name. */
enum {
	STAT_STATE = 0,
	STAT_THREADS = 17,
	STAT_START = 19
};

static char *read_proc(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename("/proc", folder, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static bool is_in_namespace(const char *pid, uint64_t namespace)
{
	g_autofree char *path = g_build_filename("/proc", pid, "ns/pid", NULL);
	struct stat status;

	return !stat(path, &status) && status.st_ino == namespace;
}

struct liveness liveness_of(const struct cudalat_process *process)
{
	g_autofree char *boot_id = read_proc("sys/kernel/random", "boot_id");

	/* A pid means something only in one namespace, during one boot. */
	if (process->process_id <= 0 || !process->pid_namespace || !boot_id ||
	    !g_str_equal(g_strchomp(boot_id), process->boot_id))
		return (struct liveness){ .is_described = true };
	return (struct liveness){
		.is_described = true,
		.pid = process->process_id,
		.namespace = is_in_namespace("self", process->pid_namespace)
				     ? 0
				     : process->pid_namespace,
		.born_ns = process->clock_offset_ns ? 0 : clamp_time(process->born_ns),
	};
}

/* The pid here of a process in a container, or 0. NSpid ends with the innermost. */
static int32_t find_pid(uint64_t namespace, int32_t inner_pid)
{
	g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
	g_autofree char *pattern = g_strdup_printf("^NSpid:.*\t%d$", inner_pid);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *status =
			is_in_namespace(name, namespace) ? read_proc(name, "status") : NULL;

		if (status &&
		    g_regex_match_simple(pattern, status, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
			return (int32_t)strtol(name, NULL, 10);
	}
	return 0;
}

/* Whether the pid is that of a zombie, or has gone to a younger process. */
static bool is_only_a_pid(const struct liveness *liveness)
{
	g_autofree char *pid = g_strdup_printf("%d", liveness->pid);
	g_autofree char *text = read_proc(pid, "stat");
	const char *name_end = text ? g_strrstr(text, ") ") : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);

	if (g_strv_length(fields) <= STAT_START)
		return false;

	int64_t born_ns = strtoll(fields[STAT_START], NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)) +
			  now_ns() - clock_read_ns(CLOCK_BOOTTIME);

	return (*fields[STAT_STATE] == 'Z' && g_str_equal(fields[STAT_THREADS], "1")) ||
	       (liveness->born_ns && born_ns > liveness->born_ns + SECOND);
}

static bool is_missing(struct liveness *liveness, const char *folder, int chunk)
{
	struct stat status;

	if (stat(folder, &status) || (chunk >= 0 && fstat(chunk, &status)))
		return errno == ENOENT;

	time_t quiet = time(NULL) - status.st_mtime;

	if (liveness->namespace)
		liveness->pid = find_pid(liveness->namespace, liveness->pid);
	liveness->namespace = 0;
	if (!liveness->pid)
		return quiet >= ABANDONED_SECONDS;
	return (kill(liveness->pid, 0) && errno == ESRCH) ||
	       (quiet >= QUIET_SECONDS && is_only_a_pid(liveness));
}

bool liveness_is_gone(struct liveness *liveness, const char *folder, int chunk)
{
	if (!is_missing(liveness, folder, chunk))
		liveness->missing_since_us = 0;
	else if (!liveness->missing_since_us)
		liveness->missing_since_us = g_get_monotonic_time();
	return liveness->missing_since_us &&
	       g_get_monotonic_time() - liveness->missing_since_us >= GRACE_US;
}
