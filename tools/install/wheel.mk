# The wheel has the ordinary build's objects. The tool is linked again, to glibc 2.28 and to the
# libraries that go with it, so that anything newer fails here and not on a user's machine.
MANYLINUX := .deps/manylinux
OLD_GLIBC := .deps/glibc-2.28
OLD_SYSROOT := $(abspath $(OLD_GLIBC))/x86_64-conda-linux-gnu/sysroot
FOR_OLD_GLIBC := --sysroot=$(OLD_SYSROOT) -B$(OLD_SYSROOT)/usr/lib64
WHEEL_TREE := $(BUILD)/wheel
WHEEL_LICENCES := $(WHEEL_TREE)/share/doc/cudalat/licences

.PHONY: wheel setup-wheel
setup-wheel: setup
	$(if $(filter x86_64,$(shell uname -m)),,$(error the wheel is for x86-64; here, use `pip install .`))
	.ci/setup wheel

$(OLD_SYSROOT): | setup-wheel
	micromamba create -q -y -p '$(abspath $(OLD_GLIBC))' -c conda-forge --no-deps \
		sysroot_linux-64=2.28 kernel-headers_linux-64=4.18

# It holds the script that filled the folder, whose date differs from one checkout to the next.
.PHONY: manylinux
manylinux: setup-wheel | $(OLD_SYSROOT)
	cmp -s tools/install/manylinux $(MANYLINUX)/script || \
		{ tools/install/manylinux $(MANYLINUX) && cp tools/install/manylinux $(MANYLINUX)/script; }

# The LTTng provider is left out: it links the machine's LTTng-UST, and the builder's glibc.
# RPATH, unlike RUNPATH, comes before a job's LD_LIBRARY_PATH.
wheel: all manylinux
	rm -rf $(WHEEL_TREE) $(BUILD)/cudalat-*.whl
	$(MAKE) install DESTDIR= PREFIX=$(WHEEL_TREE)
	rm $(WHEEL_TREE)/lib/cudalat/$(notdir $(PROVIDER))
	cp -R $(addprefix $(MANYLINUX)/,lib libexec share) $(WHEEL_TREE)
	$(LINK) $(FOR_OLD_GLIBC) -L$(OLD_SYSROOT)/lib64 -L$(OLD_SYSROOT)/usr/lib64 \
		$(call objects,tools/main.c) $(TOOL_ARCHIVE) -Wl,--as-needed $(WHEEL_TREE)/libexec/lib*.so* \
		$$($(CC) -print-file-name=libiberty.a) -lm -pthread -o $(WHEEL_TREE)/bin/cudalat \
		-Wl,-rpath-link,$(OLD_SYSROOT)/lib64,--disable-new-dtags,-rpath,'$$ORIGIN/../libexec'
	cp /usr/share/doc/libiberty-dev/copyright $(WHEEL_LICENCES)/libiberty-dev
	dpkg-query -W -f 'libiberty.a, in the tool: $${Package} $${Version}\n' libiberty-dev \
		>>$(WHEEL_LICENCES)/SOURCES
	strip --strip-debug $(addprefix $(WHEEL_TREE)/,bin/cudalat lib/libcudalat.so lib/cudalat/*)
	CUDALAT_MANYLINUX_TREE=$(abspath $(WHEEL_TREE)) $(VENV)/bin/hatchling build -t wheel -d $(BUILD)
