BROKEN_DRIVER := $(BUILD)/test/doctor/libcuda.so.1

$(call under,test/doctor): OWN_CFLAGS = -fPIC

$(BROKEN_DRIVER): $(call objects,test/doctor/broken_driver.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

$(BUILD)/test/unit/test_doctor: $(call objects,test/evidence/fakes.c)

test-programs: $(BROKEN_DRIVER)
