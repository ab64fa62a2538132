#include "arguments.h"

#include <cuda.h>
#include <string.h>

#include "base/guest.h"

/* The letters, boiled down so that a launch need not look through them. */
struct plan {
	int8_t stream, object; /* which word, or -1 */
	uint8_t default_stream;
	uint8_t flags;
	bool has_more;
	enum __attribute__((packed)) {
		GRID_NONE,
		GRID_IN_WORDS,
		GRID_IN_CONFIG,
	} grid;
};

static struct plan plans[API_DRIVER_END];

static int8_t position(const char *letters, char letter)
{
	const char *found = strchr(letters, letter);

	return (int8_t)(found ? found - letters : -1);
}

static struct plan plan_of(enum api_number number)
{
	const struct api *api = &apis[number];
	const char *letters = api->arguments;
	struct plan plan = { .stream = position(letters, 's'),
			     .object = position(letters, 'o'),
			     .has_more = strpbrk(letters, "Sxcn23") };

	if (plan.stream >= 0 || class_starts_gpu_work(api->call_class) ||
	    api->call_class == CUDALAT_CLASS_CONTEXT_SYNC)
		plan.default_stream = api->per_thread ? STREAM_PER_THREAD : STREAM_LEGACY;
	if (plan.stream < 0 &&
	    (api->call_class == CUDALAT_CLASS_COPY || api->call_class == CUDALAT_CLASS_SET))
		plan.flags = CUDALAT_CALL_BLOCKING;
	if (api->call_class == CUDALAT_CLASS_LAUNCH && !strncmp(letters, "oiii", 4))
		plan.grid = GRID_IN_WORDS;
	else if (letters[0] == 'c')
		plan.grid = GRID_IN_CONFIG;
	return plan;
}

void arguments_prepare(void)
{
	for (int number = API_NONE + 1; number < API_DRIVER_END; number++)
		plans[number] = plan_of(number);
}

static void read_launch_config(struct raw_call *call, const CUlaunchConfig *config)
{
	if (config->hStream)
		call->stream = (uintptr_t)config->hStream;
	for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
		if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
		    config->attrs[i].value.programmaticStreamSerializationAllowed)
			call->flags |= CUDALAT_CALL_MAY_OVERLAP;
}

/* What an argument multiplies the size by. */
static uint64_t size_factor(char letter, word value)
{
	const CUDA_MEMCPY2D *plane = (const void *)value;
	const CUDA_MEMCPY3D *box = (const void *)value;

	_Static_assert(offsetof(CUDA_MEMCPY3D, Depth) == offsetof(CUDA_MEMCPY3D_PEER, Depth),
		       "the two end alike");
	switch (letter) {
	case 'n':
		return value;
	case 'w':
		return 2;
	case 'W':
		return 4;
	case '2':
		return plane->WidthInBytes * plane->Height;
	case '3':
		return box->WidthInBytes * box->Height * box->Depth;
	default:
		return 1;
	}
}

__attribute__((noinline)) static void read_more(struct raw_call *call, const char *letters,
						const word words[MAX_WORDS])
{
	uint64_t bytes = 1;
	bool sized = false;

	for (int i = 0; letters[i]; i++) {
		char letter = letters[i];

		if (letter == 'c')
			read_launch_config(call, (const CUlaunchConfig *)words[i]);
		else if (letter == 'S')
			call->stream = *(const uintptr_t *)words[i];
		else if (letter == 'F')
			call->bytes = (uint32_t)words[i];
		else if (letter == 'x' && words[i])
			call->context = words[i];
		sized |= letter == 'n' || letter == '2' || letter == '3';
		bytes *= size_factor(letter, words[i]);
	}
	if (sized && !(call->bytes = bytes))
		call->flags &= ~CUDALAT_CALL_EXPECTS_OPERATION;
	/* Of the blocking copies, only one from device to host is sure to have ended on return. */
	call->awaits_own_copy = (call->flags & CUDALAT_CALL_BLOCKING) && call->bytes &&
				letters[0] == 'p' && letters[1] == '.';
}

static void read_handles(struct raw_call *call, struct plan plan, const word words[MAX_WORDS])
{
	call->stream =
		plan.stream >= 0 && words[plan.stream] ? words[plan.stream] : plan.default_stream;
	if (plan.object >= 0)
		call->object = words[plan.object];
}

void arguments_read_target(struct raw_call *call, enum api_number number,
			   const word words[MAX_WORDS])
{
	read_handles(call, plans[number], words);
	if (plans[number].has_more && strchr(apis[number].arguments, 'n'))
		read_more(call, apis[number].arguments, words);
	else if (plans[number].grid == GRID_IN_CONFIG && words[0])
		read_launch_config(call, (const CUlaunchConfig *)words[0]);
}

uint32_t arguments_blocks(enum api_number number, const word words[MAX_WORDS])
{
	const CUlaunchConfig *config = (const CUlaunchConfig *)words[0];

	if (plans[number].grid == GRID_IN_WORDS)
		return (uint32_t)(words[1] * words[2] * words[3]);
	if (plans[number].grid == GRID_IN_CONFIG && config)
		return config->gridDimX * config->gridDimY * config->gridDimZ;
	return 0;
}

void arguments_read(struct raw_call *call, enum api_number number, const word words[MAX_WORDS])
{
	const struct plan plan = __builtin_constant_p(number) ? plan_of(number) : plans[number];

	call->flags |= plan.flags;
	read_handles(call, plan, words);
	if (SELDOM(call->result)) {
		call->flags &= ~CUDALAT_CALL_EXPECTS_OPERATION;
		/* A failed allocation is worth its size. */
		if (apis[number].call_class == CUDALAT_CLASS_ALLOC)
			read_more(call, apis[number].arguments, words);
	} else if (plan.has_more) {
		read_more(call, apis[number].arguments, words);
	}
}

/* An int may be a narrower type, but then a pointer-sized member follows and padding covers it. */
void arguments_unpack(word words[MAX_WORDS], enum api_number number, const void *parameters)
{
	const char *letters = apis[number].arguments;
	size_t at = 0;

	memset(words, 0, MAX_WORDS * sizeof(*words));
	for (int i = 0; letters[i]; i++) {
		size_t size = strchr("iwWF", letters[i]) ? sizeof(int) : sizeof(word);

		at = (at + size - 1) & ~(size - 1);
		memcpy(&words[i], (const char *)parameters + at, size);
		at += size;
	}
}
