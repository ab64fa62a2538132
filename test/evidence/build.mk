# The units of libcudalat/evidence are linked with fakes in place of the rest of the library.
EVIDENCE_ARCHIVE := $(BUILD)/obj/test/evidence.a

$(call under,test/evidence): OWN_CFLAGS = $(TOOL_CFLAGS) -I. -fPIC

$(EVIDENCE_ARCHIVE): $(call objects,$(wildcard libcudalat/evidence/*.c))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/test_evidence_*.c)): \
	$(call objects,test/evidence/fakes.c) $(EVIDENCE_ARCHIVE)
