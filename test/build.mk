# Each test/unit/test_*.c is a cmocka program; the other files there are helpers that they share.
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/test_*.c))
UNIT_HELPERS := $(BUILD)/obj/test/unit.a

$(call under,test/unit): OWN_CFLAGS = $(TOOL_CFLAGS) -Ilibcudalat

$(UNIT_HELPERS): $(call objects,$(filter-out test/unit/test_%,$(wildcard test/unit/*.c)))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/test/unit/test_drain: $(TRANSLATOR_OBJECTS)
$(BUILD)/test/unit/test_cupti_buffers: $(call objects,libcudalat/device/cupti/buffers.c)
$(BUILD)/test/unit/test_stop: $(call objects,libcudalat/sample/stop.c)
$(BUILD)/test/unit/test_estimate: $(call objects,libcudalat/device/events/estimate.c \
	libcudalat/device/events/graph_starts.c libcudalat/device/events/kernels.c)

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(UNIT_HELPERS) $(TOOL_ARCHIVE) | setup-dev
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(TOOL_LIBS) -lcmocka -o $@

# Other folders add what their tests run to test-programs, which is built plain and sanitized.
.PHONY: test test-programs
test-programs: all $(UNIT_PROGRAMS)

PYTEST = CUDALAT_BUILD=$(BUILD) $(VENV)/bin/pytest test/unit test/e2e
# Many tests mostly wait. Those of one file share fixtures, and so stay on one worker.
SIDE_BY_SIDE := --numprocesses 4 --dist loadfile --no-loadscope-reorder

test: setup-dev
	$(MAKE) test-programs
	$(MAKE) test-programs BUILD=$(BUILD)/asan SANITIZE=address,undefined
	$(MAKE) race-programs BUILD=$(BUILD)/tsan SANITIZE=thread
ifdef PYTEST_FLAGS
	$(PYTEST) $(PYTEST_FLAGS)
else
	rm -f $(BUILD)/test/count
	$(PYTEST) -m 'not alone' $(SIDE_BY_SIDE) --count-to=$(BUILD)/test/count; first=$$?; \
		$(PYTEST) -m alone --count-from=$(BUILD)/test/count && exit $$first
endif
