/* glibc 2.28 has no symbol for stat. */
#ifndef COMMON_STATUS_H
#define COMMON_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As fstatat(). Sets errno on failure. */
static inline bool find_status(int folder, const char *path, struct stat *status, int flags)
{
	return !syscall(SYS_newfstatat, folder, path, status, flags);
}

static inline int64_t modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * 1000000000LL + status->st_mtim.tv_nsec;
}

#endif
