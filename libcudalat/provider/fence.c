#include "fence.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static bool (*still_intact)(void);

static bool allowed(void)
{
	if (still_intact())
		return true;
	errno = EBADF;
	return false;
}

/* LTTng-UST aborts if a close fails. */
static int fenced_close(int fd)
{
	return allowed() ? close(fd) : 0;
}

/* This keeps it from connecting again, to a socket that it could neither use nor close. */
static int fenced_socket(int domain, int type, int protocol)
{
	return allowed() ? socket(domain, type, protocol) : -1;
}

static int fenced_shutdown(int fd, int how)
{
	return allowed() ? shutdown(fd, how) : -1;
}

static ssize_t fenced_write(int fd, const void *bytes, size_t count)
{
	return allowed() ? write(fd, bytes, count) : -1;
}

static ssize_t fenced_writev(int fd, const struct iovec *pieces, int count)
{
	return allowed() ? writev(fd, pieces, count) : -1;
}

static ssize_t fenced_send(int fd, const void *bytes, size_t count, int flags)
{
	return allowed() ? send(fd, bytes, count, flags) : -1;
}

static ssize_t fenced_sendmsg(int fd, const struct msghdr *message, int flags)
{
	return allowed() ? sendmsg(fd, message, flags) : -1;
}

static ssize_t fenced_recvmsg(int fd, struct msghdr *message, int flags)
{
	return allowed() ? recvmsg(fd, message, flags) : -1;
}

static void *replacement(const char *name)
{
	static const struct {
		const char *name;
		void *function;
	} fenced[] = {
		{ "close", fenced_close },	 { "socket", fenced_socket },
		{ "shutdown", fenced_shutdown }, { "write", fenced_write },
		{ "writev", fenced_writev },	 { "send", fenced_send },
		{ "sendmsg", fenced_sendmsg },	 { "recvmsg", fenced_recvmsg },
	};

	for (size_t i = 0; i < sizeof(fenced) / sizeof(*fenced); i++)
		if (!strcmp(name, fenced[i].name))
			return fenced[i].function;
	return NULL;
}

static const ElfW(Phdr) * segment(const struct dl_phdr_info *object, unsigned type)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == type)
			return &object->dlpi_phdr[i];
	return NULL;
}

static void rebind(const struct dl_phdr_info *object, uintptr_t slot, void *function)
{
	const ElfW(Phdr) *sealed = segment(object, PT_GNU_RELRO);
	uintptr_t page_bytes = getpagesize(), page = slot & -page_bytes;
	/* The loader made that segment read-only, but for a last page that it does not fill. */
	bool read_only = sealed && slot >= object->dlpi_addr + sealed->p_vaddr &&
			 page + page_bytes <= object->dlpi_addr + sealed->p_vaddr + sealed->p_memsz;

	if (read_only && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE))
		return;
	__atomic_store_n((void **)slot, function, __ATOMIC_RELEASE);
	if (read_only)
		mprotect((void *)page, page_bytes, PROT_READ);
}

static void rebind_all(const struct dl_phdr_info *object, const uintptr_t *tags, int table,
		       int bytes)
{
	const ElfW(Rela) *relocations = (const void *)tags[table];
	const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];

	for (size_t i = 0; relocations && symbols && i < tags[bytes] / sizeof(*relocations); i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		void *function = replacement((const char *)tags[DT_STRTAB] + symbol->st_name);

		if (function)
			rebind(object, object->dlpi_addr + relocations[i].r_offset, function);
	}
}

static int fence_object(struct dl_phdr_info *object, size_t size, void *unused)
{
	const ElfW(Phdr) *dynamic = segment(object, PT_DYNAMIC);
	uintptr_t tags[DT_NUM] = { 0 };

	(void)size, (void)unused;
	if (!dynamic || !(strstr(object->dlpi_name, "/liblttng-ust.so") ||
			  strstr(object->dlpi_name, "/liblttng-ust-common.so")))
		return 0;
	for (const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + dynamic->p_vaddr);
	     entry->d_tag; entry++)
		if (entry->d_tag < DT_NUM)
			tags[entry->d_tag] = entry->d_un.d_ptr;
	rebind_all(object, tags, DT_JMPREL, DT_PLTRELSZ);
	rebind_all(object, tags, DT_RELA, DT_RELASZ);
	return 0;
}

void fence_descriptors(bool (*intact)(void))
{
	still_intact = intact;
	dl_iterate_phdr(fence_object, NULL);
}
