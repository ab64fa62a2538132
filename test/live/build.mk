LIVE_LOAD := $(BUILD)/test/live/load

$(call under,test/live): OWN_CFLAGS = $(TOOL_CFLAGS)

$(LIVE_LOAD): $(call objects,test/live/load.c test/unit/trace_writer.c)
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@

# Millions of operations in the long run.
LIVE_MILLIONS ?= 1000

.PHONY: bench bench-live
bench: bench-live
bench-live: $(TOOL) $(LIBRARY) $(LIVE_LOAD) $(BUILD)/test/read/events $(BUILD)/test/standin/job \
		$(BUILD)/test/standin/cupti/libcupti.so.13 | setup-dev
	CUDALAT_BUILD=$(BUILD) PYTHONPATH=test:test/e2e $(VENV)/bin/python test/live/bench.py \
		$(LIVE_MILLIONS)
