"""The Dockerfile and the Compose file, as far as they can be checked with no Docker engine."""

import json
import re
import secrets
import subprocess
import tomllib

from programs import DEPLOY, FILES, ROOT, Json, Scratch, loopback
from shop import Shop

KEYS = ["PADDOCK_MASTER_KEY", "PADDOCK_API_KEY", "PADDOCK_NODE_TOKEN", "PADDOCK_REDIS_PASSWORD"]


def check_dockerfile(scratch: Scratch) -> None:
    assert not (faults := scratch.run(["dockerfile-utils", "lint", DEPLOY / "Dockerfile"]).strip()), faults
    text = (DEPLOY / "Dockerfile").read_text()
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    package = manifest["workspace"]["package"]
    assert f"FROM rust:{package['rust-version']}-" in text, "the Dockerfile's Rust is not Cargo.toml's"
    assert f"appVersion: {package['version']}\n" in (DEPLOY / "chart/Chart.yaml").read_text()

    for name in text.split("--no-install-recommends")[1].split("&&")[0].replace("\\", "").split():
        assert scratch.run(["apt-cache", "show", name]), f"Debian has no package {name}"

    context = [ROOT / line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    members = [ROOT / member for member in manifest["workspace"]["members"] if member != "."]
    needed = members + [ROOT / target["path"] for target in manifest["bin"] + manifest["test"]]
    for source in (file for folder in [ROOT / "cli", *members] for file in folder.rglob("*.rs")):
        needed += [source.parent / name for name in re.findall(r'include_\w+!\("([^"]+)"\)', source.read_text())]
    for path in needed:
        assert any(map(path.resolve().is_relative_to, context)), f"the build reads {path}, which .dockerignore omits"


def check_separation(services: Json, networks: Json) -> None:
    redis, coordinator, node = services["redis"], services["coordinator"], services["node"]
    assert not set(node["networks"]) & set(redis["networks"]), "nodes can reach Redis"
    assert all(networks[name]["internal"] for name in redis["networks"])
    assert list(node["environment"]) == ["PADDOCK_NODE_TOKEN"] and "volumes" not in node
    assert [port["host_ip"] for it in services.values() for port in it.get("ports", [])] == ["127.0.0.1"]
    assert "--status-listen=127.0.0.1:7401" in coordinator["command"]
    for service in services.values():
        assert service["read_only"] and service["cap_drop"] == ["ALL"] and not service.get("privileged")


def check(scratch: Scratch) -> None:
    check_dockerfile(scratch)
    keys = {name: secrets.token_hex(32) for name in KEYS}
    # A copy, away from any settings that this checkout has beside the file.
    file = scratch.write("deploy/compose.yaml", (DEPLOY / "compose.yaml").read_text())
    config = ["docker-compose", "--file", str(file), "config", "--format=json"]
    for name in KEYS:
        refused = scratch.attempt(config, env={**keys, name: ""})
        assert refused.returncode and name in refused.stderr, f"{name} has a default"
    project = json.loads(scratch.run(config, env=keys))
    services = project["services"]
    check_separation(services, project["networks"])

    hosts = {name: loopback() for name in services}

    def local(name: str, text: str) -> str:
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1", hosts[name], text)
        text = re.sub(r"(redis|coordinator)(?=:\d)", lambda found: hosts[found[1]], text)
        return text.replace("/var/lib/paddock", str(scratch.folder / "store"))

    def start(name: str, words: list[str], more: dict[str, str]) -> subprocess.Popen[bytes]:
        service = services[name]
        env = {key: local(name, value) for key, value in service["environment"].items()}
        process = scratch.start(name, words + [local(name, word) for word in service["command"]], env | more)
        scratch.await_answer(process, f"http://{hosts[name]}:7401/readyz")
        scratch.run([local(name, word) for word in service["healthcheck"]["test"][1:]])
        return process

    redis = services["redis"]
    scratch.start("redis", [*redis["command"], "--bind", hosts["redis"]])
    scratch.await_redis(hosts["redis"])
    client, *ping = redis["healthcheck"]["test"][1:]
    assert scratch.run([client, "-h", hosts["redis"], *ping], env=redis["environment"]) == "PONG\n"
    for setting, value in {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}.items():
        said = scratch.run([client, "-h", hosts["redis"], "config", "get", setting], env=redis["environment"])
        assert said.split() == [setting, value]

    profile = DEPLOY / dict(it.split("=") for it in services["node"]["security_opt"] if "=" in it)["seccomp"]
    assert profile == FILES / "seccomp.json"
    shop, own_site = Shop(scratch), {"PADDOCK_ALLOW_PRIVATE": "localhost"}
    start("coordinator", [str(scratch.paddock)], own_site)
    confined = list(map(str, scratch.confined(profile, [scratch.paddock])))
    node = start("node", confined, own_site | {"TMPDIR": str(scratch.directory("tmp"))})
    server = f"--server=http://{hosts['coordinator']}:7400"
    scratch.run([scratch.paddock, "run", server, "-"], json.dumps({"url": shop.url}), keys)
    node.terminate()
    assert node.wait() == 0
    health = [local("node", word) for word in services["node"]["healthcheck"]["test"][1:]]
    assert scratch.attempt(health).returncode, "a node that has gone passes its health check"
