#include "peek.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define KEPT_PAGES 32

static struct page {
	uintptr_t address;
	uint64_t generation;
	char bytes[PAGE_BYTES];
} pages[KEPT_PAGES];

static uint64_t generation = 1;
static long memory = -1;

/* Not process_vm_readv: a seccomp filter may kill for that, but hardly for reading a file. */
static const struct page *page_at(uintptr_t address)
{
	struct page *page = &pages[address / PAGE_BYTES % KEPT_PAGES];

	if (page->address == address && page->generation == generation)
		return page;
	if (memory < 0)
		memory = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem",
				 O_RDONLY | O_CLOEXEC);
	page->generation = 0;
	if (syscall(SYS_pread64, memory, page->bytes, PAGE_BYTES, address) != PAGE_BYTES)
		return NULL;
	page->address = address;
	page->generation = generation;
	return page;
}

bool peek(void *to, uintptr_t from, size_t size)
{
	while (size) {
		size_t offset = from % PAGE_BYTES;
		size_t part = size < PAGE_BYTES - offset ? size : PAGE_BYTES - offset;
		const struct page *page = from >= PAGE_BYTES ? page_at(from - offset) : NULL;

		if (!page)
			return false;
		to = mempcpy(to, page->bytes + offset, part);
		from += part;
		size -= part;
	}
	return true;
}

void peek_forget(void)
{
	generation++;
}

uint64_t peek_generation(void)
{
	return generation;
}

void peek_close(void)
{
	peek_forget();
	if (memory >= 0)
		syscall(SYS_close, memory);
	memory = -1;
}

uintptr_t peek_word(uintptr_t from)
{
	uintptr_t word;

	return peek(&word, from, sizeof(word)) ? word : 0;
}

void peek_text(char *to, uintptr_t from, size_t size)
{
	size_t length = 0;

	while (length + 1 < size && peek(to + length, from + length, 1) && to[length])
		length++;
	to[length] = '\0';
}

bool read_directly(void *to, uintptr_t from, size_t size)
{
	if (from < PAGE_BYTES)
		return false;
	memcpy(to, (const void *)from, size);
	return true;
}
