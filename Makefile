# Each folder's build.mk holds its own rules. CFLAGS and LDFLAGS are the user's to replace.
VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
# For example SANITIZE=address,undefined, with a BUILD of its own.
SANITIZE ?=

# V=1 shows the commands. Otherwise a terminal has one line, with the file that is being compiled.
ifneq ($(V),1)
.SILENT:
MAKEFLAGS += --no-print-directory
progress = $(if $(MAKE_TERMERR),printf '\033[K%s\r' '$(1)' >&2)
endif

VENV := .deps/venv
CUDA_HOME ?= /usr/local/cuda
# The first folder is there only if setup found no recent toolkit.
CUDA_INCLUDE = .deps/cuda/include $(CUDA_HOME)/include $(CUDA_HOME)/extras/CUPTI/include

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wno-format-truncation
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
BASE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DCUDALAT_VERSION='"$(VERSION)"' -Iinclude \
	$(addprefix -isystem ,$(CUDA_INCLUDE)) $(WARNINGS)
# OWN_CFLAGS is set for each folder, on its objects and its lint stamps alike.
COMPILE = $(CC) $(BASE_CFLAGS) $(OWN_CFLAGS) $(SANITIZE_FLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
# The objects and lint stamps of all sources under a folder, for setting OWN_CFLAGS.
under = $(BUILD)/obj/$(1)/%.o $(BUILD)/lint/$(1)/%.ok

.PHONY: all clean setup-library setup setup-dev
all: setup

include libcudalat/build.mk tools/build.mk tools/install/install.mk tools/install/wheel.mk \
	$(wildcard examples/build.mk test/*/build.mk) test/build.mk test/lint.mk

define compile
	@mkdir -p $(@D)
	$(call progress,Compiling $<)
	$(COMPILE) -MMD -MP -c $< -o $@
	$(call progress,)
endef

$(BUILD)/obj/%.o: %.c | setup
	$(compile)

# The library alone needs none of the tool's packages.
$(BUILD)/obj/libcudalat/%.o: libcudalat/%.c | setup-library
	$(compile)

$(BUILD)/obj/%.o: %.S | setup-library
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c $< -o $@

# These hold VERSION.
$(call objects,tools/main.c libcudalat/control/control.c libcudalat/session/session.c): Makefile

setup-library:
	@CUDA_HOME='$(CUDA_HOME)' .ci/setup library

setup: setup-library
	@CUDA_HOME='$(CUDA_HOME)' .ci/setup build

setup-dev: setup
	@.ci/setup dev

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/lint -name '*.d' 2>/dev/null)
