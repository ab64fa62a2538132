REPORT_LOAD := $(BUILD)/test/report/make_trace

$(call under,test/report): OWN_CFLAGS = $(TOOL_CFLAGS) -I.

$(REPORT_LOAD): $(call objects,test/report/make_trace.c test/unit/trace_writer.c)
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@

test-programs: $(REPORT_LOAD)

# See bench.py, which also reads REPORT_RUNS. The largest of its own jobs takes 5 GB under TMPDIR.
REPORT_JOBS ?=

.PHONY: bench bench-report
bench: bench-report
bench-report: $(TOOL) $(REPORT_LOAD) | setup-dev
	$(VENV)/bin/python test/report/bench.py $(TOOL) $(REPORT_LOAD) $(REPORT_JOBS)
