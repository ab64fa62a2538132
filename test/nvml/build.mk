# In a folder of its own, so that a test decides whether it can be found.
STANDIN_NVML := $(BUILD)/test/standin/nvml/libnvidia-ml.so.1

$(call under,test/nvml): OWN_CFLAGS = -fPIC

$(STANDIN_NVML): $(call objects,test/nvml/nvml.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

test-programs: $(STANDIN_NVML)
