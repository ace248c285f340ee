"""A real API server on etcd, with Pod Security admission. It has no kubelet and no controllers."""

import json
import secrets
from functools import cache

from programs import DEPLOY, Json, Scratch, free_port, until

CHART = DEPLOY / "chart"
NAMESPACE, INSTALLER_NAMESPACE, RELEASE = "farm", "machines", "paddock"
LEVELS = {NAMESPACE: "restricted", INSTALLER_NAMESPACE: "privileged"}
# The least that the chart takes.
LEAST = {
    "image": {"repository": "paddock"},
    "keysSecret": "keys",
    "store": {"claimName": "store"},
    "tls": {"secretName": "tls"},
    "node": {"seccomp": {"installerNamespace": INSTALLER_NAMESPACE}},
}
OPERATORS_KINDS = [
    ("keda.sh", "v1alpha1", "ScaledObject"),
    ("monitoring.coreos.com", "v1", "ServiceMonitor"),
    ("monitoring.coreos.com", "v1", "PrometheusRule"),
]


def helm(scratch: Scratch, verb: str, values: Json) -> list[str]:
    files = [f"--values={scratch.write(name, it)}" for name, it in [("least.json", LEAST), ("values.json", values)]]
    release = [] if verb == "lint" else [RELEASE]
    return ["helm", verb, *release, str(CHART), f"--namespace={NAMESPACE}", *files]


def find(objects: list[Json], kind: str, role: str) -> Json:
    return next(it for it in objects if (it["kind"], it["metadata"]["name"]) == (kind, f"{RELEASE}-{role}"))


def definition(group: str, version: str, kind: str) -> Json:
    """It takes any fields: the operators' own schemas are not kept here."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }


class Cluster:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
        urls = {"listen-client": etcd, "advertise-client": etcd, "listen-peer": peer, "initial-advertise-peer": peer}
        flags = [f"--{name}-urls={url}" for name, url in urls.items()]
        scratch.start("etcd", ["etcd", f"--initial-cluster=default={peer}", *flags])
        token = secrets.token_hex(16)
        scratch.run(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", "accounts.key"])
        options = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": "api",
            "token-auth-file": scratch.write("tokens.csv", f"{token},admin,admin,system:masters\n"),
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "10.96.0.0/16",
            "service-account-issuer": "https://cluster.invalid",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        scratch.start("api", ["kube-apiserver", *(f"--{name}={value}" for name, value in options.items())])
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "api/apiserver.crt"}
        config = {
            "clusters": [{"name": "it", "cluster": server}],
            "users": [{"name": "it", "user": {"token": token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        scratch.env["KUBECONFIG"] = str(scratch.write("kubeconfig", config))
        until("the API server", lambda: scratch.attempt(["kubectl", "get", "--raw=/readyz"]).returncode == 0)
        objects = [definition(*kind) for kind in OPERATORS_KINDS]
        for name, level in LEVELS.items():
            labels = {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")}
            objects.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
            # A controller would make this one.
            account = {"name": "default", "namespace": name}
            objects.append({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        self.apply("\n".join(map(json.dumps, objects)))
        scratch.run(["kubectl", "wait", "--for=condition=Established", "--timeout=120s", "crd", "--all"])

    def apply(self, manifests: str, *more: str) -> list[Json]:
        """The objects as the server has them. An unknown field or a warning is a failure."""
        flags = ["--server-side", "--force-conflicts", "--validate=strict", "--warnings-as-errors", "--output=json"]
        applied = json.loads(self.scratch.run(["kubectl", "apply", *flags, *more, "--filename=-"], manifests))
        return applied.get("items", [applied])

    def install(self, values: Json) -> list[Json]:
        """The chart's objects, and a pod from each of its templates, as they were admitted."""
        self.scratch.run([*helm(self.scratch, "lint", values), "--strict", "--kube-version=1.30.0"])
        self.scratch.run([*helm(self.scratch, "upgrade", values), "--install"])
        objects = self.apply(self.scratch.run(helm(self.scratch, "template", values)), "--dry-run=server")
        pods = [pod_of(it) for it in objects if "template" in it.get("spec", {})]
        return objects + self.apply("\n".join(map(json.dumps, pods)), "--dry-run=server")


@cache
def cluster_in(scratch: Scratch) -> Cluster:
    return Cluster(scratch)


def pod_of(owner: Json) -> Json:
    template = owner["spec"]["template"]
    metadata = template["metadata"] | {key: owner["metadata"][key] for key in ("name", "namespace")}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
