# A fuzz job for GitHub Actions: copy it to .github/workflows/, name your --backend and add --waivers.
name: convcheck

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

env:
  # Pull requests share one seed, so that only the change can turn them red. Nights explore.
  SEED: ${{ github.event_name == 'schedule' && github.run_id || 1 }}
  BUDGET: ${{ github.event_name == 'schedule' && '--time=2h' || '--cases=100000' }}

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: ci/quickstart.sh
      - run: tar -chf program.tar build/convcheck* build/libconvcheck_*.so build/*.py build/python/convcheck
      - uses: actions/upload-artifact@v4
        with:
          name: program
          path: program.tar

  fuzz:
    needs: build
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: program
      - run: ci/setup.sh && tar -xf program.tar
      - run: ci/fuzz.sh run results "$SEED" "$SHARD" "$BUDGET" --jobs "$(nproc)" --backend "$BACKEND"
        env:
          BACKEND: group-converter
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: results

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: program
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: results
          merge-multiple: true
      - run: ci/setup.sh && tar -xf program.tar
      - run: ci/fuzz.sh merge results
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: results/merged
