# The Python that has PyTorch, Triton, JAX and CuPy; tests of those that it lacks are skipped.
GPU_PYTHON ?= python3
GPU_BUILD := $(BUILD)/test/gpu
BARE_CUPTI := $(GPU_BUILD)/libbare_cupti.so
# These are also built with nvcc's default, the static runtime.
GPU_STATIC := $(GPU_BUILD)/programs/counts-static $(GPU_BUILD)/bench/worker-static
GPU_PER_THREAD := $(GPU_BUILD)/programs/counts-per-thread
GPU_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard test/gpu/*/*.cu)) $(GPU_STATIC) \
	$(GPU_PER_THREAD) $(BARE_CUPTI)

$(GPU_STATIC) $(GPU_PER_THREAD): CUDA_RUNTIME =

$(GPU_STATIC): $(BUILD)/%-static: %.cu $(EXAMPLE_HEADERS)
	@mkdir -p $(@D)
	$(NVCC_COMPILE) $< -o $@

$(GPU_PER_THREAD): $(BUILD)/%-per-thread: %.cu $(EXAMPLE_HEADERS)
	@mkdir -p $(@D)
	$(NVCC_COMPILE) --default-stream per-thread $< -o $@

$(filter $(GPU_BUILD)/programs/%,$(GPU_PROGRAMS)): $(wildcard test/gpu/programs/*.h)
$(filter $(GPU_BUILD)/bench/%,$(GPU_PROGRAMS)): $(wildcard test/gpu/bench/*.h)
$(GPU_BUILD)/bench/%: NVCC_COMPILE += -O2
$(call under,test/gpu): OWN_CFLAGS = -fPIC

$(BARE_CUPTI): $(call objects,test/gpu/bare_cupti.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/extras/CUPTI/lib64 -lcupti -o $@

.PHONY: gpu-programs test-gpu bench-gpu bench-light
gpu-programs: all $(if $(NVCC),$(EXAMPLES) $(GPU_PROGRAMS))

GPU_ENVIRONMENT = CUDALAT_BUILD=$(BUILD) CUDA_HOME=$(CUDA_HOME) GPU_PYTHON=$(GPU_PYTHON)

test-gpu: gpu-programs setup-dev
	$(GPU_ENVIRONMENT) $(VENV)/bin/pytest test/gpu $(PYTEST_FLAGS)

bench-gpu: gpu-programs
	$(GPU_ENVIRONMENT) PYTHONPATH=test python3 -m gpu.bench $(BENCH_FLAGS)

bench-light: gpu-programs
	$(GPU_ENVIRONMENT) PYTHONPATH=test python3 -m gpu.bench.agreement $(BENCH_FLAGS)
