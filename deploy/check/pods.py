"""Starts the chart's pods as plain processes, with their own arguments, variables and files.

Only places are changed: a pod gets a loopback address, and each of its volumes a folder.
"""

import json
import re
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cluster import NAMESPACE, RELEASE, find
from programs import FILES, Json, Scratch, Words, loopback

SERVICE = f"{RELEASE}-coordinator.{NAMESPACE}.svc"


@dataclass
class Pod:
    process: subprocess.Popen[bytes]
    host: str
    # All that it was given.
    holdings: str


class Farm:
    def __init__(self, scratch: Scratch, objects: list[Json]) -> None:
        self.scratch, self.objects = scratch, objects
        self.service_host, redis_host = loopback(), loopback()
        self.name = secrets.token_hex(4)
        redis = ["redis-server", "--bind", redis_host, "--save", "", "--protected-mode", "no"]
        self.redis = scratch.start(f"{self.name}-redis", redis)
        self.keys = {name: secrets.token_hex(32) for name in ("master-key", "api-key", "node-token", "model-key")}
        self.keys["redis-url"] = f"redis://{redis_host}:6379"
        self.certify("ca", [])
        signed = ["-CA=ca.crt", "-CAkey=ca.key", "-addext=basicConstraints=CA:FALSE"]
        self.secrets = {
            "keys": self.keys,
            "tls": self.certify("tls", [*signed, f"-addext=subjectAltName=IP:{self.service_host}"]),
            "node-tls": self.certify("node-tls", signed),
        }
        scratch.await_redis(redis_host)
        (link,) = (word for word in self.container("node")["args"] if word.startswith("--coordinator="))
        self.link = self.local(link).replace("--coordinator", "--server")

    def certify(self, name: str, more: list[str]) -> dict[str, str]:
        key = ["-newkey=ec", "-pkeyopt=ec_paramgen_curve:P-256", "-noenc", f"-keyout={name}.key"]
        self.scratch.run(["openssl", "req", "-x509", *key, f"-subj=/CN={name}", f"-out={name}.crt", *more])
        entries = {"tls.crt": f"{name}.crt", "tls.key": f"{name}.key", "ca.crt": "ca.crt"}
        return {entry: (self.scratch.folder / file).read_text() for entry, file in entries.items()}

    def container(self, role: str) -> Json:
        return find(self.objects, "Pod", role)["spec"]["containers"][0]

    def local(self, text: str) -> str:
        return text.replace(SERVICE, self.service_host)

    def files_of(self, volume: Json) -> dict[str, str]:
        if "configMap" in volume:
            return find(self.objects, "ConfigMap", volume["configMap"]["name"].removeprefix(f"{RELEASE}-"))["data"]
        if "secret" not in volume:
            return {}
        entries = self.secrets[volume["secret"]["secretName"]]
        return {item["path"]: entries[item["key"]] for item in volume["secret"].get("items", [])} or entries

    def value_of(self, variable: Json, pod_name: str) -> str:
        source = variable.get("valueFrom", {})
        if secret := source.get("secretKeyRef"):
            return self.secrets[secret["name"]][secret["key"]]
        return {"metadata.name": pod_name}[source["fieldRef"]["fieldPath"]] if source else variable["value"]

    def launch(self, role: str, name: str, host: str, profile: Path = FILES / "seccomp.json") -> Pod:
        scratch, container = self.scratch, self.container(role)
        volumes = {it["name"]: it for it in find(self.objects, "Pod", role)["spec"]["volumes"]}
        places, files = {"0.0.0.0": host, "[::]": host}, []
        for mount in container["volumeMounts"]:
            volume = volumes[mount["name"]]
            folder = f"{self.name}/{'claims' if 'persistentVolumeClaim' in volume else name}/{mount['name']}"
            places[mount["mountPath"]] = str(scratch.directory(folder))
            for file, content in self.files_of(volume).items():
                files.append(scratch.write(f"{folder}/{file}", content).read_text())
        pattern = "|".join(map(re.escape, places))
        words = [self.local(re.sub(pattern, lambda found: places[found[0]], word)) for word in container["args"]]
        env = {variable["name"]: self.value_of(variable, name) for variable in container["env"]}
        # The root is read-only, so a pod with no volume there has no temporary folder.
        env["TMPDIR"] = places.get("/tmp", "/nonexistent")
        command: Words = [scratch.paddock, *words]
        is_confined = "seccompProfile" in container["securityContext"]
        process = scratch.start(
            f"{self.name}-{name}", scratch.confined(profile, command) if is_confined else command, env
        )
        return Pod(process, host, json.dumps([words, env, files]))

    def start(self, role: str, name: str, host: str = "") -> Pod:
        pod, container = self.launch(role, name, host or loopback()), self.container(role)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            target = container[probe]["httpGet"]
            self.scratch.await_answer(pod.process, f"http://{pod.host}:{ports[target['port']]}{target['path']}")
        return pod

    def call(self, *words: str, run: Json = None, key: str = "") -> subprocess.CompletedProcess[str]:
        """A command of an operator's."""
        env = {"PADDOCK_API_KEY": key or self.keys["api-key"]}
        if "https" in self.link:
            env |= {"PADDOCK_SERVER_CA": "ca.crt", "PADDOCK_CLIENT_CERT": "node-tls.crt"}
            env |= {"PADDOCK_CLIENT_KEY": "node-tls.key"}
        return self.scratch.attempt([self.scratch.paddock, *words, self.link, "--json"], json.dumps(run), env)

    def expect(self, status: str, run: Json, *flags: str) -> Json:
        ended = self.call("run", "-", *flags, run=run)
        result = json.loads(ended.stdout or "{}")
        assert result.get("status") == status, f"{run} was not {status}: {ended.stdout[:2000]}{ended.stderr}"
        return result
