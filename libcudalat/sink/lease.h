/*
 * A file in each bounded recording, by which other processes know that cudalat wrote it there, how
 * large it is, and whether it has ended. It holds for no copy, and not once the folder is renamed.
 */
#ifndef SINK_LEASE_H
#define SINK_LEASE_H

#include <stdbool.h>
#include <stdint.h>

struct lease {
	uint64_t bytes;
	uint64_t bound;	    /* what its process would allow all recordings together */
	int64_t renewed_ns; /* by the file system's clock, which all hosts share */
	bool has_ended;
};

/* For this process's own folder. False if there is no lease; otherwise `*now_ns` is its time. */
bool lease_take(const char *folder, uint64_t bound, int64_t *now_ns);
/* False if the lease is gone. It must be renewed at least this often. */
#define LEASE_RENEWAL_NS (60 * 1000000000LL)
bool lease_renew(uint64_t bytes, uint64_t bound, int64_t *now_ns);
void lease_end(uint64_t bytes, uint64_t bound);

/* False if `folder` is no recording of this user's, or a link. */
bool lease_read(const char *folder, int64_t now_ns, struct lease *lease);

/*
 * If the lease still says that the recording has ended, deletes the files that cudalat writes, and
 * the folder if that empties it. Of processes that try at once, one gets true.
 */
bool lease_remove_recording(const char *folder, int64_t now_ns);

#endif
