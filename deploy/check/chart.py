"""The chart: what it refuses, what an API server admits, and whether its pods' commands make a farm."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from ipaddress import ip_network
from pathlib import Path

from cluster import cluster_in, find, helm, pod_of
from pods import Farm
from programs import FILES, PATIENCE_SECONDS, ROOT, Json, Scratch, descendants, get, loopback, until
from shop import Shop

PRIVATE_SITE = {"to": [{"ipBlock": {"cidr": "10.20.0.0/16"}}], "ports": [{"port": 8443}]}
ON_A_POD = {
    "env": [{"name": "PADDOCK_LOG", "value": "paddock=info"}],
    "secretMounts": ["node-tls"],
    "podLabels": {"team": "web"},
    "podAnnotations": {"owner": "web"},
    "nodeSelector": {"pool": "browsers"},
    "tolerations": [{"key": "browsers", "operator": "Exists"}],
}
# With the defaults and IN_CLEAR_ON_S3, these take each template's branches both ways.
EVERYTHING = {
    "image": {"digest": f"sha256:{'0' * 64}", "pullSecrets": ["pull"]},
    "tls": {"nodeSecretName": "node-tls"},
    "ipv6": True,
    "settings": {"allow-private": ["localhost"]},
    "coordinator": ON_A_POD | {"settings": {"max-queued-runs": 2_000_000, "max-cost-usd": 1.5, "max-time": "30m"}},
    "node": ON_A_POD | {"slots": 3, "appArmorProfile": "paddock", "settings": {"label": ["region=eu"]}},
    "networkPolicy": {
        "closedRanges": ["203.0.114.0/24", "2a00:1::/32", "fd00::/8"],
        "nodeEgress": [PRIVATE_SITE],
        "coordinatorEgress": [PRIVATE_SITE],
    },
    "autoscaling": {
        "enabled": True,
        "prometheusUrl": "http://prometheus:9090",
        "authenticationName": "a",
        "minNodes": 0,
    },
    "monitoring": {"serviceMonitor": True, "rules": True, "dashboard": True, "runbookUrl": "https://example.com/r"},
}
IN_CLEAR_ON_S3 = {
    "tls": {"secretName": "", "inClear": True},
    "store": {"claimName": "", "url": "s3://bucket/farm", "secretName": "aws"},
    "node": {"maxUnavailable": 1, "seccomp": {"installerNamespace": "", "localhostProfile": "paddock.json"}},
    "networkPolicy": {"callers": [], "scrapers": []},
}
# Values, and words that the refusal must hold.
REFUSED = {
    "image.repository=": "image.repository is not set",
    "keysSecret=": "keysSecret is not set",
    "store.claimName=": "one of store.url",
    "store.url=s3://bucket": "one of store.url",
    "tls.secretName=": "one of tls.secretName",
    "tls.inClear=true": "one of tls.secretName",
    "tls.secretName=,tls.inClear=true,coordinator.service.type=LoadBalancer": "out of the cluster",
    "tls.nodeSecretName=tls": "coordinator's private key",
    "tls.nodeSecretName=own,tls.caKey=": "needs tls.secretName and tls.caKey",
    "tls.caKey=tls.key": "caKey",
    "node.seccomp.installerNamespace=": "seccomp profile",
    "node.resources.limits.cpu=null": "whole machine's cores",
    "node.resources.limits.memory=null": "memory",
    "node.settings.no-sandbox=true": "never turns the sandbox off",
    "settings.no_sandbox=true": "no_sandbox",
    "node.env[0].name=PADDOCK_NO_SANDBOX": "flags go in settings",
    "node.settings.drain-time=1h": "use node.drainSeconds",
    "coordinator.settings.redis=redis://redis": "put it in keysSecret",
    "settings.upstream-proxy=http://a:b@proxy": "password in a ConfigMap",
    "node.secretMounts[0]=keys": "coordinator's Secret keys",
    "node.env[0].name=A,node.env[0].valueFrom.secretKeyRef.name=tls": "coordinator's Secret tls",
    r"node.podLabels.app\.kubernetes\.io/component=coordinator": "network policies find pods",
    "networkPolicy.nodeEgress[0].ports[0].port=80": "more narrowly",
    "networkPolicy.nodeEgress[0].to[0].ipBlock.cidr=0.0.0.0/0": "more narrowly",
    "networkPolicy.nodeEgress[0].to[0].ipBlock.cidr=169.254.0.0/16": "more narrowly",
    "ipv6=true": "closedRanges",
    "autoscaling.enabled=true,node.slots=4": "needs autoscaling.prometheusUrl",
    "autoscaling.enabled=true,autoscaling.prometheusUrl=http://p": "needs node.slots",
    "autoscaling.minNodes=21": "over autoscaling.maxNodes",
    "node.privileged=true": "privileged",
}


def check_refusals(scratch: Scratch) -> None:
    template = helm(scratch, "template", {})
    for values, words in REFUSED.items():
        ended = scratch.attempt([*template, f"--set={values}"])
        assert ended.returncode and words in ended.stderr, f"{values} was not refused with {words!r}: {ended.stderr}"


def check_network(objects: list[Json]) -> None:
    """Nothing is dialled: the policy's ranges are compared with the address guard's."""
    for role in ("coordinator", "node"):
        policy, labels = find(objects, "NetworkPolicy", role)["spec"], find(objects, "Pod", role)["metadata"]["labels"]
        assert policy["podSelector"]["matchLabels"].items() <= labels.items()
        assert all(rule.get("from") and rule.get("ports") for rule in policy.get("ingress", []))
    policy = find(objects, "NetworkPolicy", "node")["spec"]
    assert policy["policyTypes"] == ["Ingress", "Egress"] and not policy.get("ingress")
    own = policy["egress"][:3]
    assert [{port["port"] for port in rule["ports"]} for rule in own] == [{53}, {7400}, {443}]
    assert all(rule["to"] for rule in own)
    assert all(rule["to"] == PRIVATE_SITE["to"] for rule in policy["egress"][3:])
    guard = (ROOT / "shared/src/address.rs").read_text().split("#[cfg(test)]")[0]
    refused = [ip_network(it) for it in re.findall(r'"([0-9a-f.:]+/\d+)"', guard)]
    assert len(refused) > 30, "the guard's ranges have moved"
    for block in (peer["ipBlock"] for peer in own[2]["to"]):
        opened, closed = ip_network(block["cidr"]), [ip_network(it) for it in block["except"]]
        for it in (it for it in refused if it.version == opened.version and it.overlaps(opened)):
            assert any(it[0] in other and it[-1] in other for other in closed), f"nodes may reach {it}"


def check_pods(objects: list[Json]) -> None:
    coordinator, node = (find(objects, "Pod", role)["spec"] for role in ("coordinator", "node"))
    for pod in (coordinator, node):
        assert not pod["enableServiceLinks"]
        assert not any("projected" in volume for volume in pod["volumes"]), "a pod has a service account's token"
    drain = re.search(r"--drain-time=(\d+)s", " ".join(node["containers"][0]["args"]))
    assert drain and node["terminationGracePeriodSeconds"] > int(drain[1]) + 6
    container = coordinator["containers"][0]
    assert coordinator["terminationGracePeriodSeconds"] > container["lifecycle"]["preStop"]["sleep"]["seconds"] + 25
    # On loopback, where the farm below runs, a coordinator would start with neither.
    assert sum(word.startswith(("--tls-cert", "--serve-in-clear")) for word in container["args"]) == 1
    for installer in (it["spec"] for it in objects if it["kind"] == "Pod" and "initContainers" in it["spec"]):
        source = installer["initContainers"][0]["command"][-2]
        folder = Path(installer["volumes"][1]["hostPath"]["path"]).relative_to("/var/lib/kubelet/seccomp")
        wanted = node["containers"][0]["securityContext"]["seccompProfile"]["localhostProfile"]
        assert str(folder / Path(source).name) == wanted
        (installed,) = (it["data"][Path(source).name] for it in objects if Path(source).name in it.get("data", {}))
        assert json.loads(installed) == json.loads((FILES / "seccomp.json").read_text())


def has_sandboxed_renderer(node: int) -> bool:
    """In user, process and network namespaces that are not the node's, with a filter of its own on top."""

    def filters(process: Path) -> int:
        return int((process / "status").read_text().split("Seccomp_filters:")[1].split()[0])

    try:
        return any(
            b"--type=renderer" in (it / "cmdline").read_bytes()
            and filters(it) > filters(Path(f"/proc/{node}"))
            and all(
                os.readlink(it / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}") for kind in ("user", "pid", "net")
            )
            for it in descendants(node)
        )
    except OSError:
        return False


def check_profile(scratch: Scratch, farm: Farm) -> None:
    profile = FILES / "seccomp.json"
    scratch.run(scratch.confined(profile, ["/usr/bin/unshare", "--user", "true"]))
    assert scratch.attempt(scratch.confined(profile, ["/usr/bin/unshare", "--user", "--mount", "true"])).returncode
    # A runtime's default profile has no `unshare` or `chroot` for a container without capabilities.
    usual = json.loads(profile.read_text())
    usual["syscalls"] = [rule for rule in usual["syscalls"] if rule["names"] not in (["unshare"], ["chroot"])]
    node = farm.launch("node", "usual", loopback(), scratch.write("usual.json", usual))
    assert node.process.wait(PATIENCE_SECONDS), "a node must not serve without its sandbox"
    assert "sandbox cannot start" in (scratch.folder / f"{farm.name}-usual.log").read_text()


def check_farm(scratch: Scratch, objects: list[Json]) -> None:
    farm, shop = Farm(scratch, objects), Shop(scratch)
    coordinator, node = farm.start("coordinator", "coordinator", farm.service_host), farm.start("node", "node")
    private = {name: key for name, key in farm.keys.items() if name != "node-token"}
    for name, key in (private | {"private key": farm.secrets["tls"]["tls.key"].splitlines()[2]}).items():
        assert key not in node.holdings, f"a node holds the {name}"
    farm.expect("passed", {"url": shop.url, "selector": {"region": "eu"}, "budget": {"time": "20m"}})
    check_profile(scratch, farm)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(farm.expect, "passed", {"url": f"{shop.url}/held"})
        try:
            until("the run", shop.holding.is_set)
            until("a renderer in its sandbox", lambda: has_sandboxed_renderer(node.process.pid))
            node.process.terminate()
            until("the drain", lambda: not get(f"http://{node.host}:7401/readyz"))
            assert get(f"http://{node.host}:7401/livez"), "a draining node would be restarted"
        finally:
            shop.release.set()
        run.result()
    coordinator.process.terminate()
    assert [pod.process.wait(PATIENCE_SECONDS) for pod in (node, coordinator)] == [0, 0]


def check(scratch: Scratch) -> None:
    check_refusals(scratch)
    cluster = cluster_in(scratch)
    for values in (IN_CLEAR_ON_S3, EVERYTHING):
        objects = cluster.install(values)
        check_pods(objects)
        check_network(objects)
    assert "replicas" not in scratch.run([*helm(scratch, "template", EVERYTHING), "--show-only=templates/node.yaml"])

    unconfined = deepcopy(pod_of(find(objects, "Deployment", "node")))
    unconfined["spec"]["containers"][0]["securityContext"]["seccompProfile"] = {"type": "Unconfined"}
    refused = scratch.attempt(["kubectl", "create", "--dry-run=server", "--filename=-"], json.dumps(unconfined))
    assert "violates PodSecurity" in refused.stderr, "the API server admits anything"
    check_farm(scratch, objects)
