name: Test all

on:
  schedule:
    - cron: "43 2 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test-all:
    runs-on: ubuntu-22.04
    timeout-minutes: 240
    env:
      VENDORBOX_TEST_REQUIRE: history landlock micromamba namespaces reftable second-file-system
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # some tests run an earlier release from the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Make room for torch
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android
      - run: .ci/run test-all
