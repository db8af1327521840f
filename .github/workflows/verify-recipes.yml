name: Verify recipes

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-22.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for torch
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android
      - run: make verify-recipes
      # A maintainer applies this, so the workflow needs no right to push.
      - name: Collect what was verified
        if: ${{ !cancelled() }}
        run: git diff -- recipes > verified.patch
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verified
          path: verified.patch
