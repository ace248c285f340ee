#!/usr/bin/env bash
# Installs the committed Paddock in two ways, from its packaged crates and from its git repository, and runs the demo
# and the page checks with each, away from the checkout and with an empty home folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
shop=
trap '[[ -z $shop ]] || kill "$shop"; rm -rf "$scratch"' EXIT
# The dependencies are built once, and kept for the next time.
export CARGO_TARGET_DIR=${INSTALL_CHECK_TARGET:-$root/target/install-check}
registry=$(npm config get registry)

try() {
  local paddock=(env HOME="$scratch/$1/home" XDG_CACHE_HOME= XDG_DATA_HOME= NPM_CONFIG_REGISTRY="$registry" "$scratch/$1/bin/paddock")
  "${paddock[@]}" demo
  exec 3< <(exec "${paddock[@]}" demo --serve 127.0.0.1:0)
  shop=$!
  read -r url <&3
  "${paddock[@]}" check "$url/login" --allow-private 127.0.0.1
  kill "$shop"
  shop=
}

# Cargo would take an earlier commit's build of Paddock's own crates for this one's.
install() {
  cargo clean --quiet --manifest-path clone/Cargo.toml --package=paddock{,-coordinator,-node,-proto,-shared}
  cargo install --debug --locked "$@"
}

git clone --quiet "$root" "$scratch/clone"
cd "$scratch"
install --git "file://$scratch/clone" --root from-git

cargo package --locked --no-verify --workspace --manifest-path clone/Cargo.toml --target-dir packaged
for crate in packaged/package/*.crate; do tar -xzf "$crate"; done
# No registry has the four libraries, so each is taken from its own package.
patches=()
for library in coordinator node proto shared; do
  patches+=(--config "patch.crates-io.paddock-$library.path='$(echo "$scratch/paddock-$library"-*)'")
done
cp clone/Cargo.lock paddock-[0-9]*/
install "${patches[@]}" --path paddock-[0-9]* --root from-packages

rm -rf clone paddock-*
try from-git
try from-packages
