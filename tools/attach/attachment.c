#include "attachment.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cudalat/packet.h>

#include "companions.h"
#include "container.h"

#define READ_BYTES (256u << 10)
#define NO_ANSWER "its library does not answer; if it is frozen, let it go on first"
#define OTHER_VERSION                                                                            \
	"it has the library of another version of cudalat; attach with the tool that came with " \
	"that library, or restart the job with the one that `cudalat --library` names"

/* A job that sees our own files needs no copy of its symbols. */
static int foreign_root(const struct target *target)
{
	struct stat ours, theirs;

	if (stat("/proc/self/ns/mnt", &ours) == 0 &&
	    fstatat(target->folder, "ns/mnt", &theirs, 0) == 0 && ours.st_ino == theirs.st_ino &&
	    stat("/", &ours) == 0 && fstatat(target->folder, "root", &theirs, 0) == 0 &&
	    ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
		return -1;
	return openat(target->folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool send_file(struct attachment *attachment, enum control_file file, const char *path,
		      struct error *error)
{
	g_autoptr(GError) unreadable = NULL;
	g_autofree char *content = NULL;
	struct stat status;
	gsize bytes;

	if (!path)
		return true;
	if (stat(path, &status) == 0 &&
	    (!S_ISREG(status.st_mode) || status.st_size > CONTROL_FILE_MAX_BYTES))
		return fail(error, "%s is not a library of at most 64 MiB", path);
	if (!g_file_get_contents(path, &content, &bytes, &unreadable))
		return fail(error, "%s", unreadable->message);
	return connection_send(&attachment->connection,
			       (struct control_header){ CONTROL_FILE, file, (uint32_t)bytes },
			       content) ||
	       fail(error, NO_ANSWER);
}

bool attachment_request(struct attachment *attachment, struct error *error)
{
	const struct attach_options *options = attachment->options;
	const struct target *target = attachment->target;
	g_autofree char *cupti = companion_cupti(target);
	g_autofree char *unwind = companion_unwind(target, options->library);
	g_autofree char *cgroups = target_read(target, "cgroup");
	g_autofree char *container = container_in_cgroups(cgroups ? cgroups : "", "");
	struct control_start start = {
		.max_bytes = options->max_bytes,
		.host_process_id = target->pid,
		.calls_only = options->calls_only,
		.force = options->force,
		.cupti_is_chosen = cupti && chosen_cupti(),
	};
	struct control_header header = { CONTROL_START, CONTROL_VERSION, sizeof(start) };

	if (container)
		g_strlcpy(start.container, container, sizeof(start.container));
	return send_file(attachment, CONTROL_CUPTI, cupti, error) &&
	       send_file(attachment, CONTROL_UNWIND, unwind, error) &&
	       (connection_send(&attachment->connection, header, &start) ||
		fail(error, "it has ended")) &&
	       (connection_await_reading(&attachment->connection) || fail(error, NO_ANSWER));
}

struct attachment *attachment_open(struct target *target, const struct attach_options *options,
				   struct error *error)
{
	struct attachment *attachment = g_new0(struct attachment, 1);

	attachment->target = target;
	attachment->connection = (struct connection){ -1, -1, -1 };
	attachment->options = options;
	attachment->input = g_byte_array_new();
	attachment->modules = modules_new(foreign_root(target));
	if (folder_make(&attachment->folder, options->trace, target->pid, options->max_bytes,
			error) &&
	    connection_open(&attachment->connection, target, options->library, error))
		return attachment;
	g_free(attachment_end(attachment));
	return NULL;
}

static bool take_message(struct attachment *attachment, const struct control_header *header,
			 const char *data, struct error *error)
{
	g_autofree char *line = NULL;

	switch (header->kind) {
	case CONTROL_REFUSED:
		/* Its own words give a version number, which two builds can share. */
		if (connection_has_unread(&attachment->connection))
			return fail(error, OTHER_VERSION);
		return fail(error, "%.*s", (int)header->bytes, data);
	case CONTROL_STARTED:
		attachment->started = true;
		attachment->state = ATTACHMENT_RECORDING;
		return true;
	case CONTROL_METADATA:
		return folder_append(&attachment->folder, "metadata", data, header->bytes, error);
	case CONTROL_PACKET:
		modules_note(attachment->modules, data, header->bytes);
		attachment->packet_bytes += header->bytes;
		return folder_add_packet(&attachment->folder, header->number, data, header->bytes,
					 error);
	case CONTROL_NOTICE:
		line = g_strndup(data, header->bytes);
		attachment->options->tell(attachment->target->pid, line);
		return true;
	default:
		return fail(error, "it sent a message of an unknown kind");
	}
}

static bool take_messages(struct attachment *attachment, struct error *error)
{
	GByteArray *input = attachment->input;
	struct control_header header;
	guint at = 0;

	for (; input->len - at >= sizeof(header); at += sizeof(header) + header.bytes) {
		memcpy(&header, input->data + at, sizeof(header));
		if (header.bytes > CUDALAT_PACKET_MAX_BYTES)
			return fail(error, "it sent a message of more than 1 MiB");
		if (input->len - at < sizeof(header) + header.bytes)
			break;
		if (!take_message(attachment, &header, (char *)input->data + at + sizeof(header),
				  error))
			return false;
	}
	g_byte_array_remove_range(input, 0, at);
	return true;
}

bool attachment_receive(struct attachment *attachment, struct error *error)
{
	GByteArray *input = attachment->input;
	guint held = input->len;
	ssize_t bytes;
	bool good;

	g_byte_array_set_size(input, held + READ_BYTES);
	bytes = read(attachment->connection.reply, input->data + held, READ_BYTES);
	g_byte_array_set_size(input, held + (guint)MAX(bytes, 0));
	if (bytes < 0)
		return true;
	good = bytes > 0 ? take_messages(attachment, error)
			 : attachment->started || fail(error, "it ended before recording began");
	if (!good || bytes == 0) {
		attachment->state = ATTACHMENT_ENDED;
		connection_close(&attachment->connection);
	}
	return good;
}

char *attachment_end(struct attachment *attachment)
{
	char *path = NULL;

	connection_close(&attachment->connection);
	if (attachment->started && attachment->packet_bytes > 0) {
		modules_keep(attachment->modules, attachment->folder.descriptor);
		path = g_strdup(attachment->folder.path);
	} else {
		folder_discard(&attachment->folder);
	}
	folder_close(&attachment->folder);
	modules_free(attachment->modules);
	g_byte_array_unref(attachment->input);
	target_close(attachment->target);
	g_free(attachment);
	return path;
}
