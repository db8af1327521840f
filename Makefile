# Every target sets itself up under .dev/, from python3, git and a package index.

PYTHON ?= python3
TORCH_VERSION := 2.14.1
TORCHVISION_VERSION := 0.29.1
UV_VERSIONS := >=0.13,<0.15
DEMO ?= demo-lab
GPU_PYTHON ?= $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_python_version())")
GPU_MACHINE ?= x86_64

UV := .dev/uv/bin/uv
BIN := .dev/env/bin
TOOLS := .dev/env/.ready
PINNED_TORCH := .dev/torch-$(TORCH_VERSION)
NEWEST_TORCH := .dev/torch-newest
GPU_WHEELS := .dev/gpu-wheels
PYTEST := $(BIN)/pytest -n 2 --dist worksteal
# pytest itself on another Python, if `other-pythons` has found that.
pytest_on = test ! -x .dev/tool$(1)/bin/pytest || .dev/tool$(1)/bin/pytest -n 2 --dist worksteal
# The tests that depend on what uv does and says.
UV_TESTS := tests/environment tests/sources/test_releases.py tests/sources/test_index_logins.py \
	tests/workflows/test_targets.py tests/workflows/add/test_add_survey.py tests/workflows/export/test_export.py \
	tests/workflows/fix/older

# Those that depend on git's version.
GIT_TESTS := tests/sources/git tests/sources/overlay tests/engine/test_merging.py tests/engine/test_force.py \
	tests/engine/test_inferred_cures.py tests/workflows/test_adopt.py tests/workflows/test_editing.py \
	--ignore tests/sources/git/test_git_formats.py

.PHONY: test-oldest-git
.PHONY: demo test test-all test-uvs test-pythons test-gpu gpu-wheels verify-recipes lint format docs bench pins clean other-pythons other-gits slurm containers

demo: $(TOOLS)
	$(BIN)/vendorbox demo $(DEMO)

test: $(TOOLS) $(PINNED_TORCH)/.ready other-pythons other-gits
	VENDORBOX_TEST_TORCH=$(PINNED_TORCH) $(PYTEST) -m "not slow"
	$(call pytest_on,3.15) -m "not slow and not torch" tests/runtime/bridge

# The slow tests, and then the real-torch tests again on the release that a new user gets.
test-all: $(TOOLS) $(PINNED_TORCH)/.ready other-pythons other-gits slurm containers
	VENDORBOX_TEST_TORCH=$(PINNED_TORCH) VENDORBOX_TEST_REQUIRE="containers slurm $(VENDORBOX_TEST_REQUIRE)" $(PYTEST)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(NEWEST_TORCH)
	$(UV) pip install --upgrade --compile-bytecode --python $(NEWEST_TORCH) torch torchvision -r tests/beside-torch.txt
	VENDORBOX_TEST_TORCH=$(NEWEST_TORCH) $(PYTEST) -m torch
	$(MAKE) test-uvs test-pythons test-oldest-git

test-oldest-git: $(TOOLS) other-gits
	VENDORBOX_TEST_OLDEST_GIT=1 $(PYTEST) -m "not torch and not index" $(GIT_TESTS)

# The tests again, with the tool itself on the newest Pythons. Of those with real torch, the runtime's run.
test-pythons: $(TOOLS) other-pythons other-gits
	$(call pytest_on,3.14) -m "not slow and not torch"
	$(call pytest_on,3.15) -m "not slow and not torch"
	$(UV) venv --quiet --allow-existing --python .dev/tool3.15/bin/python .dev/torch-on-3.15
	$(UV) pip install --upgrade --compile-bytecode --python .dev/torch-on-3.15 torch torchvision \
		$$(grep "^[a-z]" tests/beside-torch.txt | grep -v h5py)  # h5py has no wheel for it
	VENDORBOX_TEST_TORCH=.dev/torch-on-3.15 .dev/tool3.15/bin/pytest -n 2 -m "torch and not slow" tests/runtime

# Those tests on the oldest and on the newest uv that vendorbox admits.
test-uvs: $(TOOLS) other-pythons
	$(UV) venv --quiet --clear --python $(BIN)/python .dev/other-uv
	$(UV) pip install --quiet --compile-bytecode --python .dev/other-uv --require-hashes -r requirements-dev.txt
	$(UV) pip install --quiet --python .dev/other-uv --no-deps --editable .
	set -e; for end in lowest-direct highest; do \
		$(UV) pip install --python .dev/other-uv --reinstall --upgrade --resolution $$end "uv$(UV_VERSIONS)"; \
		VENDORBOX_TEST_UV=$$end .dev/other-uv/bin/pytest -n 2 --dist worksteal -m "not torch and not index" $(UV_TESTS); \
	done

# Needs no index. PYTHON has torch; docs/maintainers/gpu-tests.md says where the rest comes from.
test-gpu:
	@$(PYTHON) -m tests.gpu $(GPU_OPTIONS)

# What `test-gpu` needs beside torch, to take along to a machine that has no index.
gpu-wheels: $(UV)
	rm -rf $(GPU_WHEELS) && mkdir $(GPU_WHEELS)
	printf 'pytest\npip\n' | $(UV) pip compile --quiet --generate-hashes pyproject.toml - -c requirements-dev.txt \
		--python-version $(GPU_PYTHON) --python-platform $(GPU_MACHINE)-manylinux_2_28 -o $(GPU_WHEELS)/requirements.txt
	.dev/uv/bin/python -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
		--python-version $(GPU_PYTHON) $(foreach glibc,_2_28 _2_17 2014,--platform manylinux$(glibc)_$(GPU_MACHINE)) \
		-r $(GPU_WHEELS)/requirements.txt --dest $(GPU_WHEELS)

# Needs the real sources. RECIPES chooses among them, and takes options such as --gpu.
verify-recipes: $(TOOLS)
	$(BIN)/vendorbox recipes verify $(RECIPES)

lint: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(TOOLS)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The pages that are written from the code.
docs: $(TOOLS)
	$(BIN)/python -m tests.docs.write_commands
	$(BIN)/python -m tests.runtime.cures.write_reference

bench: $(TOOLS) $(PINNED_TORCH)/.ready
	VENDORBOX_TEST_TORCH=$(PINNED_TORCH) $(BIN)/python -m tests.benchmarks

pins: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version 3.11 --generate-hashes --no-header \
		--no-annotate --group dev pyproject.toml -o requirements-dev.txt

clean:
	rm -rf .dev

other-pythons: $(TOOLS)
	$(BIN)/python -m tests.helpers.prepare_pythons

other-gits: $(TOOLS)
	$(BIN)/python -m tests.helpers.other_gits

# The tests start a cluster of their own from these programs.
slurm:
	test -x /usr/sbin/slurmd || $$(test $$(id -u) = 0 || echo sudo) sh -c \
		'apt-get update && apt-get install --yes --no-install-recommends slurmctld slurmd slurm-client'

# The tests build images on a base of their own. Apptainer and actionlint come from conda-forge, through micromamba.
containers: $(TOOLS)
	test -x /usr/bin/buildah -a -x /usr/sbin/debootstrap || $$(test $$(id -u) = 0 || echo sudo) sh -c \
		'apt-get update && apt-get install --yes --no-install-recommends buildah debootstrap uidmap'
	$(BIN)/python -m tests.helpers.containers

$(UV):
	$(PYTHON) -m venv .dev/uv
	.dev/uv/bin/python -m pip install --quiet --disable-pip-version-check "uv$(UV_VERSIONS)"

$(TOOLS): pyproject.toml requirements-dev.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python ">=3.11" .dev/env
	$(UV) pip install --quiet --compile-bytecode --python .dev/env --require-hashes -r requirements-dev.txt
	$(UV) pip install --quiet --python .dev/env --no-deps --editable .
	touch $@

$(PINNED_TORCH)/.ready: tests/beside-torch.txt | $(TOOLS)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(PINNED_TORCH)
	$(UV) pip install --compile-bytecode --python $(PINNED_TORCH) \
		torch==$(TORCH_VERSION) torchvision==$(TORCHVISION_VERSION) -r tests/beside-torch.txt
	touch $@
