#include "object.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "evidence/intern.h"
#include "evidence/module.h"
#include "evidence/peek.h"

#define KEPT_OBJECTS 64
#define MAX_SEGMENTS 32
/* A list that changes under us can lead in a circle. */
#define MAX_LOADED 4096
/* From its program headers on. A build id usually lies within. */
#define SIGNATURE_BYTES 1024

static struct kept {
	struct object object;
	uintptr_t headers;
	uint64_t signature, checked_generation;
} kept[KEPT_OBJECTS];

static struct {
	uint64_t generation;
	size_t count;
	struct link_map links[MAX_LOADED];
} list;

static uint32_t last_serial;

static uint64_t signature_at(uintptr_t headers)
{
	char bytes[SIGNATURE_BYTES];

	return peek(bytes, headers, sizeof(bytes)) ? intern_hash(bytes, sizeof(bytes)) : 0;
}

/* A search of a stack asks about many addresses, so the list is read once for all of them. */
static void read_list(void)
{
	uintptr_t next = (uintptr_t)_r_debug.r_map;

	if (list.generation == peek_generation())
		return;
	list.generation = peek_generation();
	for (list.count = 0;
	     list.count < MAX_LOADED && peek(&list.links[list.count], next, sizeof(*list.links));)
		next = (uintptr_t)list.links[list.count++].l_next;
}

/* The one that is loaded nearest below `address`, or NULL. */
static const struct link_map *find_link(uintptr_t address)
{
	const struct link_map *found = NULL;

	read_list();
	for (const struct link_map *link = list.links; link < list.links + list.count; link++)
		if (link->l_addr <= address && (!found || link->l_addr > found->l_addr))
			found = link;
	return found;
}

/* Returns how many there are, or 0. */
static size_t find_headers(const struct link_map *link, uintptr_t *headers)
{
	ElfW(Ehdr) file;

	/* The program comes first, and may lie where it was linked. */
	if (link == list.links && !link->l_addr) {
		*headers = getauxval(AT_PHDR);
		return getauxval(AT_PHNUM);
	}
	if (!peek(&file, link->l_addr, sizeof(file)) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	*headers = link->l_addr + file.e_phoff;
	return file.e_phnum;
}

static bool learn(uintptr_t address, struct kept *entry)
{
	ElfW(Phdr) segments[MAX_SEGMENTS];
	struct dl_phdr_info info = { .dlpi_phdr = segments };
	struct object *object = &entry->object;
	const struct link_map *link = find_link(address);
	char name[MODULE_PATH_BYTES];
	bool is_linked = false;

	if (!link)
		return false;
	info.dlpi_addr = object->bias = link->l_addr;
	info.dlpi_phnum = find_headers(link, &entry->headers);
	if (info.dlpi_phnum > MAX_SEGMENTS ||
	    !peek(segments, entry->headers, info.dlpi_phnum * sizeof(*segments)))
		return false;
	for (int i = 0; i < info.dlpi_phnum; i++) {
		uintptr_t start = link->l_addr + segments[i].p_vaddr;

		if (segments[i].p_type == PT_GNU_EH_FRAME)
			object->frame_index = start;
		is_linked |= segments[i].p_type == PT_DYNAMIC && start == (uintptr_t)link->l_ld;
	}
	module_find_code(&info, &object->start, &object->end);
	if (!is_linked || address < object->start || address >= object->end)
		return false;
	entry->signature = signature_at(entry->headers);
	peek_text(name, (uintptr_t)link->l_name, sizeof(name));
	info.dlpi_name = name;
	object->module = module_learn_peeking(&info);
	return true;
}

const struct object *object_at(uintptr_t address)
{
	struct kept fresh = { 0 };

	for (struct kept *entry = kept; entry < kept + KEPT_OBJECTS; entry++) {
		if (address < entry->object.start || address >= entry->object.end)
			continue;
		if (entry->checked_generation == peek_generation() ||
		    signature_at(entry->headers) == entry->signature) {
			entry->checked_generation = peek_generation();
			return &entry->object;
		}
		*entry = fresh;
	}
	if (!learn(address, &fresh))
		return NULL;
	fresh.object.serial = ++last_serial;
	kept[last_serial % KEPT_OBJECTS] = fresh;
	return &kept[last_serial % KEPT_OBJECTS].object;
}
