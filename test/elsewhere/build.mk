# For the tests on other systems: the tarball, and builds for an old glibc and for aarch64.
OLD_GLIBC := .deps/glibc-2.28
OLD_SYSROOT := $(abspath $(OLD_GLIBC))/x86_64-conda-linux-gnu/sysroot

$(OLD_SYSROOT):
	micromamba create -q -y -p '$(abspath $(OLD_GLIBC))' -c conda-forge --no-deps \
		sysroot_linux-64=2.28 kernel-headers_linux-64=4.18

# Not the library: the one that is tested there is the ordinary build's.
.PHONY: for-old-glibc for-aarch64
for-old-glibc: | $(OLD_SYSROOT) setup-dev
	$(MAKE) BUILD=$(BUILD)/glibc-2.28 CFLAGS='-g --sysroot=$(OLD_SYSROOT) -B$(OLD_SYSROOT)/usr/lib64' \
		STANDIN_JOB_SOURCES='$(addprefix test/standin/jobs/,attach.c job.c main.c)' \
		$(addprefix $(BUILD)/glibc-2.28/test/standin/,job cupti/libcupti.so.13)

for-aarch64: | setup-dev
	$(MAKE) BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc $(BUILD)/aarch64/lib/libcudalat.so standins

ifeq ($(SANITIZE),)
test-programs: dist
ifeq ($(shell uname -m),x86_64)
test-programs: for-aarch64 $(if $(shell command -v micromamba),for-old-glibc)
endif
endif
