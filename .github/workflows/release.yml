# Publishes the wheel when a version is tagged. PyPI must list this workflow as the project's trusted publisher.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    # The wheel needs a glibc as new as this one, 2.35.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Build for every supported PyTorch
        run: |
          source .ci/common.sh
          cuda=$(cuda_toolkit 13.0)
          CUDACXX=$cuda/bin/nvcc CUDAToolkit_ROOT=$cuda make wheel
          ls "dist/linalg_backend-${GITHUB_REF_NAME#v}"-*.whl
      - name: Test it
        run: |
          python3 -m venv /tmp/test
          /tmp/test/bin/pip install dist/*.whl torch scipy pytest
          env -i PATH=/tmp/test/bin LINALG_TEST_WHEEL=1 pytest tests/python/test_{wheel,arrays}.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
