PRINT_EVENTS := $(BUILD)/test/read/events

$(call under,test/read): OWN_CFLAGS = $(TOOL_CFLAGS) -I.

$(PRINT_EVENTS): $(BUILD)/%: $(BUILD)/obj/%.o $(TOOL_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@

test-programs: $(PRINT_EVENTS)
