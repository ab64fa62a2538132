#include "lease.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include <cudalat/packet.h>

#include "base/bell.h"
#include "base/guest.h"
#include "common/procfs.h"
#include "common/retention/excerpts.h"
#include "common/status.h"
#include "store.h"

#define LEASE_NAME ".lease"
#define LEASE_MAGIC "cudalat lease 1"
/* On another host, a process that was killed looks like one that is stopped, so this is long. */
#define LEASE_EXPIRY_NS (30 * LEASE_RENEWAL_NS)

enum lease_state {
	LEASE_UNLOCKED, /* it runs, for as long as it renews the lease */
	LEASE_LOCKED,	/* it runs, and holds a lock that ends with it */
	LEASE_ENDED,
};

struct lease_file {
	char magic[sizeof(LEASE_MAGIC)];
	uint64_t bytes, bound, state;
	uint64_t identity; /* of its folder */
	char boot_id[40];
};

static struct {
	char path[PATH_MAX + sizeof(LEASE_NAME)];
	struct lease_file content;
	int lock; /* a descriptor, in state LEASE_LOCKED */
} own;

static int open_folder(const char *folder)
{
	return open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A hash of the folder's inode and name. Its path and its device may differ from host to host. */
static uint64_t identity_of(const struct stat *status, const char *folder)
{
	uint64_t hash = cudalat_checksum_step(status->st_ino, 0);

	for (const char *name = basename(folder); *name; name++)
		hash = cudalat_checksum_step(hash, (unsigned char)*name);
	return hash;
}

/* Closing it shows the change to other hosts. */
static bool write_lease(int flags, int64_t *now_ns)
{
	int file = open(own.path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
	struct stat status;
	bool is_written;

	if (file < 0)
		return false;
	is_written = write(file, &own.content, sizeof(own.content)) == sizeof(own.content);
	close(file);
	if (!is_written || !find_status(AT_FDCWD, own.path, &status, 0))
		return false;
	*now_ns = modified_ns(&status);
	return true;
}

static void unlock(void)
{
	if (own.content.state == LEASE_LOCKED)
		close(own.lock);
	own.content.state = LEASE_UNLOCKED;
}

bool lease_take(const char *folder, uint64_t bound, int64_t *now_ns)
{
	struct stat status;

	unlock();
	if (!find_status(AT_FDCWD, folder, &status, AT_SYMLINK_NOFOLLOW))
		return false;
	snprintf(own.path, sizeof(own.path), "%s/" LEASE_NAME, folder);
	own.content = (struct lease_file){ LEASE_MAGIC, .bound = bound,
					   .identity = identity_of(&status, folder) };
	procfs_text("/proc/sys/kernel/random/boot_id", own.content.boot_id,
		    sizeof(own.content.boot_id));
	if (!write_lease(O_CREAT | O_EXCL, now_ns))
		return false;
	/* In the job's own table, the job might close the descriptor or pass it to a child. */
	if (!guest_has_own_descriptors() || (own.lock = open(own.path, O_RDWR | O_CLOEXEC)) < 0)
		return true;
	if (flock(own.lock, LOCK_EX | LOCK_NB))
		close(own.lock);
	else
		own.content.state = LEASE_LOCKED;
	return write_lease(0, now_ns);
}

bool lease_renew(uint64_t bytes, uint64_t bound, int64_t *now_ns)
{
	own.content.bytes = bytes;
	own.content.bound = bound;
	return write_lease(0, now_ns);
}

void lease_end(uint64_t bytes, uint64_t bound)
{
	bool was_locked = own.content.state == LEASE_LOCKED;

	own.content.state = LEASE_ENDED;
	lease_renew(bytes, bound, &(int64_t){ 0 });
	if (was_locked)
		close(own.lock);
}

/* Some shared file systems keep locks on each host, so a free lock proves only a local end. */
static bool has_ended(int file, const struct lease_file *content, int64_t silent_ns)
{
	bool is_local = *own.content.boot_id &&
			!memcmp(content->boot_id, own.content.boot_id, sizeof(content->boot_id));
	bool is_free;

	if (content->state == LEASE_ENDED)
		return true;
	if (content->state != LEASE_LOCKED || (!is_local && silent_ns < LEASE_EXPIRY_NS))
		return silent_ns >= LEASE_EXPIRY_NS;
	is_free = !flock(file, LOCK_SH | LOCK_NB);
	return is_free || (errno != EWOULDBLOCK && silent_ns >= LEASE_EXPIRY_NS);
}

/* `descriptor` is that of `folder`. */
static bool read_at(int descriptor, const char *folder, int64_t now_ns, struct lease *lease)
{
	int file = openat(descriptor, LEASE_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status, folder_status;
	struct lease_file content;
	bool is_ours;

	if (file < 0)
		return false;
	is_ours = find_status(file, "", &status, AT_EMPTY_PATH) && S_ISREG(status.st_mode) &&
		  status.st_uid == geteuid() &&
		  read(file, &content, sizeof(content)) == sizeof(content) &&
		  !memcmp(content.magic, LEASE_MAGIC, sizeof(LEASE_MAGIC)) &&
		  find_status(descriptor, "", &folder_status, AT_EMPTY_PATH) &&
		  content.identity == identity_of(&folder_status, folder);
	if (is_ours)
		*lease = (struct lease){ content.bytes, content.bound, modified_ns(&status),
					 has_ended(file, &content, now_ns - modified_ns(&status)) };
	close(file);
	return is_ours;
}

bool lease_read(const char *folder, int64_t now_ns, struct lease *lease)
{
	int descriptor = open_folder(folder);
	bool is_ours = descriptor >= 0 && read_at(descriptor, folder, now_ns, lease);

	if (descriptor >= 0)
		close(descriptor);
	return is_ours;
}

static bool is_numbered(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	return !strncmp(name, prefix, length) && strlen(name + length) >= 8 &&
	       !name[length + strspn(name + length, "0123456789")];
}

static bool remove_if_ours(const char *name, void *folder)
{
	if (is_numbered(name, CUDALAT_CHUNK_PREFIX) || is_numbered(name, CUDALAT_EXCERPTS_PREFIX))
		unlinkat(*(int *)folder, name, 0);
	return false;
}

/* One descriptor serves throughout, so the folder that is emptied is that of the lease. */
bool lease_remove_recording(const char *folder, int64_t now_ns)
{
	int descriptor = open_folder(folder);
	bool is_removed = false;
	struct lease lease;

	if (descriptor < 0)
		return false;
	if (read_at(descriptor, folder, now_ns, &lease) && lease.has_ended) {
		procfs_entries(folder, remove_if_ours, &descriptor);
		unlinkat(descriptor, EXCERPTS_DRAFT_NAME, 0);
		unlinkat(descriptor, RESERVE_NAME, 0);
		unlinkat(descriptor, "metadata", 0);
		/* Last, so that another process can finish what this one is killed in. */
		is_removed = !unlinkat(descriptor, LEASE_NAME, 0);
	}
	close(descriptor);
	if (is_removed)
		rmdir(folder);
	return is_removed;
}
