#include "modules.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cudalat/packet.h>

#define MAX_MODULES 256
#define MAX_KEPT_BYTES (1ull << 30)
#define MAX_BUILD_ID_LENGTH 128

struct modules {
	int root;
	GHashTable *files; /* a build id to its descriptor, or to -1 if there is nothing to keep */
	uint64_t kept_bytes;
};

static void close_file(void *file)
{
	if (GPOINTER_TO_INT(file) >= 0)
		close(GPOINTER_TO_INT(file));
}

struct modules *modules_new(int root)
{
	struct modules *modules = g_new0(struct modules, 1);

	elf_version(EV_CURRENT);
	modules->root = root;
	modules->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_file);
	return modules;
}

void modules_free(struct modules *modules)
{
	close_file(GINT_TO_POINTER(modules->root));
	g_hash_table_unref(modules->files);
	g_free(modules);
}

static void note_module(struct modules *modules, const char *build_id, const char *path)
{
	size_t length = strspn(build_id, "0123456789abcdef");

	if (length > 0 && length <= MAX_BUILD_ID_LENGTH && !build_id[length] &&
	    g_hash_table_size(modules->files) < MAX_MODULES &&
	    !g_hash_table_contains(modules->files, build_id))
		g_hash_table_insert(modules->files, g_strdup(build_id),
				    GINT_TO_POINTER(open_in_root(modules->root, path)));
}

void modules_note(struct modules *modules, const void *packet, size_t bytes)
{
	size_t at = sizeof(struct cudalat_packet_header);
	const char *data = packet;

	while (modules->root >= 0 && at < bytes && (uint8_t)data[at] < CUDALAT_EVENT_COUNT) {
		uint8_t type = (uint8_t)data[at];
		const char *last = NULL, *before_last = NULL;

		at += sizeof(struct cudalat_event_header) + cudalat_layouts[type].number_bytes;
		for (int i = 0; i < cudalat_layouts[type].texts; i++) {
			if (at >= bytes || !memchr(data + at, '\0', bytes - at))
				return;
			before_last = last;
			last = data + at;
			at += strlen(last) + 1;
		}
		if (type == CUDALAT_EVENT_MODULE && before_last)
			note_module(modules, before_last, last);
	}
}

static bool has_build_id(Elf *elf, const char *build_id)
{
	g_autoptr(GString) found = g_string_new(NULL);
	const void *bytes;
	ssize_t count = dwelf_elf_gnu_build_id(elf, &bytes);

	for (ssize_t i = 0; i < MIN(count, MAX_BUILD_ID_LENGTH); i++)
		g_string_append_printf(found, "%02x", ((const uint8_t *)bytes)[i]);
	return strcmp(found->str, build_id) == 0;
}

static bool names_code(const GElf_Shdr *section)
{
	return !(section->sh_flags & SHF_ALLOC) || section->sh_type == SHT_NOTE ||
	       section->sh_type == SHT_DYNSYM || section->sh_type == SHT_STRTAB;
}

/* Every section keeps its place, since symbols name theirs by number. */
static bool copy_section(struct modules *modules, Elf_Scn *from, Elf *to)
{
	Elf_Scn *section = elf_newscn(to);
	Elf_Data *data = section ? elf_newdata(section) : NULL;
	const Elf_Data *content;
	GElf_Shdr header;

	if (!data || !gelf_getshdr(from, &header))
		return false;
	header.sh_addralign = MIN(header.sh_addralign, sizeof(uint64_t));
	if (header.sh_type == SHT_NOBITS || !names_code(&header) ||
	    header.sh_size > MAX_KEPT_BYTES - modules->kept_bytes) {
		header.sh_type = SHT_NOBITS;
		header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		data->d_size = header.sh_size;
	} else if ((content = elf_getdata(from, NULL))) {
		*data = *content;
		modules->kept_bytes += header.sh_size;
	}
	data->d_align = MAX(header.sh_addralign, 1);
	return gelf_update_shdr(section, &header);
}

/* The loadable segments say which addresses the module covers; the others would point nowhere. */
static bool copy_segments(Elf *from, Elf *to, size_t count)
{
	GElf_Phdr segment;

	if (!gelf_newphdr(to, count))
		return false;
	for (int i = 0; i < (int)count; i++) {
		if (!gelf_getphdr(from, i, &segment))
			return false;
		segment.p_type = segment.p_type == PT_LOAD ? PT_LOAD : PT_NULL;
		segment.p_filesz = 0;
		gelf_update_phdr(to, i, &segment);
	}
	return true;
}

static bool copy_symbols(struct modules *modules, Elf *from, int file)
{
	Elf *to = elf_begin(file, ELF_C_WRITE, NULL);
	Elf_Scn *section = NULL;
	GElf_Ehdr header;
	bool copied = to && gelf_getehdr(from, &header) && gelf_newehdr(to, gelf_getclass(from)) &&
		      gelf_update_ehdr(to, &header) && copy_segments(from, to, header.e_phnum);

	while (copied && (section = elf_nextscn(from, section)))
		copied = copy_section(modules, section, to);
	copied = copied && elf_update(to, ELF_C_WRITE) > 0;
	elf_end(to);
	return copied;
}

static void keep_module(struct modules *modules, const char *build_id, int source, int folder)
{
	g_autofree char *path = g_strconcat("modules/", build_id, NULL);
	/* Read, not mapped: the job could cut the file short under a mapping. */
	Elf *elf = elf_begin(source, ELF_C_READ, NULL);
	int file = -1;

	if (elf && has_build_id(elf, build_id)) {
		mkdirat(folder, "modules", 0700);
		file = openat(folder, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	if (file >= 0 && !copy_symbols(modules, elf, file))
		unlinkat(folder, path, 0);
	close_file(GINT_TO_POINTER(file));
	elf_end(elf);
}

void modules_keep(struct modules *modules, int folder)
{
	GHashTableIter files;
	void *build_id, *file;

	g_hash_table_iter_init(&files, modules->files);
	while (g_hash_table_iter_next(&files, &build_id, &file))
		if (GPOINTER_TO_INT(file) >= 0)
			keep_module(modules, build_id, GPOINTER_TO_INT(file), folder);
}
