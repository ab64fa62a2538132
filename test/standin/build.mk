# Stand-ins for the driver, the runtime and CUPTI, and the jobs that run on them.
STANDIN := $(BUILD)/test/standin
STANDIN_DRIVER := $(STANDIN)/libcuda.so.1
STANDIN_RUNTIMES := $(STANDIN)/libcudart.so.12 $(STANDIN)/libcudart.so.13
# In a folder of their own, so that a test decides whether they can be found.
STANDIN_CUPTIS := $(STANDIN)/cupti/libcupti.so.12 $(STANDIN)/cupti/libcupti.so.13
STANDIN_HEADERS := $(wildcard test/standin/*.h test/standin/*/*.h)
STANDIN_SHARED = -shared -Wl,-Bsymbolic,-z,nodelete,-soname,$(@F) -pthread -ldl
STANDIN_RPATH := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

$(call under,test/standin): OWN_CFLAGS = -fPIC -DSTANDIN_CUDA=13
$(call under,test/standin/driver): OWN_CFLAGS = -fPIC -fvisibility=hidden

$(STANDIN_DRIVER): $(call objects,$(wildcard test/standin/driver/*.c))
	@mkdir -p $(@D)
	$(LINK) $^ $(STANDIN_SHARED) -o $@

# A library whose symbols that match $(2) have the version $(1).so.MAJOR, as NVIDIA's do.
define standin_versioned
	@mkdir -p $(@D)
	echo '$(1).so.$* { global: $(2); local: *; };' >$@.map
	$(COMPILE) $(LDFLAGS) -fPIC -DSTANDIN_CUDA=$* $(filter %.c,$^) $(STANDIN_SHARED) \
		-Wl,--version-script,$@.map -o $@
endef

$(STANDIN)/cupti/libcupti.so.%: $(wildcard test/standin/cupti/*.c) $(STANDIN_HEADERS) | setup
	$(call standin_versioned,libcupti,cupti*)

$(STANDIN)/libcudart.so.%: test/standin/runtime/runtime.c $(STANDIN_HEADERS) | setup
	$(call standin_versioned,libcudart,cuda*; __cuda*; standin_*)

$(STANDIN)/job: $(call objects,$(wildcard test/standin/jobs/*.c)) $(STANDIN_DRIVER)
	$(LINK) $^ $(STANDIN_RPATH) -pthread -ldl -o $@

.PHONY: standins
standins: $(STANDIN_DRIVER) $(STANDIN_RUNTIMES) $(STANDIN_CUPTIS) $(STANDIN)/job
test-programs: standins
