#include "frameworks.h"

#include <string.h>

#include <glib.h>

#define TORCH_LOADER                                                       \
	.label = "PyTorch's DataLoader",                                   \
	"raise the DataLoader's num_workers, set persistent_workers=True " \
	"and pin_memory=True, or make decoding cheaper"
#define TF_DATA \
	.label = "tf.data", "end the pipeline with prefetch(), and give map() num_parallel_calls"
#define TORCH_COMPILE                                                            \
	.label = "torch.compile",                                                \
	"run with TORCH_LOGS=recompiles to see why it compiles again; pad to a " \
	"few shapes, or mark dimensions as dynamic"
#define XLA             \
	.label = "XLA", \
	"set jax_log_compiles to see why it compiles again; pad inputs to a few shapes"
#define CUDNN_TUNING                                                                           \
	.label = "cuDNN's compiling and tuning",                                               \
	"cuDNN builds a plan for each new shape, and with cudnn.benchmark times several: pad " \
	"to a few shapes, drop a short last batch, or choose another backend for this operator"
#define TRITON             \
	.label = "Triton", \
	"run every shape once during warm-up, and keep TRITON_CACHE_DIR between runs"
#define NUMBA             \
	.label = "numba", \
	"give the kernel a signature or cache=True, and keep argument types steady"
#define CHECKPOINT               \
	.label = "a checkpoint", \
	"copy the state to the host, and write it on another thread or less often"
#define TORCH_ALLOCATOR                                                                          \
	.label = "PyTorch's allocator",                                                          \
	"set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, keep shapes steady, and do not "  \
	"call empty_cache() in the loop",                                                        \
	"expandable_segments:True",                                                              \
	"use less memory at the peak, keep shapes steady, and do not call empty_cache() in the " \
	"loop"
#define TORCH_COPY                                                                  \
	.label = "PyTorch",                                                         \
	"use pin_memory=True and non_blocking=True, and call item() or cpu() less " \
	"often"
#define TORCH_LAUNCH                                                              \
	.label = "PyTorch",                                                       \
	"use torch.compile(mode=\"reduce-overhead\") or a CUDA graph, raise the " \
	"batch size, or call item() less often"

#define LIBRARY(where)                            \
	{                                         \
		ACTIVITY_LIBRARY, .path = (where) \
	}
#define FRAME(activity, where, what)                       \
	{                                                  \
		ACTIVITY_##activity, where, .name = (what) \
	}
#define PLUMBING(where, what)                            \
	{                                                \
		ACTIVITY_PLUMBING, where, .name = (what) \
	}

/* Sorted by activity. */
static const struct known_code table[] = {
	{ ACTIVITY_LOADING_DATA, "/torch/utils/data/", NULL, TORCH_LOADER },
	{ ACTIVITY_LOADING_DATA, NULL, "enumerate(DataLoader)", TORCH_LOADER },
	{ ACTIVITY_LOADING_DATA, "/torchdata/", NULL, TORCH_LOADER },
	{ ACTIVITY_LOADING_DATA, "/tensorflow/python/data/", NULL, TF_DATA },
	{ ACTIVITY_LOADING_DATA, NULL, "IteratorGetNext", TF_DATA },
	{ ACTIVITY_LOADING_DATA, "/nvidia/dali/", NULL, .label = "DALI",
	  "raise the pipeline's num_threads or prefetch_queue_depth" },

	{ ACTIVITY_COMPILING, "/torch/_dynamo/convert_frame.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/compile_fx.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, NULL, "_compile.compile_inner", TORCH_COMPILE },
	{ ACTIVITY_COMPILING, NULL, "entire_frame_compile", TORCH_COMPILE },
	/* A compiler's stack is often too deep for its entry to be among the frames. */
	{ ACTIVITY_COMPILING, "/torch/_dynamo/symbolic_convert.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_dynamo/output_graph.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_dynamo/variables/", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/graph.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/scheduler.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/lowering.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/async_compile.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/pattern_matcher.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/codegen/", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/runtime/", "autotune_to_one", TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_inductor/runtime/", "precompile", TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/fx/experimental/", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/torch/_subclasses/fake_tensor.py", NULL, TORCH_COMPILE },
	{ ACTIVITY_COMPILING, "/triton/compiler/", NULL, TRITON },
	{ ACTIVITY_COMPILING, "/triton/runtime/build.py", NULL, TRITON },
	{ ACTIVITY_COMPILING, "/triton/runtime/jit.py", "_do_compile", TRITON },
	{ ACTIVITY_COMPILING, "/triton/runtime/autotuner.py", "_bench",
	  .label = "Triton's autotuner",
	  "run every value of the autotuner's key once during warm-up" },
	{ ACTIVITY_COMPILING, "/jax/_src/compiler.py", NULL, XLA },
	{ ACTIVITY_COMPILING, "/jax/_src/interpreters/mlir.py", NULL, XLA },
	{ ACTIVITY_COMPILING, "/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr", XLA },
	{ ACTIVITY_COMPILING, "/jax/_src/interpreters/pxla.py", "lower_", XLA },
	{ ACTIVITY_COMPILING, "/jax/_src/interpreters/pxla.py", "compile", XLA },
	{ ACTIVITY_COMPILING, NULL, "XlaCompile", XLA },
	{ ACTIVITY_COMPILING, "/numba/core/compiler", NULL, NUMBA },
	{ ACTIVITY_COMPILING, "/numba/", "_compile_for_args", NUMBA },
	{ ACTIVITY_COMPILING, "/numba/cuda/dispatcher.py", "compile", NUMBA },
	{ ACTIVITY_COMPILING, "/numba/cuda/compiler.py", NULL, NUMBA },
	{ ACTIVITY_COMPILING, "/cupy/cuda/compiler.py", NULL, .label = "CuPy's compiler",
	  "run every kernel and type once during warm-up, and keep CUPY_CACHE_DIR between runs" },
	{ ACTIVITY_COMPILING, "/libnvrtc", NULL, .label = "NVRTC",
	  "compile during warm-up, and keep the result" },

	{ ACTIVITY_SAVING, "/torch/serialization.py", NULL, CHECKPOINT },
	{ ACTIVITY_SAVING, "/torch/distributed/checkpoint/", NULL, CHECKPOINT },
	{ ACTIVITY_SAVING, "/safetensors/", "save", CHECKPOINT },
	{ ACTIVITY_SAVING, "/orbax/checkpoint/", NULL, CHECKPOINT },

	{ ACTIVITY_PLANNING, "/libcudnn", NULL, CUDNN_TUNING },

	FRAME(AWAITING, "/queue.py", "get"),
	FRAME(AWAITING, "/_queue.cpython", NULL), /* SimpleQueue has no Python frame */
	FRAME(AWAITING, "/threading.py", "wait"),
	FRAME(AWAITING, "/threading.py", "acquire"),
	FRAME(AWAITING, "/multiprocessing/queues.py", "get"),
	FRAME(AWAITING, "/multiprocessing/connection.py", NULL),
	FRAME(AWAITING, "/concurrent/futures/thread.py", "_worker"),
	FRAME(AWAITING, "/selectors.py", NULL),
	FRAME(AWAITING, "/asyncio/runners.py", "run"),
	FRAME(AWAITING, "/zmq/", NULL),

	FRAME(CALLING_OUT, "/queue.py", "put"),
	FRAME(CALLING_OUT, "/queue.py", "join"),
	FRAME(CALLING_OUT, "/concurrent/futures/_base.py", NULL),
	FRAME(CALLING_OUT, "/multiprocessing/pool.py", NULL),
	FRAME(CALLING_OUT, "/subprocess.py", NULL),
	FRAME(CALLING_OUT, "/logging/", NULL),
	FRAME(CALLING_OUT, "/http/client.py", NULL),
	FRAME(CALLING_OUT, "/urllib", NULL),
	FRAME(CALLING_OUT, "/httpcore/", NULL),
	FRAME(CALLING_OUT, "/grpc/_channel.py", NULL),
	FRAME(CALLING_OUT, "/psycopg", NULL),
	FRAME(CALLING_OUT, "/pymongo/", NULL),
	FRAME(CALLING_OUT, "/wandb/", NULL),
	FRAME(CALLING_OUT, "/torch/distributed/", NULL),

	FRAME(COLLECTIVE, "/torch/distributed/distributed_c10d.py", NULL),
	FRAME(COLLECTIVE, "/libnccl", NULL),
	FRAME(COLLECTIVE, "/libmpi", NULL),

	FRAME(TRAINING, "/torch/optim/", NULL),
	FRAME(TRAINING, "/torch/autograd/", "backward"),
	FRAME(TRAINING, "/optax/", NULL),
	FRAME(TRAINING, NULL, "pt_autograd_"),

	{ ACTIVITY_LOADING_CODE, "/libcublas", NULL, .label = NULL },
	{ ACTIVITY_LOADING_CODE, "/libcudnn_engines_precompiled", NULL, .label = NULL },
	{ ACTIVITY_LOADING_CODE, "/libcudnn_engines_runtime_compiled", NULL, CUDNN_TUNING },
	{ ACTIVITY_LOADING_CODE, "/torch/_inductor/", NULL, TORCH_COMPILE },
	{ ACTIVITY_LOADING_CODE, "/xla_cuda_plugin", NULL, XLA },
	{ ACTIVITY_LOADING_CODE, "/numba/", NULL, NUMBA },

	{ ACTIVITY_ALLOCATING, "/libc10_cuda", NULL, TORCH_ALLOCATOR },
	{ ACTIVITY_ALLOCATING, NULL, "aten::empty", TORCH_ALLOCATOR },
	{ ACTIVITY_ALLOCATING, "/cupy/", NULL, .label = "CuPy's pool",
	  "keep sizes steady, and do not call free_all_blocks() in the loop" },
	{ ACTIVITY_ALLOCATING, "/numba/", NULL, .label = "numba",
	  "make device arrays once with to_device(), and pass those to kernels" },

	{ ACTIVITY_COPYING, "/libtorch", NULL, TORCH_COPY },
	{ ACTIVITY_COPYING, NULL, "aten::", TORCH_COPY },
	{ ACTIVITY_COPYING, "/cupy/", NULL, .label = "CuPy",
	  "copy through cupyx.empty_pinned(), and read results back less often" },
	{ ACTIVITY_COPYING, "/numba/", NULL, .label = "numba",
	  "keep arrays on the device, or copy through cuda.pinned_array()" },

	{ ACTIVITY_LAUNCHING, "/libtorch", NULL, TORCH_LAUNCH },
	{ ACTIVITY_LAUNCHING, NULL, "aten::", TORCH_LAUNCH },
	{ ACTIVITY_LAUNCHING, "/jax/", NULL, .label = "JAX",
	  "put the whole step under one jax.jit, and loop with lax.scan" },
	{ ACTIVITY_LAUNCHING, "/cupy/", NULL, .label = "CuPy",
	  "merge small operations with cupy.fuse, or capture the stream into a graph" },

	FRAME(CACHING, "/libc10_cuda", NULL),
	FRAME(CACHING, "/cupy/", NULL),

	FRAME(CUDA, "/libcuda.so", NULL),
	FRAME(CUDA, "/libcudart", NULL),
	FRAME(CUDA, "/libnvidia-ml", NULL),

	FRAME(SYSTEM, "/libc.so", NULL),
	FRAME(SYSTEM, "/libc-2.", NULL),
	FRAME(SYSTEM, "/libpthread", NULL),

	FRAME(PRIMITIVE, "/threading.py", NULL),
	FRAME(PRIMITIVE, "/multiprocessing/synchronize.py", NULL),
	FRAME(PRIMITIVE, "/selectors.py", NULL),
	FRAME(PRIMITIVE, "/socket.py", NULL),
	FRAME(PRIMITIVE, "/ssl.py", NULL),

	/* PyTorch's profiler gives paths from the package's name on. */
	LIBRARY("/include/c++/"),
	LIBRARY("/site-packages/"),
	LIBRARY("/dist-packages/"),
	LIBRARY("/lib/python3"),
	LIBRARY("/torch/"),
	LIBRARY("/torchvision/"),
	LIBRARY("/transformers/"),
	LIBRARY("/numpy/"),
	LIBRARY("/PIL/"),
	LIBRARY("/pandas/"),
	LIBRARY("/tqdm/"),
	LIBRARY("/triton/"),
	LIBRARY("/lightning/"),
	LIBRARY("/pytorch_lightning/"),
	LIBRARY("/accelerate/"),
	LIBRARY("/diffusers/"),
	LIBRARY("/deepspeed/"),
	LIBRARY("/asyncio/"),
	LIBRARY("/concurrent/futures/"),
	LIBRARY("/json/"),
	LIBRARY("/logging/"),
	LIBRARY("/socket.py"),
	LIBRARY("/subprocess.py"),
	LIBRARY("/multiprocessing/"),
	LIBRARY("/threading.py"),
	LIBRARY("/queue.py"),
	LIBRARY("/selectors.py"),
	LIBRARY("/usr/lib"),
	LIBRARY("/usr/include/"),
	LIBRARY("/usr/local/cuda"),
	LIBRARY("/lib64/"),
	LIBRARY("/lib/x86_64-linux-gnu/"),
	LIBRARY("/lib/aarch64-linux-gnu/"),
	LIBRARY("/libpython"),
	LIBRARY("/libc.so"),
	LIBRARY("/libstdc++"),
	LIBRARY("/libcuda"),
	LIBRARY("/libcudnn"),
	LIBRARY("/libcublas"),
	LIBRARY("/libcufft"),
	LIBRARY("/libcurand"),
	LIBRARY("/libcusolver"),
	LIBRARY("/libcusparse"),
	LIBRARY("/libnccl"),
	LIBRARY("/libtorch"),
	LIBRARY("/libc10"),

	PLUMBING("/torch/nn/modules/module.py", NULL),
	PLUMBING("/torch/_ops.py", NULL),
	PLUMBING("/torch/utils/_contextlib.py", NULL),
	PLUMBING("/torch/utils/_device.py", NULL),
	PLUMBING("/torch/overrides.py", NULL),
	PLUMBING("/torch/_dynamo/eval_frame.py", NULL),
	PLUMBING("/torch/_functorch/", NULL),
	PLUMBING("/torch/_inductor/runtime/", NULL),
	PLUMBING("/torch/_inductor/output_code.py", NULL),
	PLUMBING("/torch/_inductor/utils.py", NULL),
	PLUMBING("/torchinductor_", NULL),
	PLUMBING("/triton/backends/", NULL),
	PLUMBING("/jax/_src/traceback_util.py", NULL),
	PLUMBING("/jax/_src/profiler.py", NULL),
	PLUMBING("/__autograph_generated", NULL),
	PLUMBING("/contextlib.py", NULL),
	PLUMBING("/runpy.py", NULL),
	PLUMBING("/<frozen ", NULL),
	PLUMBING("/<eval_with_key>", NULL),
	PLUMBING("/<string>", "__"),
	PLUMBING(NULL, "ProfilerStep"),
	PLUMBING(NULL, "<built-in "),
};

/* On texts this short, the C library's searches take longer to start than this takes to end. */
static bool begins_with(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return !*prefix;
}

/* A relative path may begin with the part itself. */
static bool has_part(const char *path, const char *part)
{
	if (!path || begins_with(path, part + 1))
		return path;
	while ((path = strchr(path, '/')))
		if (begins_with(++path, part + 1))
			return true;
	return false;
}

/* From Python 3.11 on, a method's name has its class before it. */
static bool has_name(const char *function, const char *name)
{
	const char *dot = function ? strrchr(function, '.') : NULL;

	return function && (begins_with(function, name) || (dot && begins_with(dot + 1, name)));
}

#define FILTER_BITS 10

/* A Bloom filter of how the names in a path begin, which spares searching it for most rows. */
struct filter {
	uint64_t words[(1 << FILTER_BITS) / 64];
};

/* By a name's first four characters; 0 for a shorter one. */
static unsigned int bit_of(const char *name)
{
	uint32_t prefix;

	if (!name[0] || !name[1] || !name[2] || !name[3])
		return 0;
	memcpy(&prefix, name, sizeof(prefix));
	return prefix * 0x9e3779b1U >> (32 - FILTER_BITS);
}

static void filter_add(struct filter *filter, const char *path)
{
	for (const char *name = path; name && *name; name += *name == '/') {
		unsigned int bit = bit_of(name);

		filter->words[bit / 64] |= UINT64_C(1) << bit % 64;
		name = strchrnul(name, '/');
	}
}

static bool filter_may_have(const struct filter *filter, const char *part)
{
	unsigned int bit = bit_of(part + 1);

	return !bit || filter->words[bit / 64] >> bit % 64 & 1;
}

static const struct known_code *start_of(enum activity activity)
{
	size_t low = 0, high = G_N_ELEMENTS(table);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table[middle].activity < activity)
			low = middle + 1;
		else
			high = middle;
	}
	return table + low;
}

static const struct known_code *first_row(const struct frame *frame, enum activity first,
					  enum activity last)
{
	struct filter filter = { 0 };

	filter_add(&filter, frame->file);
	filter_add(&filter, frame->module);
	for (const struct known_code *row = start_of(first);
	     row < table + G_N_ELEMENTS(table) && row->activity <= last; row++) {
		if (row->path && !filter_may_have(&filter, row->path))
			continue;
		if ((!row->name || has_name(frame->function, row->name)) &&
		    (!row->path || has_part(frame->file, row->path) ||
		     has_part(frame->module, row->path)))
			return row;
	}
	return NULL;
}

const struct known_code *known_frame(const struct frame *frame, enum activity activity)
{
	return first_row(frame, activity, activity);
}

const struct known_code *known_task(const struct stack *shared)
{
	struct stack *stack = (struct stack *)shared;

	if (!stack || stack->task_frames == stack->python_count + stack->native_count)
		return stack ? stack->task : NULL;
	stack->task_frames = stack->python_count + stack->native_count;
	stack->task = NULL;
	for (size_t i = stack->python_count; i-- && !stack->task;)
		stack->task = first_row(&stack->python[i], 0, ACTIVITY_SAVING);
	for (size_t i = stack->native_count; i-- && !stack->task;)
		if (!i || stack->native[i].module != stack->native[i - 1].module)
			stack->task = first_row(&stack->native[i], 0, ACTIVITY_PLANNING);
	return stack->task;
}

const struct known_code *known_stack(const struct stack *stack, enum activity activity)
{
	const struct known_code *row = NULL;

	for (size_t i = 0; stack && !row && i < stack->native_count; i++)
		if (!i || stack->native[i].module != stack->native[i - 1].module)
			row = known_frame(&stack->native[i], activity);
	for (size_t i = 0; stack && !row && i < stack->python_count; i++)
		row = known_frame(&stack->python[i], activity);
	return row;
}

bool awaits_next_item(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->native_count; i++)
		if ((!i || stack->native[i].module != stack->native[i - 1].module) &&
		    known_frame(&stack->native[i], ACTIVITY_AWAITING))
			return true;
	for (size_t i = 0; stack && i < stack->python_count; i++) {
		if (known_frame(&stack->python[i], ACTIVITY_AWAITING))
			return true;
		if (!known_frame(&stack->python[i], ACTIVITY_PRIMITIVE))
			break;
	}
	return false;
}

const char *known_advice(const struct known_code *code, const struct catalog *catalog)
{
	for (size_t i = 0; code->in_force && i < catalog->settings->len; i++)
		if (strstr(g_array_index(catalog->settings, struct setting, i).value,
			   code->in_force))
			return code->further_advice;
	return code->advice;
}

const char *framework_advice(const struct stack *stack, enum activity activity)
{
	const struct known_code *row = known_stack(stack, activity);

	return row ? row->advice : NULL;
}
