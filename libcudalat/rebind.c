#include "rebind.h"

#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define IS_IMPORT_SLOT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#endif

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

static void rebind_table(const struct dl_phdr_info *object, const uintptr_t *tags, int table,
			 int bytes, const struct rebinding *rebinding)
{
	const ElfW(Rela) *relocations = (const void *)tags[table];
	const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];

	for (size_t i = 0; relocations && i < tags[bytes] / sizeof(*relocations); i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		void *function;

		if (!IS_IMPORT_SLOT(ELF64_R_TYPE(relocations[i].r_info)) ||
		    symbol->st_shndx != SHN_UNDEF)
			continue;
		function = rebinding->replacement((const char *)tags[DT_STRTAB] + symbol->st_name);
		if (function)
			rebind(object, object->dlpi_addr + relocations[i].r_offset, function);
	}
}

static int rebind_object(struct dl_phdr_info *object, size_t size, void *argument)
{
	const ElfW(Phdr) *dynamic = segment(object, PT_DYNAMIC);
	const struct rebinding *rebinding = argument;
	uintptr_t tags[DT_NUM] = { 0 };

	(void)size;
	/* The loader turns offsets into addresses only where it can write, so not in the vDSO. */
	if (!dynamic || !(dynamic->p_flags & PF_W) || !rebinding->wants_object(object->dlpi_name))
		return 0;
	for (const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + dynamic->p_vaddr);
	     entry->d_tag; entry++)
		if (entry->d_tag < DT_NUM)
			tags[entry->d_tag] = entry->d_un.d_ptr;
	if (!tags[DT_SYMTAB])
		return 0;
	rebind_table(object, tags, DT_JMPREL, DT_PLTRELSZ, rebinding);
	rebind_table(object, tags, DT_RELA, DT_RELASZ, rebinding);
	return 0;
}

void rebind_imports(struct rebinding *rebinding)
{
	dl_iterate_phdr(rebind_object, rebinding);
}
