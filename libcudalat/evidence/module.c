#include "module.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/procfs.h"
#include "intern.h"
#include "omission.h"
#include "peek.h"

#define MAX_MODULES 768
/* So that samples leave room for the stacks of calls. */
#define MAX_MODULES_FOR_SAMPLES 512
#define MAX_BUILD_ID_BYTES 32

/* Two threads may learn the same module at once. It then has two entries, which does no harm. */
static struct module modules[MAX_MODULES];
static atomic_bool complete[MAX_MODULES];
static atomic_uint claimed;

static struct omission full = OMISSION(
	"libraries",
	"stacks run through more than cudalat keeps; frames in new ones are bare addresses");

static atomic_bool displaced;
static _Atomic unsigned long long loads_checked;

static unsigned int module_count(void)
{
	unsigned int count = claimed;

	return count < MAX_MODULES ? count : MAX_MODULES;
}

static struct module *module_within(uintptr_t start, uintptr_t end)
{
	for (unsigned int i = 0, count = module_count(); i < count; i++)
		if (complete[i] && modules[i].was_walked && start < modules[i].end &&
		    modules[i].start < end)
			return &modules[i];
	return NULL;
}

struct module *module_at(uintptr_t address)
{
	return module_within(address, address + 1);
}

struct module *module_by_id(uint32_t id)
{
	return &modules[id - 1];
}

void module_find_code(const struct dl_phdr_info *object, uintptr_t *start, uintptr_t *end)
{
	*start = *end = 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (!*end)
			*start = object->dlpi_addr + segment->p_vaddr;
		*end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;
	}
}

/* Tools that edit binaries can leave a note's header pointing at nothing. */
static bool is_mapped(const struct dl_phdr_info *object, const ElfW(Phdr) * part)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) &&
		    part->p_vaddr >= segment->p_vaddr &&
		    part->p_vaddr + part->p_memsz <= segment->p_vaddr + segment->p_memsz)
			return true;
	}
	return false;
}

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* Returns its size, which is 0 if there is none or it is too long. */
static size_t find_build_id(const struct dl_phdr_info *object, read_function *read,
			    uint8_t build_id[MAX_BUILD_ID_BYTES])
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t notes = object->dlpi_addr + segment->p_vaddr;
		size_t unit = segment->p_align == 8 ? 8 : 4, at = 0;
		ElfW(Nhdr) note;
		char owner[4];

		if (segment->p_type != PT_NOTE || !is_mapped(object, segment))
			continue;
		while (at + sizeof(note) <= segment->p_memsz &&
		       read(&note, notes + at, sizeof(note))) {
			size_t name = at + sizeof(note),
			       value = round_up(name + note.n_namesz, unit);

			if (value + note.n_descsz > segment->p_memsz)
				break;
			if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(owner) &&
			    note.n_descsz <= MAX_BUILD_ID_BYTES &&
			    read(owner, notes + name, sizeof(owner)) && !memcmp(owner, "GNU", 4) &&
			    read(build_id, notes + value, note.n_descsz))
				return note.n_descsz;
			at = round_up(value + note.n_descsz, unit);
		}
	}
	return 0;
}

static uint64_t fingerprint(const struct dl_phdr_info *object, read_function *read)
{
	uint8_t build_id[MAX_BUILD_ID_BYTES];
	size_t size = find_build_id(object, read, build_id);

	return object->dlpi_addr ^
	       intern_hash(object->dlpi_phdr, object->dlpi_phnum * sizeof(*object->dlpi_phdr)) ^
	       (size ? intern_hash(build_id, size)
		     : intern_hash(object->dlpi_name, strlen(object->dlpi_name)));
}

/* The loader's name may be empty, or relative to a folder that the job has left. */
static void find_path(const struct dl_phdr_info *object, struct module *module)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	char mapping[64];
	char *deleted;

	snprintf(mapping, sizeof(mapping), "/proc/self/map_files/%lx-%lx",
		 module->start / page * page, round_up(module->end, page));
	if (!procfs_link(mapping, module->path, sizeof(module->path)) &&
	    (object->dlpi_name[0] ||
	     !procfs_link("/proc/self/exe", module->path, sizeof(module->path))))
		snprintf(module->path, sizeof(module->path), "%s", object->dlpi_name);
	deleted = strstr(module->path, " (deleted)");
	if (deleted)
		*deleted = '\0';
}

/* Finds or adds. NULL if it is new, and there are `most` already. */
static struct module *learn(const struct dl_phdr_info *object, read_function *read, unsigned most)
{
	uint64_t own = fingerprint(object, read);
	uint8_t build_id[MAX_BUILD_ID_BYTES];
	struct module *module;
	unsigned int index;

	for (unsigned int i = 0, count = module_count(); i < count; i++)
		if (complete[i] && modules[i].fingerprint == own)
			return &modules[i];
	index = claimed < most ? claimed++ : MAX_MODULES;
	if (index >= MAX_MODULES) {
		omission_note(&full);
		return NULL;
	}

	module = &modules[index];
	module->id = index + 1;
	module_find_code(object, &module->start, &module->end);
	module->bias = object->dlpi_addr;
	module->fingerprint = own;
	for (size_t i = 0, size = find_build_id(object, read, build_id); i < size; i++)
		sprintf(module->build_id + 2 * i, "%02x", build_id[i]);
	find_path(object, module);
	complete[index] = true;
	return module;
}

uint32_t module_learn_peeking(const struct dl_phdr_info *object)
{
	const struct module *module = learn(object, peek, MAX_MODULES_FOR_SAMPLES);

	return module ? module->id : 0;
}

static int learn_if_it_holds(struct dl_phdr_info *object, size_t size, void *address)
{
	struct module *module;
	uintptr_t start, end;

	(void)size;
	module_find_code(object, &start, &end);
	if ((uintptr_t)address < start || (uintptr_t)address >= end)
		return 0;
	module = learn(object, read_directly, MAX_MODULES);
	if (module)
		module->was_walked = true;
	return 1;
}

struct module *module_learn(uintptr_t address)
{
	if (!module_at(address))
		dl_iterate_phdr(learn_if_it_holds, (void *)address);
	return module_at(address);
}

static int check_object(struct dl_phdr_info *object, size_t size, void *loads)
{
	const struct module *known;
	uintptr_t start, end;

	(void)size;
	*(unsigned long long *)loads = object->dlpi_adds;
	if (!object->dlpi_subs || object->dlpi_adds == loads_checked)
		return 1;
	module_find_code(object, &start, &end);
	known = module_within(start, end);
	if (known && known->fingerprint != fingerprint(object, read_directly))
		displaced = true;
	return displaced;
}

bool modules_intact(void)
{
	unsigned long long loads = 0;

	if (!displaced) {
		dl_iterate_phdr(check_object, &loads);
		loads_checked = loads;
	}
	return !displaced;
}
