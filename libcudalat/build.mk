LIBRARY := $(BUILD)/lib/libcudalat.so
# Linked to LTTng-UST, and loaded only when a session daemon is there.
PROVIDER := $(BUILD)/lib/cudalat/libcudalat-lttng.so
LIBRARY_SOURCES := $(filter-out libcudalat/provider/%, \
	$(wildcard libcudalat/*/*.[cS] libcudalat/*/*/*.c))

$(call under,libcudalat): OWN_CFLAGS = -fPIC -fvisibility=hidden -Ilibcudalat -include common/glibc.h

# An ordinary call's path crosses these files, and is inlined into one piece when they are linked.
$(call objects,$(wildcard $(addprefix libcudalat/,entry/*.c hook/*.c device/*/*.c)) \
		libcudalat/base/state.c libcudalat/record/api.c libcudalat/record/record.c): \
	OWN_CFLAGS += -flto

# ThreadSanitizer cannot see the sampler's signal, whose handler must so keep out of its runtime.
$(call objects,$(addprefix libcudalat/sample/,borrowed_signal.c capture.c)): \
	SANITIZE_FLAGS := $(filter-out %=thread,$(SANITIZE_FLAGS))

# Before glibc 2.34 the last two hold functions that we use; since then they are empty.
define link_library
	@mkdir -p $(@D)
	$(LINK) -flto -flto-partition=one -shared -Wl,-z,defs,-z,now,-z,nodelete,-z,noexecstack,-soname,$(@F) \
		-Wl,--version-script=libcudalat/exports.map $(filter %.o,$^) -o $@ \
		-Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0
endef

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES)) libcudalat/exports.map
	$(link_library)

$(PROVIDER): $(call objects,$(wildcard libcudalat/provider/*.c) libcudalat/base/rebind.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs,-z,nodelete $^ -llttng-ust -o $@

$(call objects,$(wildcard libcudalat/provider/*.c)): | setup

.PHONY: library
library: $(LIBRARY)
all: $(LIBRARY) $(PROVIDER)
