#!/usr/bin/env bash
# Installs what is missing on Debian, and on other systems says what to install.
#   setup.sh               what it takes to build, run and test Paddock
#   setup.sh lint          also the linters
#   setup.sh conformance   also the real applications, and other people's clients
#   setup.sh deploy        also what the files in deploy/ are checked with
#   setup.sh bench         also what the benchmarks' peers run on
# Tools that Debian lacks go into target/tools and node_modules.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/target/tools
PATH=$tools/buf/bin:$tools/grpcurl/bin:$tools/minio/bin:$PATH
packages=()
wanted=()

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

is_debian() { grep -qsx 'ID=debian' /etc/os-release; }

# need PACKAGE DESCRIPTION CHECK...: notes a Debian package as missing unless the check succeeds.
need() {
  if ! "${@:3}" >/dev/null 2>&1; then
    packages+=("$1")
    wanted+=("$2")
  fi
}

# Debian's package is the one that the tests are run with. Elsewhere any Chromium will do.
has_browser() {
  has chromium-headless-shell || has chrome-headless-shell || {
    ! is_debian && { has chromium || has google-chrome || has google-chrome-stable || [[ -d "/Applications/Google Chrome.app" ]]; }
  }
}

# Only Debian is asked: other systems have fonts and certificates of their own.
has_package() { ! is_debian || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed ]]; }

can_compile_c() { echo '#include <stdio.h>' | cc -E -; }

apt_get() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  if [[ $EUID -ne 0 ]]; then
    has sudo || fail "There is no sudo. As root, run: apt-get update && apt-get install ${packages[*]}"
    apt=(sudo "${apt[@]}")
  fi
  "${apt[@]}" "$@"
}

# One unreachable source fails the update, although the others may hold all that is needed.
update_package_lists() { apt_get update || true; }

install_packages() {
  [[ ${#packages[@]} -gt 0 ]] || return 0
  is_debian || fail "Install these with your system's package manager, then try again:" "${wanted[@]/#/  - }"
  echo "Installing ${packages[*]}" >&2
  update_package_lists
  apt_get install -y --no-install-recommends "${packages[@]}"
}

# from_conda_forge PROGRAM VERSION [PACKAGE]
from_conda_forge() { has "$1" || conda_forge_into_tools "$@"; }

conda_forge_into_tools() {
  has micromamba || fail "$1 is missing, and Debian has no package of it. Put $1 on PATH, or install micromamba," \
    "which fetches it from conda-forge: see \"Micromamba Installation\" in Mamba's manual, or \`brew install micromamba\`."
  echo "Installing $1 into target/tools" >&2
  rm -rf "${tools:?}/$1"
  micromamba create -q -y -p "$tools/$1" -c conda-forge "${3:-$1}=$2"
}

# Two of the package's dozens of apps.
install_todomvc() {
  [[ -f $tools/todomvc/vue/index.html ]] && return
  echo "Installing TodoMVC into target/tools" >&2
  mkdir -p "$tools/todomvc"
  npm pack --ignore-scripts --loglevel=error --pack-destination "$tools" todomvc@0.1.1 >/dev/null
  tar -xzf "$tools/todomvc-0.1.1.tgz" -C "$tools/todomvc" --strip-components 2 package/examples/{react,vue}
  rm "$tools/todomvc-0.1.1.tgz"
}

need_node() {
  need nodejs "Node.js" has node
  need npm "npm" has npm
}

need_for_lint() {
  need_node
  need lua-check "luacheck" has luacheck
  need shellcheck "ShellCheck" has shellcheck
  need git "git" has git
  need_python
}

need_python() { need python3-venv "Python 3 with venv" python3 -c 'import ensurepip'; }

install_linters() {
  cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
  cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
  from_conda_forge buf 1.66
  # The benchmarks' packages hold the types that their scripts are checked against.
  for folder in . bench; do
    if [[ $folder/package-lock.json -nt $folder/node_modules/.package-lock.json ]]; then
      (cd "$folder" && npm ci --no-audit --no-fund --ignore-scripts)
    fi
  done
  if [[ ! -x $tools/ruff/bin/ruff ]]; then
    python3 -m venv "$tools/ruff"
    "$tools/ruff/bin/pip" install -q --disable-pip-version-check ruff==0.17.8
  fi
}

# The page checks' engine, where Paddock looks for it. Paddock checks its hash each time it loads it.
read -r axe_version _ <node/src/checks/axe-core.pin
axe_folder=${XDG_CACHE_HOME:-$HOME/.cache}/paddock
has_axe() { [[ -f $axe_folder/axe-core-$axe_version.tgz ]]; }

install_axe() {
  has_axe && return
  echo "Installing axe-core into $axe_folder" >&2
  mkdir -p "$axe_folder"
  npm pack --ignore-scripts --loglevel=error --pack-destination "$axe_folder" "axe-core@$axe_version" >/dev/null
}

# Only MiniWoB++'s pages are used, so its Python package is unpacked and not installed.
install_miniwob() {
  [[ -d $tools/miniwob ]] && return
  local scratch=$tools/miniwob.partial
  rm -rf "$scratch"
  python3 -m venv "$scratch"
  "$scratch/bin/pip" install -q --disable-pip-version-check --no-deps --only-binary :all: --target "$scratch/package" miniwob==1.1.0
  mv "$scratch/package/miniwob/html" "$tools/miniwob"
  rm -rf "$scratch"
}

install_clients() {
  local list=tests/conformance/clients/requirements.txt
  cmp -s $list "$tools/clients/installed" && return
  python3 -m venv "$tools/clients"
  "$tools/clients/bin/pip" install -q --disable-pip-version-check --requirement $list
  cp $list "$tools/clients/installed"
}

# conda-forge's Prometheus lacks it. Debian's package is unpacked, since installing it would start a server.
install_promtool() {
  has promtool && return
  is_debian || fail "promtool is missing. It comes with Prometheus: put it on PATH, then try again."
  local scratch=$tools/promtool.partial
  rm -rf "$scratch"
  mkdir -p "$scratch"
  update_package_lists
  (cd "$scratch" && apt-get -qq -o APT::Sandbox::User=root download prometheus && dpkg-deb --extract ./*.deb .) ||
    fail "Debian's package prometheus cannot be fetched. Put promtool on PATH, then try again."
  install -D "$scratch/usr/bin/promtool" "$tools/promtool/bin/promtool"
  rm -rf "$scratch"
}

install_deploy_tools() {
  local PATH=$PATH
  PATH+=$(printf ':%s' "$tools"/*/bin)
  from_conda_forge helm 4.2 kubernetes-helm
  from_conda_forge kubectl 1.34 kubernetes-client
  from_conda_forge kube-apiserver 1.34 kubernetes-server
  from_conda_forge etcd 3.4
  from_conda_forge prometheus 2.34
  from_conda_forge docker-compose 5
  install_promtool
  has dockerfile-utils ||
    npm install --global --prefix "$tools/dockerfile-utils" --ignore-scripts --loglevel=error dockerfile-utils@0.16.3
}

has cargo || fail "Rust is missing. Install it with rustup, then try again."
need build-essential "a C compiler" can_compile_c
need make "make" has make
need chromium-headless-shell "Chromium or Google Chrome" has_browser
need redis-server "redis-server 7 or later" has redis-server
need fonts-liberation "fonts" has_package fonts-liberation
need ca-certificates "root certificates" has_package ca-certificates
has_axe || need npm "npm, which fetches axe-core" has npm

case ${1:-} in
  "") install_packages ;;
  lint)
    need_for_lint
    install_packages
    install_linters
    ;;
  conformance)
    need_python
    need_node
    need git "git" has git
    need jq "jq" has jq
    need strace "strace" has strace
    need python3-doc "Python's manual in /usr/share/doc/python3/html" test -d /usr/share/doc/python3/html
    install_packages
    from_conda_forge grpcurl 1.9
    from_conda_forge minio 2025 minio-server
    [[ -x $tools/gitea/bin/gitea ]] || conda_forge_into_tools gitea 1.25
    install_todomvc
    install_miniwob
    install_clients
    ;;
  deploy)
    need_node
    need_python
    need openssl "OpenSSL" has openssl
    need libseccomp2 "libseccomp" has_package libseccomp2
    install_packages
    install_deploy_tools
    ;;
  bench)
    need_node
    need openssl "OpenSSL" has openssl
    need_python
    install_packages
    ;;
  *) fail "usage: $0 [lint|conformance|deploy|bench]" ;;
esac
install_axe
