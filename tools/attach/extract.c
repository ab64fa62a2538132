#include "extract.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>

/* A symbol table in the making. */
struct table {
	GArray *symbols; /* of Elf64_Sym */
	GString *names;
};

static bool has_build_id(Elf *elf, const char *build_id)
{
	g_autoptr(GString) found = g_string_new(NULL);
	const void *bytes;
	ssize_t count = dwelf_elf_gnu_build_id(elf, &bytes);

	for (ssize_t i = 0; i < MIN(count, (ssize_t)strlen(build_id)); i++)
		g_string_append_printf(found, "%02x", ((const uint8_t *)bytes)[i]);
	return strcmp(found->str, build_id) == 0;
}

static bool claim_room(const struct extract *extract, uint64_t bytes)
{
	if (bytes > *extract->room_bytes)
		return false;
	*extract->room_bytes -= bytes;
	return true;
}

static int compare_addresses(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static int compare_with_symbol(const void *key, const void *address)
{
	const GElf_Sym *symbol = key;
	uint64_t at = *(const uint64_t *)address;

	return at < symbol->st_value ? 1 : at - symbol->st_value < symbol->st_size ? 0 : -1;
}

/* PyTorch's tables have a million entries, of which a trace meets a few hundred. */
static void choose_symbols(struct table *table, const struct extract *extract, Elf *from,
			   Elf_Scn *section, size_t names)
{
	const GArray *addresses = extract->addresses;
	Elf_Data *data = elf_getdata(section, NULL);
	const char *name;
	GElf_Sym symbol;

	for (int i = 1; data && addresses->len && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF ||
		    !bsearch(&symbol, addresses->data, addresses->len, sizeof(uint64_t),
			     compare_with_symbol) ||
		    !(name = elf_strptr(from, names, symbol.st_name)) ||
		    !claim_room(extract, sizeof(symbol) + strlen(name) + 1))
			continue;
		symbol.st_name = (uint32_t)table->names->len;
		symbol.st_info = GELF_ST_INFO(STB_GLOBAL, GELF_ST_TYPE(symbol.st_info));
		g_string_append_len(table->names, name, (gssize)strlen(name) + 1);
		g_array_append_val(table->symbols, symbol);
	}
}

static bool add_section(Elf *to, GElf_Shdr header, Elf_Data content)
{
	Elf_Scn *section = elf_newscn(to);
	Elf_Data *data = section ? elf_newdata(section) : NULL;

	if (!data)
		return false;
	*data = content;
	data->d_version = EV_CURRENT;
	data->d_align = header.sh_addralign = CLAMP(header.sh_addralign, 1, sizeof(uint64_t));
	return gelf_update_shdr(section, &header);
}

/* Not .gnu_debuglink and its kin: they name files, which a report would open on the host. */
static bool is_wanted(const GElf_Shdr *section, const char *name)
{
	static const char *const wanted[] = {
		".shstrtab",
		".debug_info",
		".debug_abbrev",
		".debug_line",
		".debug_line_str",
		".debug_str",
		".debug_str_offsets",
		".debug_addr",
		".debug_ranges",
		".debug_rnglists",
		NULL,
	};

	return section->sh_type == SHT_NOTE || (name && g_strv_contains(wanted, name));
}

/* Every section keeps its place, if only as a header, since symbols name theirs by number. */
static bool copy_sections(struct table *table, const struct extract *extract, Elf *from, Elf *to)
{
	Elf_Scn *section = NULL;
	size_t section_names;
	GElf_Shdr header;
	bool copied = elf_getshdrstrndx(from, &section_names) == 0;

	while (copied && (section = elf_nextscn(from, section)) && gelf_getshdr(section, &header)) {
		const Elf_Data *content = NULL;

		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			choose_symbols(table, extract, from, section, header.sh_link);
		else if (is_wanted(&header, elf_strptr(from, section_names, header.sh_name)) &&
			 claim_room(extract, header.sh_size))
			content = elf_getdata(section, NULL);
		if (!content) {
			header.sh_type = SHT_NOBITS;
			header.sh_name = 0;
			header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		}
		copied = add_section(to, header,
				     content ? *content : (Elf_Data){ .d_size = header.sh_size });
	}
	return copied;
}

static bool add_table(const struct table *table, Elf *to, size_t next_section)
{
	GElf_Shdr symbols = { .sh_type = SHT_SYMTAB,
			      .sh_link = (uint32_t)next_section + 1,
			      .sh_info = 1,
			      .sh_addralign = sizeof(uint64_t),
			      .sh_entsize = sizeof(Elf64_Sym) };

	return add_section(to, symbols,
			   (Elf_Data){ .d_buf = table->symbols->data,
				       .d_type = ELF_T_SYM,
				       .d_size = table->symbols->len * sizeof(Elf64_Sym) }) &&
	       add_section(to, (GElf_Shdr){ .sh_type = SHT_STRTAB },
			   (Elf_Data){ .d_buf = table->names->str, .d_size = table->names->len });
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

bool extract_symbols(const struct extract *extract, int source, int destination)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, TRUE, sizeof(Elf64_Sym));
	g_autoptr(GString) names = g_string_new_len("", 1);
	struct table table = { g_array_set_size(symbols, 1), names };
	GElf_Ehdr header;
	Elf *from, *to;
	bool written;

	g_array_sort(extract->addresses, compare_addresses);
	elf_version(EV_CURRENT);
	/* Read, not mapped: the job could cut the file short under a mapping. */
	from = elf_begin(source, ELF_C_READ, NULL);
	to = elf_begin(destination, ELF_C_WRITE, NULL);
	written = from && to && gelf_getclass(from) == ELFCLASS64 &&
		  has_build_id(from, extract->build_id) && gelf_getehdr(from, &header) &&
		  gelf_newehdr(to, ELFCLASS64) && gelf_update_ehdr(to, &header) &&
		  copy_segments(from, to, header.e_phnum) &&
		  copy_sections(&table, extract, from, to) &&
		  add_table(&table, to, header.e_shnum) && elf_update(to, ELF_C_WRITE) > 0;
	elf_end(to);
	elf_end(from);
	return written;
}
