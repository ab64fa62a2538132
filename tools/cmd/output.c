#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd.h"
#include "out_of_memory.h"

static int cannot_write(const char *name)
{
	return complain("cannot write %s: %s", name, g_strerror(errno));
}

static bool is_input(const char *target, const struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		g_autofree char *source = realpath(sources->items[i]->path, NULL);

		if (source && g_str_has_prefix(target, source) &&
		    (target[strlen(source)] == '/' || target[strlen(source)] == '\0'))
			return true;
	}
	return false;
}

static bool is_empty_or_begins_with(const char *path, const char *signature)
{
	FILE *file = fopen(path, "re");
	char start[64] = "";
	size_t length;

	if (!file)
		return false;
	length = fread(start, 1, sizeof(start) - 1, file);
	fclose(file);
	return length == 0 || g_str_has_prefix(start, signature);
}

/* Catches `--html trace.json`, where a forgotten page name would overwrite the trace. */
static bool may_replace(const struct output *output, const char *signature,
			const struct sources *sources)
{
	if (is_input(output->target, sources))
		complain("will not overwrite %s: it is part of the input", output->name);
	else if (access(output->target, W_OK) != 0)
		cannot_write(output->name);
	else if (signature && !is_empty_or_begins_with(output->target, signature))
		complain("will not overwrite %s: it is another kind of file", output->name);
	else
		return true;
	return false;
}

static void open_draft(struct output *output, mode_t mode)
{
	int descriptor;

	output->draft = g_strconcat(output->target, ".part-XXXXXX", NULL);
	descriptor = g_mkstemp_full(output->draft, O_WRONLY | O_CLOEXEC, (int)mode);
	if (descriptor >= 0)
		output->file = fdopen(descriptor, "w");
}

bool output_open(struct output *output, const char *path, const char *signature,
		 const struct sources *sources)
{
	struct stat status;

	*output = (struct output){ .name = path };
	if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
		*output = (struct output){ .file = stdout, .name = "standard output" };
	} else if (!*path) {
		complain("the name of the output file is empty");
		return false;
	} else if (stat(path, &status) != 0) {
		output->target = g_strdup(path);
		open_draft(output, 0666);
	} else if (!S_ISREG(status.st_mode)) {
		output->file = fopen(path, "we");
	} else if ((output->target = realpath(path, NULL))) {
		if (!may_replace(output, signature, sources)) {
			g_free(output->target);
			return false;
		}
		open_draft(output, status.st_mode & 0777);
	}
	on_out_of_memory.draft = output->file ? output->draft : NULL;
	if (output->file)
		return true;
	cannot_write(output->name);
	g_free(output->target);
	g_free(output->draft);
	return false;
}

int output_close(struct output *output, bool complete)
{
	int status = complete ? STATUS_DONE : STATUS_TROUBLE;

	if ((fflush(output->file) != 0 || ferror(output->file)) && status == STATUS_DONE)
		status = cannot_write(output->name);
	if (output->file != stdout && fclose(output->file) != 0 && status == STATUS_DONE)
		status = cannot_write(output->name);
	if (output->draft && status == STATUS_DONE && rename(output->draft, output->target) != 0)
		status = cannot_write(output->name);
	if (output->draft && status != STATUS_DONE)
		unlink(output->draft);
	on_out_of_memory.draft = NULL;
	g_free(output->target);
	g_free(output->draft);
	return status;
}

bool has_room(int descriptor, int wait_ms)
{
	return poll(&(struct pollfd){ descriptor, POLLOUT, 0 }, 1, wait_ms) != 0;
}

int finish_standard_output(void)
{
	return output_close(&(struct output){ .file = stdout, .name = "standard output" }, true);
}
