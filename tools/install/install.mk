# The tool finds the library at ../lib from itself, so the folders under PREFIX are fixed.
PREFIX ?= /usr/local
# Many shells leave the ~ in PREFIX=~/.local to us.
home_in = $(filter ~%,$(firstword $(subst /, /,$(1))))
expand_home = $(if $(home_in),$(patsubst $(home_in)%,$(or $(wildcard $(home_in)), \
	$(error there is no home folder $(home_in)))%,$(1)),$(1))
INSTALLED = $(call expand_home,$(DESTDIR))$(call expand_home,$(PREFIX))
DIST_NAME = cudalat-$(VERSION)-$(shell uname -m)
# The libunwind.so.8 for the tarball. The system's needs as new a glibc as the system has.
CONDA_LIBUNWIND := .deps/libunwind/lib/libunwind.so.8
DIST_LIBUNWIND ?= $(if $(shell command -v micromamba),$(CONDA_LIBUNWIND),$(shell \
	$(CC) -print-file-name=libunwind.so.8 2>/dev/null))

.PHONY: manual install dist
manual: $(TOOL)
	python3 tools/install/manual.py $(TOOL)

install: all
	install -D -m 755 -t '$(INSTALLED)/bin' $(TOOL)
	install -D -m 644 -t '$(INSTALLED)/lib' $(LIBRARY)
	install -D -m 644 -t '$(INSTALLED)/lib/cudalat' $(PROVIDER)
	install -D -m 755 -t '$(INSTALLED)/lib/cudalat' $(PROBE)
	install -D -m 644 -t '$(INSTALLED)/include/cudalat' include/cudalat/*.h
	install -D -m 644 -t '$(INSTALLED)/share/man/man1' docs/man/*.1
	install -D -m 644 -t '$(INSTALLED)/share/man/man7' docs/man/*.7
	install -D -m 644 -t '$(INSTALLED)/share/doc/cudalat' README.md
	install -D -m 644 -t '$(INSTALLED)/share/doc/cudalat/docs' docs/*.*
	install -D -m 644 -t '$(INSTALLED)/share/doc/cudalat/examples' examples/README.md
	install -D -m 644 -t '$(INSTALLED)/share/doc/cudalat/examples/monitoring' \
		examples/monitoring/*
	install -D -m 644 -t '$(INSTALLED)/share/doc/cudalat/examples/walks' examples/walks/*.py
	install -D -m 644 tools/install/completion.bash \
		'$(INSTALLED)/share/bash-completion/completions/cudalat'
	sed 's/@VERSION@/$(VERSION)/' tools/install/cudalat.pc.in | \
		install -D -m 644 /dev/stdin '$(INSTALLED)/lib/pkgconfig/cudalat.pc'

$(CONDA_LIBUNWIND):
	micromamba create -q -y -p '$(abspath $(@D)/..)' -c conda-forge --no-deps libunwind=1.8.3

dist: all $(DIST_LIBUNWIND)
	rm -rf $(BUILD)/dist $(BUILD)/cudalat-*.tar.gz
	$(MAKE) install DESTDIR= PREFIX=$(BUILD)/dist/$(DIST_NAME)
	tools/install/bundle $(BUILD)/dist/$(DIST_NAME) '$(DIST_LIBUNWIND)'
	tar -C $(BUILD)/dist --owner=0 --group=0 -czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)
	echo $(BUILD)/$(DIST_NAME).tar.gz
