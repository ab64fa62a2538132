/* What the translator needs of the rest of the library, but for its chunks and stacks. */
#include <sys/mman.h>

#include "libcudalat/base/guest.h"
#include "libcudalat/evidence/omission.h"
#include "libcudalat/evidence/stack.h"
#include "libcudalat/record/device_source.h"
#include "libcudalat/record/record.h"
#include "libcudalat/sink/chunks.h"
#include "libcudalat/sink/lttng.h"

void *guest_map(size_t bytes, bool prefault)
{
	(void)prefault;
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static bool always(void)
{
	return true;
}

const struct device_source *_Atomic device_source =
	&(struct device_source){ .gives_times = always };

/* clang-format off */
#pragma GCC diagnostic ignored "-Wunused-parameter"
void chunks_advance(int64_t ns) {}
cudalat_event_set lttng_sink_listeners(int64_t now) { return 0; }
void lttng_sink_put(enum cudalat_event_type type, const void *fields) {}
void stack_define(const struct stack *stack, uint32_t id, uint32_t epoch, emit_function *put,
		  void *argument)
{
}
void omission_note(struct omission *omission) {}
void say(const char *format, ...) {}
/* clang-format on */
