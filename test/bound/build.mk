GENERATED_JOB := $(BUILD)/test/bound/job

# The library's way from raw records to events, without its threads and sinks.
TRANSLATOR_OBJECTS := $(call objects,test/bound/stubs.c libcudalat/base/clock.c \
	libcudalat/record/api.c libcudalat/evidence/text.c libcudalat/evidence/intern.c \
	$(filter-out %/drain.c,$(wildcard libcudalat/drain/*.c)))

$(call under,test/bound): OWN_CFLAGS = $(TOOL_CFLAGS) -I. -Ilibcudalat

$(GENERATED_JOB): $(call objects,test/bound/job.c test/bound/recorder.c test/unit/trace_writer.c) \
		$(TRANSLATOR_OBJECTS) $(TOOL_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@

test-programs: $(GENERATED_JOB)

BOUND_RUNS ?= 10

.PHONY: bench bench-bound
bench: bench-bound
bench-bound: $(TOOL) $(LIBRARY) $(GENERATED_JOB) $(BUILD)/test/standin/job \
		$(BUILD)/test/standin/cupti/libcupti.so.13 | setup-dev
	CUDALAT_BUILD=$(BUILD) PYTHONPATH=test:test/e2e $(VENV)/bin/python test/bound/bench.py \
		$(BOUND_RUNS)
