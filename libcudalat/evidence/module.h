/* The programs and libraries that stacks have passed through, kept past their unloading. */
#ifndef EVIDENCE_MODULE_H
#define EVIDENCE_MODULE_H

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define MODULE_PATH_BYTES 1024

struct module {
	uintptr_t start, end;
	uintptr_t bias;
	uint64_t fingerprint;
	uint32_t id;
	uint32_t defined_epoch; /* plus 1; the drain thread's */
	atomic_bool was_walked; /* by libunwind, and not just met in a sample */
	char build_id[65];
	char path[MODULE_PATH_BYTES];
};

/* Among those that module_learn() has met; NULL if none holds `address`. Takes no lock. */
struct module *module_at(uintptr_t address);
struct module *module_by_id(uint32_t id);

/* From the start of its first segment of code to the end of its last. */
void module_find_code(const struct dl_phdr_info *object, uintptr_t *start, uintptr_t *end);

/* For the sampling thread, with its own copy of `object`. Returns its id, or 0 without room. */
uint32_t module_learn_peeking(const struct dl_phdr_info *object);

/* The next two walk the loader's list: be inside loader_gate. */

/* The same as module_at, but learns the module if it is new and there is room. */
struct module *module_learn(uintptr_t address);

/* False, for good, once another module has been loaded where one that was learnt used to be. */
bool modules_intact(void);

#endif
