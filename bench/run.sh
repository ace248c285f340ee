#!/usr/bin/env bash
# Measures Paddock beside its peers, on loopback, and prints Markdown tables.
set -euo pipefail

usage() {
  cat >&2 <<'END'
Usage: bench/run.sh [checkout] [apps] [footprint] [agent] [pages] [read] [wide] [start] [claim] [fleet] [soak]
With no part named, it measures them all.

  PADDOCK              the binary to measure (default, and always for `fleet` and `soak`: a fresh release build)
  SHOP                 for `apps`: the folder of the real shop's serve.sh
  BENCH_ROUNDS         how many turns each driver gets
  BENCH_RUNS           how many runs are timed in a turn (for `claim`, clicks of each kind; for `soak`, all)
  BENCH_CONCURRENCIES  what `checkout` and `read` try, as in 2,4,6 (default: 1, 2 and 3 for each core)
  BENCH_MODEL_LOG      a file that gets each request to the scripted model, with its reply
END
  exit 2
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/target/bench/venv

install_peers() {
  local installed=$root/bench/node_modules/.installed
  cmp -s "$root/bench/package-lock.json" "$installed" && return
  (cd "$root/bench" && npm ci --no-audit --no-fund)
  cp "$root/bench/package-lock.json" "$installed"
}

install_browser_use() {
  cmp -s "$root/bench/requirements.txt" "$venv/.installed" && return
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/bench/requirements.txt"
  cp "$root/bench/requirements.txt" "$venv/.installed"
}

(($#)) || set -- checkout apps footprint agent pages read wide start claim fleet soak
for part in "$@"; do
  case $part in
    checkout | footprint | pages | read) install_peers >&2 ;;
    apps)
      [[ -f ${SHOP:-}/serve.sh ]] || usage
      install_peers >&2
      "$root/deploy/setup.sh" conformance >&2
      ;;
    agent) install_browser_use >&2 ;;
    wide | start | claim | fleet | soak) ;;
    *) usage ;;
  esac
done

if ! BENCH_CHROMIUM=$(command -v chromium-headless-shell || command -v chrome-headless-shell); then
  echo "No headless shell is on PATH; on Debian, run: sudo apt-get install chromium-headless-shell" >&2
  exit 2
fi
if [[ -z ${PADDOCK:-} ]]; then
  # This also builds the binary, with the features that the Rust parts need, so that it is built only once.
  (cd "$root" && cargo bench --locked --no-run --bench fleet >&2)
  PADDOCK=${CARGO_TARGET_DIR:-$root/target}/release/paddock
fi

# Not in the system's temporary folder, which may be memory: a claim's fsync must reach a disk.
mkdir -p "$root/target/bench"
BENCH_SCRATCH=$(mktemp -d "$root/target/bench/run.XXXXXX")
trap 'rm -rf "$BENCH_SCRATCH"' EXIT

unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
export PADDOCK BENCH_CHROMIUM BENCH_SCRATCH BENCH_PYTHON=$venv/bin/python
for part in "$@"; do
  case $part in
    fleet | soak) (cd "$root" && TMPDIR=$BENCH_SCRATCH cargo bench --locked --quiet --bench fleet -- "$part") ;;
    *) node "$root/bench/main.mjs" "$part" ;;
  esac
done
