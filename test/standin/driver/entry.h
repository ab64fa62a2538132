/*
 * Defines the driver's entry points. An entry names its parameters and takes their types from
 * CUPTI's parameter struct, and the compiler checks the result against cuda.h.
 */
#ifndef STANDIN_ENTRY_H
#define STANDIN_ENTRY_H

/* Makes cuda.h declare every variant under its exported name. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#undef cuGetProcAddress_v2

#include <generated_cuda_meta.h>

#include "../tool.h"

struct entry {
	const char *name;
	void *function;
	CUpti_CallbackId id;
	int since; /* the CUDA version from which cuGetProcAddress prefers it */
	bool per_thread;
};

struct call {
	const struct entry *entry;
	const struct tool *tool; /* that saw it enter */
	struct call *outer;
	CUpti_CallbackData data;
	uint64_t tool_data;
};

#define DRIVER_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
extern DRIVER_LOCAL struct call *current_call;
extern const struct tool *_Atomic attached_tool;

CUresult call_enter(struct call *call, const struct entry *entry, const void *parameters);
CUresult call_exit(struct call *call, CUresult result);

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these build declarations. */
#define TYPED_1(n, a) __typeof__(((n *)0)->a) a
#define TYPED_2(n, a, ...) TYPED_1(n, a), TYPED_1(n, __VA_ARGS__)
#define TYPED_3(n, a, ...) TYPED_1(n, a), TYPED_2(n, __VA_ARGS__)
#define TYPED_4(n, a, ...) TYPED_1(n, a), TYPED_3(n, __VA_ARGS__)
#define TYPED_5(n, a, ...) TYPED_1(n, a), TYPED_4(n, __VA_ARGS__)
#define TYPED_6(n, a, ...) TYPED_1(n, a), TYPED_5(n, __VA_ARGS__)
#define TYPED_7(n, a, ...) TYPED_1(n, a), TYPED_6(n, __VA_ARGS__)
#define TYPED_8(n, a, ...) TYPED_1(n, a), TYPED_7(n, __VA_ARGS__)
#define TYPED_9(n, a, ...) TYPED_1(n, a), TYPED_8(n, __VA_ARGS__)
#define TYPED_10(n, a, ...) TYPED_1(n, a), TYPED_9(n, __VA_ARGS__)
#define TYPED_11(n, a, ...) TYPED_1(n, a), TYPED_10(n, __VA_ARGS__)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, l, ...) l
#define TYPED(n, ...) TWELFTH(__VA_ARGS__, TYPED_11, TYPED_10, TYPED_9, TYPED_8, TYPED_7, TYPED_6, \
	TYPED_5, TYPED_4, TYPED_3, TYPED_2, TYPED_1, )(n, __VA_ARGS__)

#define DEFINE_ENTRY(name, since, per_thread, body, parameters, ...) \
	STANDIN_EXPORT CUresult name(__VA_ARGS__) \
	{ \
		static const struct entry entry __attribute__((used, section("entries"), aligned(8))) = { \
			#name, (void *)name, CUPTI_DRIVER_TRACE_CBID_##name, since, per_thread }; \
		struct call call; \
		CUresult refusal = call_enter(&call, &entry, parameters); \
		return call_exit(&call, refusal ? refusal : (body)); \
	}
#define VARIANT(name, since, per_thread, body, ...) \
	DEFINE_ENTRY(name, since, per_thread, body, (&(name##_params){ __VA_ARGS__ }), \
		     TYPED(name##_params, __VA_ARGS__))

#define ENTRY(name, since, body, ...) VARIANT(name, since, false, body, __VA_ARGS__)
#define ENTRY_PTSZ(name, since, body, ...) \
	ENTRY(name, since, body, __VA_ARGS__) VARIANT(name##_ptsz, since, true, body, __VA_ARGS__)
#define ENTRY_PTDS(name, since, body, ...) \
	ENTRY(name, since, body, __VA_ARGS__) VARIANT(name##_ptds, since, true, body, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* An entry's body that stores its answer. */
#define ANSWER(pointer, value) ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : BAD_VALUE)
#define BAD_VALUE CUDA_ERROR_INVALID_VALUE
#define BAD_HANDLE CUDA_ERROR_INVALID_HANDLE

#endif
