#!/usr/bin/env bash
# Fuzzes each parser in turn with libFuzzer. Usage: fuzz/run.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")"
seconds=$1
shift
[[ $# -gt 0 ]] || set -- run_file site_pattern write_shape

# Naming the target keeps these flags from build scripts. The parsers have no unsafe code, so there is no sanitiser.
host=$(rustc --print host-tuple)
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
  cargo build --examples --target "$host" --target-dir target

for name in "$@"; do
  mkdir -p "corpus/$name" artifacts
  time "target/$host/debug/examples/$name" -max_total_time="$seconds" -max_len=4096 -timeout=60 -print_final_stats=1 \
    -artifact_prefix="artifacts/$name-" "corpus/$name" "seeds/$name"
done
