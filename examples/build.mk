NVCC ?= $(firstword $(wildcard $(CUDA_HOME)/bin/nvcc) $(shell command -v nvcc))
# Machine code for Hopper, and PTX that the driver compiles for any other GPU since Turing.
CUDA_ARCH ?= -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75
CUDA_RUNTIME = -cudart shared -Xlinker -rpath=$(dir $(NVCC))../lib64
# Host code is left unoptimised, so that stacks name the lines that one expects.
NVCC_COMPILE = $(NVCC) $(CUDA_ARCH) $(CUDA_RUNTIME) -g -Iexamples -Iinclude \
	-Xcompiler -Wall,-fdebug-prefix-map=$(CURDIR)=.
EXAMPLE_HEADERS := $(wildcard examples/*.h)
EXAMPLES := $(patsubst %.cu,$(BUILD)/%,$(wildcard examples/*.cu examples/*/*.cu))

$(BUILD)/%: %.cu $(EXAMPLE_HEADERS)
	$(if $(NVCC),,$(error $@ needs nvcc: put it on the PATH, or set CUDA_HOME))
	@mkdir -p $(@D)
	$(NVCC_COMPILE) $< -o $@

.PHONY: examples
examples: $(EXAMPLES)

# Its getrusage() must be visible to the preloaded library.
$(BUILD)/examples/causes/tracer: NVCC_COMPILE += -Xlinker --export-dynamic-symbol=getrusage

# Without a GPU, or a compiler for it, the report is of the same program's recorded trace.
DEMO_OBSTACLE := $(if $(wildcard /dev/nvidiactl /dev/dxg),$(if $(NVCC),,nvcc),GPU)

.PHONY: demo
demo: all $(if $(DEMO_OBSTACLE),,$(BUILD)/examples/demo)
	@rm -rf $(BUILD)/demo && mkdir -p $(BUILD)/demo
ifeq ($(DEMO_OBSTACLE),)
	$(BUILD)/bin/cudalat run -o $(BUILD)/demo/trace -- $(BUILD)/examples/demo
else
	@echo 'This machine has no $(DEMO_OBSTACLE), so this is examples/demo.cu as recorded on an H100.'
	@tar -C $(BUILD)/demo -xf test/recorded/demo.tar.xz
	$(BUILD)/bin/cudalat report $(BUILD)/demo/trace
endif
