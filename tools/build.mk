TOOL := $(BUILD)/bin/cudalat
TOOL_PACKAGES := glib-2.0 babeltrace2 libdw yajl zlib sqlite3 libmicrohttpd ncursesw
TOOL_CFLAGS = -Itools -I. $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I \
	$(TOOL_PACKAGES)))
TOOL_LIBS = $(shell pkg-config --libs $(TOOL_PACKAGES)) -liberty -lm -pthread
# All but main(), so that tests and benchmarks can link it.
TOOL_ARCHIVE := $(BUILD)/obj/tools.a

$(call under,tools): OWN_CFLAGS = $(TOOL_CFLAGS) -include libcudalat/common/old_strtol.h

$(TOOL_ARCHIVE): $(call objects,$(filter-out tools/doctor/probe/%, \
		$(wildcard tools/*/*.[cS] tools/*/*/*.c libcudalat/common/retention/*.c)))
	rm -f $@ && $(AR) rcs $@ $^

$(TOOL): $(call objects,tools/main.c) $(TOOL_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@

all: $(TOOL)

# The page's style sheet is assembled into it.
$(call objects,tools/render/html.c): tools/render/page.css

include tools/doctor/build.mk
