# A farm on one machine: see docs/deploying.md.
name: paddock

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-paddock: &paddock
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  healthcheck:
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/7401 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
    interval: 5s
    timeout: 5s
    start_period: 60s

services:
  redis:
    <<: *confined
    image: redis:7
    user: redis
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - &redis-password ${PADDOCK_REDIS_PASSWORD:?make one with openssl rand -hex 32}
    environment:
      REDISCLI_AUTH: *redis-password
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 60s
    volumes: ["redis:/data"]
    networks: [state]

  coordinator:
    <<: *paddock
    # In the clear, since the link never leaves this machine.
    command: [coordinator, "--listen=0.0.0.0:7400", "--status-listen=127.0.0.1:7401", --serve-in-clear]
    environment:
      PADDOCK_MASTER_KEY: ${PADDOCK_MASTER_KEY:?make one with openssl rand -hex 32, and keep it with your backups}
      PADDOCK_API_KEY: ${PADDOCK_API_KEY:?make one with openssl rand -hex 32}
      PADDOCK_NODE_TOKEN: &node-token ${PADDOCK_NODE_TOKEN:?make one with openssl rand -hex 32}
      PADDOCK_REDIS_URL: redis://:${PADDOCK_REDIS_PASSWORD:?make one with openssl rand -hex 32}@redis:6379
      PADDOCK_STORE: /var/lib/paddock
    env_file: [{path: coordinator.env, required: false}]
    ports: ["127.0.0.1:${PADDOCK_PORT:-7400}:7400"]
    volumes: ["store:/var/lib/paddock"]
    # For the pictures that a command fetches under `docker compose exec`.
    tmpfs: ["/tmp:size=64m,mode=1777"]
    networks: [state, link, callers]
    depends_on: {redis: {condition: service_healthy}}
    # 25 s for calls under way, and the rest to store results.
    stop_grace_period: 60s

  node:
    <<: *paddock
    command: [node, "--coordinator=http://coordinator:7400", "--status-listen=127.0.0.1:7401", --drain-time=300s]
    environment:
      PADDOCK_NODE_TOKEN: *node-token
    env_file: [{path: node.env, required: false}]
    security_opt: ["no-new-privileges:true", "seccomp=./chart/files/seccomp.json"]
    # Browsers' profiles and downloads, which never reach a disk.
    tmpfs: ["/tmp:size=2g,mode=1777"]
    networks: [link, sites]
    depends_on: {coordinator: {condition: service_healthy}}
    stop_grace_period: 315s
    deploy:
      replicas: ${PADDOCK_NODES:-1}
      # A node takes its number of slots from these.
      resources:
        limits: {cpus: "${PADDOCK_NODE_CPUS:-2}", memory: "${PADDOCK_NODE_MEMORY:-4g}", pids: 4096}

networks:
  # Nodes are not on this one.
  state: {internal: true}
  link: {internal: true}
  callers: {}
  sites: {}

volumes:
  redis: {}
  store: {}
