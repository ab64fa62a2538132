SOURCE_FOLDERS := include libcudalat tools examples test
find_sources = $(shell find $(SOURCE_FOLDERS) -name '$(1)')
TYPED_PYTHON = $(filter-out test/%,$(call find_sources,*.py))

# One stamp for each C file, so that only what changed is checked again.
$(BUILD)/lint/%.ok: %.c .clang-tidy | setup-dev
	@mkdir -p $(@D)
	$(call progress,Checking $<)
	@$(COMPILE) -Werror -MMD -MP -MT $@ -MF $(@:.ok=.d) -c $< -o /dev/null
	@clang-tidy --quiet $< -- $(BASE_CFLAGS) $(OWN_CFLAGS) -Wno-unknown-warning-option \
		>$@.log 2>&1 || { cat $@.log; false; }
	@mv $@.log $@
	$(call progress,)

.PHONY: lint format
lint: $(patsubst %.c,$(BUILD)/lint/%.ok,$(call find_sources,*.c)) | setup-dev
	@clang-format --dry-run --Werror $(call find_sources,*.[ch]) $(call find_sources,*.cu)
	$(VENV)/bin/python test/layers.py
	$(VENV)/bin/ruff check $(SOURCE_FOLDERS)
	$(VENV)/bin/ruff format --check $(SOURCE_FOLDERS)
	$(if $(TYPED_PYTHON),$(VENV)/bin/mypy --cache-dir $(BUILD)/mypy --disallow-untyped-defs \
		--ignore-missing-imports $(TYPED_PYTHON))

format: | setup-dev
	clang-format -i $(call find_sources,*.[ch]) $(call find_sources,*.cu)
	$(VENV)/bin/ruff format $(SOURCE_FOLDERS)
