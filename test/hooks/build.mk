HOOKS_WORKER := $(BUILD)/test/hooks/worker

$(HOOKS_WORKER): $(call objects,test/hooks/worker.c) $(BUILD)/test/standin/libcuda.so.1
	@mkdir -p $(@D)
	$(LINK) $^ -pthread -o $@

HOOKS_ROUNDS ?= 40

.PHONY: bench bench-hooks
bench: bench-hooks
bench-hooks: all $(HOOKS_WORKER) $(BUILD)/test/standin/cupti/libcupti.so.13 | setup-dev
	CUDALAT_BUILD=$(BUILD) PYTHONPATH=test $(VENV)/bin/python -m hooks.bench $(HOOKS_ROUNDS)
