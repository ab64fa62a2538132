SCRUB := $(BUILD)/test/recorded/scrub

$(SCRUB): $(call objects,test/recorded/scrub.c)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

# KEPT names folders that `CUDALAT_TEST_KEEP=FOLDER make test-gpu` left.
.PHONY: recordings
recordings: $(SCRUB)
	test/recorded/add.sh $(SCRUB) $(KEPT)
