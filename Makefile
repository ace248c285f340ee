# Each target first installs what it needs: see deploy/setup.sh.

TOOLS := $(CURDIR)/target/tools
export PATH := $(TOOLS)/buf/bin:$(TOOLS)/grpcurl/bin:$(TOOLS)/minio/bin:$(TOOLS)/ruff/bin:$(PATH)

# One set of features for every suite, so that each crate is compiled once. A failpoint does nothing until it is armed.
CRATES := --locked --workspace --features failpoints

# The files that match a pattern, committed or not.
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

.PHONY: help setup demo test lint conformance deploy-check install-check chaos fuzz bench
.PHONY: setup-lint lint-format lint-proto lint-js lint-lua lint-shell lint-python lint-clippy
.NOTPARALLEL:

help: ## Lists these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

setup: ## Installs Chromium, Redis and a C compiler, if they are missing
	@deploy/setup.sh

demo: setup ## Runs a checkout on the bundled shop
	cargo run --locked -- demo

test: setup ## Runs the unit and end-to-end tests, and each chaos fault once
	cargo test $(CRATES)
	cargo test $(CRATES) --test chaos

lint: lint-format lint-proto lint-js lint-lua lint-shell lint-python lint-clippy ## Checks every language in the repository

conformance: ## Tests against public data and real applications: DATA=path/to/data SHOP=path/to/real-shop [SEEDS=10] [ROUNDS=20]
	@test -f "$(DATA)/psl/tests.txt" -a -f "$(SHOP)/serve.sh" || { \
	  echo "usage: make conformance DATA=path/to/data SHOP=path/to/real-shop" >&2; \
	  echo "DATA must hold iana/, psl/, totp/ and wpt/, and SHOP must hold serve.sh. Neither is kept in this repository." >&2; \
	  exit 2; }
	@deploy/setup.sh conformance
	cargo test $(CRATES) --no-run
	PADDOCK_TEST_DATA="$(DATA)" PADDOCK_TEST_SHOP="$(SHOP)" PADDOCK_TEST_SEEDS=$(or $(SEEDS),1) PADDOCK_TEST_ROUNDS=$(or $(ROUNDS),1) \
	  cargo test $(CRATES) --test conformance

deploy-check: ## Checks the Dockerfile, Compose file, chart, alerts and dashboard, on Debian: [PADDOCK=target/debug/paddock]
	@deploy/setup.sh deploy
	PADDOCK="$(or $(PADDOCK),target/debug/paddock)" python3 -B deploy/check

install-check: setup ## Installs from the packaged crates and from git, and tries each outside the checkout
	deploy/install-check.sh

chaos: setup ## Strikes 1,000 runs with faults, and counts what the shop was charged
	cargo test $(CRATES) --test chaos -- --runs 1000 --farms 4 --batch 6 --lease-time 3s

fuzz: ## Fuzzes three parsers, one after another: [FUZZ_SECONDS=600]. Needs a C++ compiler
	fuzz/run.sh $(or $(FUZZ_SECONDS),600)

bench: ## Runs the benchmarks: SHOP=path/to/real-shop
	@deploy/setup.sh bench
	bench/run.sh

setup-lint:
	@deploy/setup.sh lint

lint-format: setup-lint
	cargo fmt --all --check

lint-proto: setup-lint
	cd proto && buf lint

lint-js: setup-lint
	node_modules/.bin/eslint --max-warnings 0 .
	node_modules/.bin/tsc --project node/src/page/js
	node_modules/.bin/tsc --project node/src/read/js
	node_modules/.bin/tsc --checkJs --strict --noEmit --skipLibCheck --target esnext coordinator/src/console/live.js
	node_modules/.bin/tsc --checkJs --strict --noEmit --skipLibCheck --target esnext --module nodenext $(call files,'*.mjs')

lint-lua: setup-lint
	luacheck --quiet coordinator/src/state/lua

lint-shell: setup-lint
	shellcheck .ci/run $(call files,'*.sh')

lint-python: setup-lint
	ruff check --no-cache .

# `--all-targets` leaves out the suites that are marked `test = false`.
lint-clippy: setup-lint
	cargo clippy $(CRATES) --all-targets -- --deny warnings
	cargo clippy $(CRATES) --test '*' -- --deny warnings
