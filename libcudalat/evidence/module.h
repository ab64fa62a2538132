/* The programs and libraries that stacks have passed through, kept past their unloading. */
#ifndef EVIDENCE_MODULE_H
#define EVIDENCE_MODULE_H

#include <stdbool.h>
#include <stdint.h>

struct module {
	uintptr_t start, end;
	uintptr_t bias;
	uint64_t fingerprint;
	uint32_t id;
	uint32_t defined_epoch; /* plus 1; the drain thread's */
	char build_id[65];
	char path[1024];
};

/* Among those that were learnt; NULL if none holds `address`. Takes no lock. */
struct module *module_at(uintptr_t address);

/* The next two walk the loader's list: be inside loader_gate. */

/* The same as module_at, but learns the module if it is new and there is room. */
struct module *module_learn(uintptr_t address);

/* False, for good, once another module has been loaded where one that was learnt used to be. */
bool modules_intact(void);

#endif
