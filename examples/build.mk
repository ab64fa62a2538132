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
