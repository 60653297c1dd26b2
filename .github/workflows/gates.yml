# docs/ci.md explains both gates, and how to set up the GPU runner.
name: gates

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: gates-${{ github.ref }}
  cancel-in-progress: true

jobs:
  correctness:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install, build and test
        run: scripts/test.sh
      - name: Check on the CPU and a software Vulkan driver
        run: |
          mkdir -p build/gate
          build/fusebench check --backend cpu,vulkan --suite edge --json build/gate/new.json \
            --junit build/gate/junit.xml
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - name: Compare with the base, to catch lost support
        if: github.event_name == 'pull_request'
        run: |
          cmake -S base -B base/build -DFUSEBENCH_TESTS=OFF
          cmake --build base/build --parallel "$(nproc)"
          # A wrong result in the base must not block the change that mends it.
          base/build/fusebench check --backend cpu,vulkan --suite edge --json build/gate/base.json || test $? -eq 1
          build/fusebench compare build/gate/base.json build/gate/new.json --changes-only \
            --markdown build/gate/compare.md
      - name: Show the comparison
        if: ${{ !cancelled() && hashFiles('build/gate/compare.md') != '' }}
        run: cat build/gate/compare.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: correctness
          path: build/gate
          if-no-files-found: ignore

  speed:
    # Without a runner the job would wait for a day. A fork's code stays off it.
    if: vars.FUSEBENCH_GPU_RUNNER == 'true' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - name: Build both before timing either
        run: |
          for tree in . base; do
            cmake -S "$tree" -B "$tree/build" -DFUSEBENCH_TESTS=OFF -DFUSEBENCH_CUDA=ON -DFUSEBENCH_VULKAN=ON
            cmake --build "$tree/build" --parallel "$(nproc)"
          done
      - name: Time the base and the change
        run: |
          mkdir -p build/gate
          # A fixed PDL setting keeps the two runs alike.
          selection=(--backend "cuda,vulkan" --suite models --mode graph --pdl off)
          base/build/fusebench run "${selection[@]}" --json build/gate/base.json || test $? -eq 1
          build/fusebench run "${selection[@]}" --json build/gate/new.json
      - name: Compare
        run: |
          build/fusebench report build/gate/new.json --html build/gate/report.html
          build/fusebench compare build/gate/base.json build/gate/new.json --changes-only \
            --markdown build/gate/compare.md
      - name: Show the comparison
        if: ${{ !cancelled() && hashFiles('build/gate/compare.md') != '' }}
        run: cat build/gate/compare.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: speed
          path: build/gate
          if-no-files-found: ignore
