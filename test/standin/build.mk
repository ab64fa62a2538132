# Stand-ins for the driver, the runtime and CUPTI, and the jobs that run on them.
STANDIN := $(BUILD)/test/standin
STANDIN_DRIVER := $(STANDIN)/libcuda.so.1
STANDIN_RUNTIMES := $(STANDIN)/libcudart.so.12 $(STANDIN)/libcudart.so.13
# In a folder of their own, so that a test decides whether they can be found.
STANDIN_CUPTIS := $(STANDIN)/cupti/libcupti.so.12 $(STANDIN)/cupti/libcupti.so.13
STANDIN_HEADERS := $(wildcard test/standin/*.h test/standin/*/*.h)
STANDIN_SHARED = -shared -Wl,-Bsymbolic,-z,nodelete,-soname,$(@F) -pthread -ldl
STANDIN_RPATH := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

$(call under,test/standin) $(STANDIN)/%: CUDA_INCLUDE = .deps/newest/nvidia/cu13/include
$(call objects,$(wildcard test/standin/*/*.c)): | setup-dev
$(call under,test/standin): OWN_CFLAGS = -fPIC -DSTANDIN_CUDA=13
$(call under,test/standin/driver): OWN_CFLAGS = -fPIC -fvisibility=hidden

$(STANDIN_DRIVER): $(call objects,$(wildcard test/standin/driver/*.c))
	@mkdir -p $(@D)
	$(LINK) $^ $(STANDIN_SHARED) -o $@

# Any thread may free an ended thread's dynamic TLS, under a lock that ThreadSanitizer cannot see.
# Other builds keep it, as a library that is loaded with dlopen usually does.
STANDIN_TLS := $(if $(filter thread,$(SANITIZE)),-ftls-model=initial-exec)

# A library whose symbols that match $(2) have the version $(1).so.MAJOR, as NVIDIA's do.
define standin_versioned
	@mkdir -p $(@D)
	echo '$(1).so.$* { global: $(2); local: *; };' >$@.map
	$(COMPILE) $(LDFLAGS) -fPIC $(STANDIN_TLS) -DSTANDIN_CUDA=$* $(filter %.c,$^) \
		$(STANDIN_SHARED) -Wl,--version-script,$@.map -o $@
endef

$(STANDIN)/cupti/libcupti.so.%: $(wildcard test/standin/cupti/*.c) $(STANDIN_HEADERS) \
	test/standin/build.mk | setup-dev
	$(call standin_versioned,libcupti,cupti*)

$(STANDIN)/libcudart.so.%: test/standin/runtime/runtime.c $(STANDIN_HEADERS) | setup-dev
	$(call standin_versioned,libcudart,cuda*; __cuda*; standin_*)

STANDIN_JOB_SOURCES := $(wildcard test/standin/jobs/*.c)
$(STANDIN)/job: $(call objects,$(STANDIN_JOB_SOURCES)) $(STANDIN_DRIVER)
	$(LINK) $^ $(STANDIN_RPATH) -pthread -ldl -o $@

# The clients reach CUDA in other ways than `job`. Some sources are built several times.
STANDIN_MAIN := $(call objects,test/standin/jobs/main.c)
STANDIN_PROGRAMS := $(addprefix $(STANDIN)/,host every_call every_call_per_thread runtime12 \
	runtime13 runtime13_per_thread runtime_static)
STANDIN_PLUGINS := $(addprefix $(STANDIN)/,plugin12.so plugin13.so plugin13_copy.so \
	profiler_linked.so profiler_dlopen.so second_preload.so clock_step.so constructor.so)
STANDIN_CLIENTS := $(STANDIN_PROGRAMS) $(STANDIN_PLUGINS)

# As a wheel renames the runtime that it bundles.
$(STANDIN)/libcudart-copy.so.%: test/standin/runtime/runtime.c $(STANDIN_HEADERS) | setup-dev
	$(call standin_versioned,libcudart,cuda*; __cuda*; standin_*)

$(STANDIN)/host: test/standin/clients/host.c $(STANDIN_MAIN)
$(STANDIN)/every_call $(STANDIN)/every_call_per_thread: test/standin/clients/every_call.c \
	$(STANDIN_MAIN) $(STANDIN_DRIVER)
$(filter $(STANDIN)/runtime% $(STANDIN)/plugin%,$(STANDIN_CLIENTS)): test/standin/clients/runtime.c
$(STANDIN)/runtime12 $(STANDIN)/plugin12.so: $(STANDIN)/libcudart.so.12
$(STANDIN)/runtime13 $(STANDIN)/runtime13_per_thread $(STANDIN)/plugin13.so: \
	$(STANDIN)/libcudart.so.13
$(STANDIN)/plugin13_copy.so: $(STANDIN)/libcudart-copy.so.13
$(STANDIN)/runtime_static: test/standin/runtime/runtime.c
$(STANDIN)/profiler_linked.so $(STANDIN)/profiler_dlopen.so: test/standin/clients/profiler.c
$(STANDIN)/profiler_linked.so: $(STANDIN)/cupti/libcupti.so.13
$(STANDIN)/second_preload.so: test/standin/clients/second_preload.c
$(STANDIN)/clock_step.so: test/standin/clients/clock_step.c
$(STANDIN)/constructor.so: test/standin/clients/constructor.c

$(STANDIN_CLIENTS): $(STANDIN_HEADERS) | setup-dev
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -fPIC -DSTANDIN_CUDA=$(if $(findstring 12,$(@F)),12,13) \
		$(if $(findstring per_thread,$(@F)),-DCUDA_API_PER_THREAD_DEFAULT_STREAM) \
		$(if $(findstring linked,$(@F)),-DLINKED) $(if $(filter %.so,$@),-shared) \
		$(filter %.c,$^) $(filter-out %.c %.h,$^) $(STANDIN_RPATH) -pthread -ldl -o $@

$(STANDIN)/libunwind.so.8: $(call objects,test/standin/clients/unwinder.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

.PHONY: standins race-programs
standins: $(STANDIN_DRIVER) $(STANDIN_RUNTIMES) $(STANDIN_CUPTIS) $(STANDIN)/job $(STANDIN_CLIENTS)
test-programs: standins
# What runs under ThreadSanitizer.
race-programs: $(LIBRARY) $(STANDIN)/job $(STANDIN)/cupti/libcupti.so.13 \
	$(STANDIN)/profiler_dlopen.so $(STANDIN)/libunwind.so.8
