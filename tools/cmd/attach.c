/* cudalat attach: records running processes for a while, and reports on them. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "attach/attachment.h"
#include "attach/container.h"
#include "cmd.h"
#include "commentary.h"
#include "endings.h"
#include "libcudalat/common/clock.h"
#include "libcudalat/common/size.h"
#include "output.h"
#include "read/source.h"
#include "spawn/job.h"
#include "util/units.h"

#define MODES "full|calls"
#define TICK_MS 200
/* For the library to start or stop CUPTI, which waits for running kernels. */
#define ANSWER_NS 40000000000LL

static char *container, *duration, *output, *mode, *max_size;
static gboolean no_report, force;

static const GOptionEntry options[] = {
	VALUE_OPTION("container", 0, &container, "ID",
		     "In place of PID: all processes that use CUDA in this Docker, containerd, "
		     "CRI-O or Podman container. A prefix of its id will do"),
	VALUE_OPTION("duration", 'd', &duration, "TIME",
		     "How long to record; by default until Ctrl-C"),
	VALUE_OPTION("output", 'o', &output, "DIR",
		     "The trace folder; by default a new dated one here"),
	VALUE_OPTION("mode", 0, &mode, MODES,
		     "Record calls and device times (the default), or calls alone"),
	VALUE_OPTION("max-size", 0, &max_size, "SIZE", MAX_SIZE_HELP),
	FLAG_OPTION("force", &force,
		    "Start CUPTI even if endless GPU work, such as a persistent kernel, cannot be "
		    "ruled out. Behind such work it hangs the job"),
	FLAG_OPTION("no-report", &no_report, "Only record"),
	G_OPTION_ENTRY_NULL,
};

struct recording {
	GPtrArray *attachments;
	int signals;
	struct commentary *commentary; /* or NULL */
};

static void clear_progress(void)
{
	if (isatty(STDERR_FILENO))
		fputs("\r\033[K", stderr);
}

static void complain_of(pid_t pid, const char *text)
{
	clear_progress();
	complain("pid %d: %s", pid, text);
}

static void show_progress(const struct recording *recording, int64_t elapsed_ns)
{
	uint64_t bytes = 0;

	/* Waiting for a terminal that Ctrl-S has stopped would lose records. */
	if (!isatty(STDERR_FILENO) || !has_room(STDERR_FILENO, 0))
		return;
	for (guint i = 0; i < recording->attachments->len; i++)
		bytes += ((struct attachment *)recording->attachments->pdata[i])->packet_bytes;
	fprintf(stderr, "\r\033[Kcudalat: %d s, %s", (int)(elapsed_ns / 1000000000),
		format_bytes(bytes).text);
}

static guint count_in(const struct recording *recording, enum attachment_state state)
{
	guint count = 0;

	for (guint i = 0; i < recording->attachments->len; i++)
		count += ((struct attachment *)recording->attachments->pdata[i])->state == state;
	return count;
}

/* Takes what comes within one tick. False if the user has asked to stop. */
static bool receive(struct recording *recording, int64_t until_ns)
{
	guint count = recording->attachments->len;
	struct pollfd *waits = g_new0(struct pollfd, count + 1);

	for (guint i = 0; i < count; i++) {
		struct attachment *attachment = recording->attachments->pdata[i];

		waits[i] = (struct pollfd){ attachment->connection.reply, POLLIN, 0 };
	}
	waits[count] = (struct pollfd){ recording->signals, POLLIN, 0 };
	poll(waits, count + 1, (int)CLAMP((until_ns - now_ns()) / 1000000, 1, TICK_MS));
	for (guint i = 0; i < count; i++) {
		struct attachment *attachment = recording->attachments->pdata[i];
		struct error error;

		if (waits[i].revents && !attachment_receive(attachment, &error))
			complain_of(attachment->target->pid, error.text);
	}
	g_free(waits);
	return !take_ending(recording->signals);
}

static bool await_starts(struct recording *recording)
{
	int64_t deadline = now_ns() + ANSWER_NS;

	while (count_in(recording, ATTACHMENT_STARTING) && now_ns() < deadline)
		if (!receive(recording, deadline))
			return false;
	return true;
}

static struct commentary *comment_on(const struct recording *recording)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new();

	for (guint i = 0; i < recording->attachments->len; i++)
		g_ptr_array_add(
			folders,
			((struct attachment *)recording->attachments->pdata[i])->folder.path);
	return commentary_start((char **)folders->pdata, folders->len);
}

/* A `duration_ns` of 0 is until a signal or the end of all processes. */
static void record(struct recording *recording, int64_t duration_ns)
{
	guint count = count_in(recording, ATTACHMENT_RECORDING);
	int64_t began = now_ns();
	int64_t end =
		duration_ns && duration_ns < INT64_MAX - began ? began + duration_ns : INT64_MAX;

	if (count == 0)
		return;
	complain("recording %u process%s%s%s; Ctrl-C ends it", count, count == 1 ? "" : "es",
		 duration_ns ? " for " : "", duration_ns ? duration : "");
	if (!no_report)
		recording->commentary = comment_on(recording);
	while (now_ns() < end && receive(recording, end) &&
	       count_in(recording, ATTACHMENT_RECORDING))
		show_progress(recording, now_ns() - began);
	clear_progress();
	if (!count_in(recording, ATTACHMENT_RECORDING))
		complain("recording ended early, after %s", format_duration(now_ns() - began).text);
}

static void detach(struct recording *recording)
{
	GPtrArray *attachments = recording->attachments;
	int64_t deadline = now_ns() + ANSWER_NS;

	for (guint i = 0; i < attachments->len; i++)
		connection_hang_up(&((struct attachment *)attachments->pdata[i])->connection);
	while (count_in(recording, ATTACHMENT_ENDED) < attachments->len && now_ns() < deadline &&
	       receive(recording, deadline))
		;
	for (guint i = 0; i < attachments->len; i++) {
		struct attachment *attachment = attachments->pdata[i];

		if (attachment->state != ATTACHMENT_ENDED)
			complain_of(attachment->target->pid,
				    "its library has not answered; it stops by itself, and the "
				    "trace lacks its end");
	}
}

/* In a container, processes without CUDA are passed over, and so are those that end meanwhile. */
static void reach(struct recording *recording, const GArray *pids,
		  const struct attach_options *wanted)
{
	struct error hidden = { "" };
	bool found = false;

	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, int, i);
		struct error error;
		struct target *target = target_open(pid, &error);
		struct attachment *attachment;

		if (container && target && !target_uses_cuda(target)) {
			target_close(target);
			continue;
		}
		if (container && !target) {
			if (kill(pid, 0) != 0 && errno == EPERM)
				hidden = error;
			continue;
		}
		found = true;
		attachment = target ? attachment_open(target, wanted, &error) : NULL;
		if (attachment)
			g_ptr_array_add(recording->attachments, attachment);
		else
			complain_of(pid, error.text);
	}
	if (!found)
		complain("container %s: %s", container,
			 *hidden.text ? hidden.text
				      : "none of its processes has loaded the CUDA driver; attach "
					"once one has");
}

/* Starts recording only after all are reached, so that none blocks on a full pipe. */
static void request(struct recording *recording)
{
	for (guint i = 0; i < recording->attachments->len; i++) {
		struct attachment *attachment = recording->attachments->pdata[i];
		struct error error;

		if (!attachment_request(attachment, &error)) {
			complain_of(attachment->target->pid, error.text);
			g_free(attachment_end(
				g_ptr_array_steal_index(recording->attachments, i--)));
		}
	}
}

/* Returns the folders of the processes that were recorded. */
static GPtrArray *attach_to(const GArray *pids, const struct attach_options *wanted,
			    int64_t duration_ns)
{
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();
	struct recording recording = { .attachments = attachments };
	GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);

	recording.signals = take_over_endings();
	reach(&recording, pids, wanted);
	request(&recording);
	if (await_starts(&recording))
		record(&recording, duration_ns);
	detach(&recording);
	g_clear_pointer(&recording.commentary, commentary_stop);
	give_back_endings();
	for (guint i = 0; i < attachments->len; i++) {
		struct attachment *attachment = attachments->pdata[i];
		char *folder;

		if (attachment->started && !attachment->packet_bytes)
			complain("pid %d: it made no CUDA call in that time; record for longer",
				 attachment->target->pid);
		folder = attachment_end(attachment);
		if (folder)
			g_ptr_array_add(folders, folder);
	}
	return folders;
}

static GArray *chosen_processes(char **operands, size_t count)
{
	struct error error;
	GArray *pids = NULL;
	gint64 pid;

	if (count != (container ? 0 : 1)) {
		complain("attach needs either one pid or --container ID");
	} else if (container) {
		pids = container_processes(container, &error);
		if (!pids)
			complain("%s", error.text);
	} else if (g_ascii_string_to_signed(operands[0], 10, 1, INT32_MAX, &pid, NULL)) {
		pids = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)),
					   &(int){ (int)pid }, 1);
	} else {
		complain("'%s' is not a pid; a container's id goes after --container", operands[0]);
	}
	return pids;
}

static bool check_options(struct attach_options *wanted, int64_t *duration_ns)
{
	unsigned int mode_index = 0;

	if (!option_duration("--duration", duration, duration_ns) ||
	    !option_choice("--mode", mode, MODES, &mode_index) ||
	    !option_max_size(max_size, &wanted->max_bytes))
		return false;
	if (wanted->max_bytes == SIZE_UNLIMITED)
		wanted->max_bytes = 0;
	wanted->calls_only = mode_index == 1;
	wanted->force = force;
	if (duration && *duration_ns <= 0)
		return !complain("--duration: must be more than 0");
	return !output || *output || !complain("--output: the folder's name is empty");
}

static int run(char **operands, size_t count)
{
	struct attach_options wanted = { .max_bytes = DEFAULT_SIZE, .tell = complain_of };
	g_autofree char *library = NULL, *trace = NULL;
	g_autoptr(GPtrArray) folders = NULL;
	g_autoptr(GArray) pids = NULL;
	int64_t duration_ns = 0;
	struct error error;
	bool trace_is_new;

	if (!check_options(&wanted, &duration_ns) || !(pids = chosen_processes(operands, count)))
		return STATUS_TROUBLE;
	wanted.library = library = library_path(&error);
	if (!library)
		return complain("%s", error.text);
	wanted.trace = trace = output ? g_strdup(output) : new_trace_path();
	trace_is_new = !g_file_test(trace, G_FILE_TEST_EXISTS);
	/* Each module of each process is held open until the end. */
	allow_many_files();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	folders = attach_to(pids, &wanted, duration_ns);
	if (folders->len == 0) {
		if (trace_is_new)
			rmdir(trace);
		return STATUS_TROUBLE;
	}
	complain("the trace is in %s", trace);
	return no_report ? STATUS_DONE : report_traces((char **)folders->pdata, folders->len);
}

const struct verb attach_verb = {
	.name = "attach",
	.operands = "PID | --container ID",
	.summary = "Record a running job, then print its report",
	.options = options,
	.run = run,
};
