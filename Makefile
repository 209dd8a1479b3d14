# A front for CMake that first installs what is missing. Plain CMake works as well.
BUILD ?= build
CMAKE_FLAGS ?=
# The GPUs that are present, else Hopper. A release is built with CMake's default here, all-major.
ARCHITECTURES ?= $(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
	grep -E '^[0-9]+\.[0-9]$$' | tr -d . | sort -u | paste -sd';'),90)
export PATH := $(CURDIR)/.cache/cmake/bin:$(PATH)

.PHONY: all demo test wheel clean
all:
	scripts/install-dependencies
	cmake -B $(BUILD) -G Ninja -DCMAKE_CUDA_ARCHITECTURES='$(ARCHITECTURES)' $(CMAKE_FLAGS)
	cmake --build $(BUILD)

demo: all
	@if $(BUILD)/linalg info | grep -q '^cuda:0'; then \
		$(BUILD)/linalg bench -f workloads/gpt2-train-f32.txt; \
	else \
		$(BUILD)/linalg bench -f workloads/gpt2-decode-f32.txt; \
	fi

test: all
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error -j $$(nproc)

# PYTORCH narrows the glue to some releases, by version or by an installed torch's folder.
wheel:
	scripts/install-dependencies python3-dev python3-venv
	python3 -m venv .cache/wheel
	.cache/wheel/bin/pip install --quiet --requirement scripts/wheel-requirements.txt
	.cache/wheel/bin/python scripts/build_wheel.py $(PYTORCH)

clean:
	rm -rf $(BUILD)
