# The stand-in job with scenarios for the sampler, without frame pointers and with them.
SAMPLE_JOBS := $(BUILD)/test/standin/sample-job $(BUILD)/test/standin/sample-job-fp
SAMPLE_SOURCES := $(addprefix test/sample/,stalls.c manners.c stress.c)

$(call under,test/sample): OWN_CFLAGS = -I. -fPIC

$(BUILD)/obj/test/sample/stalls-fp.o: test/sample/stalls.c | setup
	@mkdir -p $(@D)
	$(COMPILE) -fno-omit-frame-pointer -MMD -MP -c $< -o $@

$(BUILD)/test/standin/sample-job: $(call objects,$(SAMPLE_SOURCES))
$(BUILD)/test/standin/sample-job-fp: $(BUILD)/obj/test/sample/stalls-fp.o
$(SAMPLE_JOBS): $(call objects,test/standin/jobs/job.c test/standin/jobs/main.c) \
		$(BUILD)/test/standin/libcuda.so.1
	$(LINK) $^ -pthread -ldl -lutil -o $@

SAMPLE_WORKER := $(BUILD)/test/standin/sample-worker.so

$(SAMPLE_WORKER): $(call objects,test/sample/worker.c test/standin/jobs/job.c) \
		$(BUILD)/test/standin/libcuda.so.1
	$(LINK) -shared $^ -pthread -o $@

# The library with a sampler that hardly pauses, for the stress test.
HASTY_LIBRARY := $(BUILD)/test/hasty/libcudalat.so

$(BUILD)/obj/libcudalat/sample/sampler-hasty.o: libcudalat/sample/sampler.c | setup
	@mkdir -p $(@D)
	$(COMPILE) -DSAMPLER_HASTE=20 -MMD -MP -c $< -o $@

$(HASTY_LIBRARY): $(call objects,$(LIBRARY_SOURCES:%/sampler.c=%/sampler-hasty.c)) \
		libcudalat/exports.map
	$(link_library)

SAMPLE_PRELOADS := $(addprefix $(BUILD)/test/standin/,eager-timers.so slow-loader.so)

$(BUILD)/test/standin/eager-timers.so: $(call objects,test/sample/eager_timers.c)
$(BUILD)/test/standin/slow-loader.so: $(call objects,test/sample/slow_loader.c)
$(SAMPLE_PRELOADS):
	$(LINK) -shared $^ -ldl -o $@

# These two are only built plain.
STRESS_GO := $(BUILD)/test/standin/stress-go
STRESS_JAVA := $(BUILD)/test/standin/Stress.class

$(STRESS_GO): test/sample/stress.go $(SAMPLE_WORKER) | setup-dev
	GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=1 \
		CGO_LDFLAGS='-L$(abspath $(@D)) -l:sample-worker.so -l:libcuda.so.1' go build -o $@ $<

$(STRESS_JAVA): test/sample/Stress.java | setup-dev
	@mkdir -p $(@D)
	javac -d $(@D) $<

$(BUILD)/test/unit/test_sample_cfi: $(call objects,libcudalat/sample/cfi.c)

.PHONY: sample-programs bench-sampling
sample-programs: $(SAMPLE_JOBS) $(SAMPLE_WORKER) $(HASTY_LIBRARY) $(EVIDENCE_PLUGINS)
test-programs race-programs: sample-programs
test-programs: $(if $(SANITIZE),,$(SAMPLE_PRELOADS) $(STRESS_GO) $(STRESS_JAVA))

SAMPLING_ROUNDS ?= 60

bench: bench-sampling
bench-sampling: all $(SAMPLE_JOBS) | setup-dev
	CUDALAT_BUILD=$(BUILD) PYTHONPATH=test $(VENV)/bin/python -m sample.bench $(SAMPLING_ROUNDS)
