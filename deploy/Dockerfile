# One image for coordinators, nodes and the command line. From the repository's root:
#   docker build --file deploy/Dockerfile --tag paddock .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --bin paddock && cp target/release/paddock /paddock

# The page checks' engine. Paddock checks its hash each time it loads it.
FROM node:22-bookworm-slim AS axe
WORKDIR /axe
COPY node/src/checks/axe-core.pin /axe-core.pin
RUN npm pack --ignore-scripts --loglevel=error "axe-core@$(cut -d ' ' -f 1 /axe-core.pin)"

FROM debian:bookworm-slim
# No version is pinned: Debian keeps only the newest, and a browser must have its latest fixes.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates chromium-headless-shell tini \
        fonts-liberation fonts-noto-cjk fonts-noto-color-emoji fonts-noto-core \
    && rm -rf /var/lib/apt/lists/* \
    && find / -xdev -type f -perm /6000 -exec chmod ug-s {} + \
    && groupadd --gid 10001 paddock \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /tmp --shell /usr/sbin/nologin paddock \
    && install -d -o 10001 -g 10001 /var/lib/paddock
COPY --from=axe /axe /opt/cache/paddock
COPY --from=build /paddock /usr/local/bin/paddock
COPY LICENSE /usr/share/doc/paddock/LICENSE
ENV XDG_CACHE_HOME=/opt/cache
USER 10001:10001
EXPOSE 7400 7401
ENTRYPOINT ["tini", "--", "paddock"]
CMD ["--help"]
