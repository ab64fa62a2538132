# For the tests on other systems: the tarball, the wheel, and builds for an old glibc and for aarch64.

# Not the library: the one that is tested there is the ordinary build's.
.PHONY: for-old-glibc for-aarch64
for-old-glibc: | $(OLD_SYSROOT) setup-dev
	$(MAKE) BUILD=$(BUILD)/glibc-2.28 CFLAGS='-g $(FOR_OLD_GLIBC)' \
		STANDIN_JOB_SOURCES='$(addprefix test/standin/jobs/,attach.c job.c main.c)' \
		$(addprefix $(BUILD)/glibc-2.28/test/standin/,job cupti/libcupti.so.13)

for-aarch64: | setup-dev
	$(MAKE) BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc $(BUILD)/aarch64/lib/libcudalat.so standins

ifeq ($(SANITIZE),)
test-programs: dist
ifeq ($(shell uname -m),x86_64)
test-programs: for-aarch64 $(if $(shell command -v micromamba),for-old-glibc wheel)
endif
endif

BENCH_MARKS = env PYTHONPATH=tools/python LD_LIBRARY_PATH=$(BUILD)/test/standin \
	python3 test/elsewhere/bench_marks.py

.PHONY: bench bench-marks
bench: bench-marks
bench-marks: all $(BUILD)/test/standin/libcuda.so.1
	$(BENCH_MARKS)
	$(TOOL) run --no-report --mode calls -o $(BUILD)/marks -- $(BENCH_MARKS)
	rm -r $(BUILD)/marks
