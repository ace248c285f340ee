"""Runs programs, and ends those that it started."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

DEPLOY = Path(__file__).resolve().parent.parent
ROOT = DEPLOY.parent
FILES = DEPLOY / "chart/files"
PATH = os.pathsep.join([os.environ["PATH"], *map(str, sorted(ROOT.glob("target/tools/*/bin")))])
PATIENCE_SECONDS = 180
# Debian's number for `nobody`: the sandbox does not work for root.
NOBODY = 65534

Json = Any
Words = Sequence[str | Path]
T = TypeVar("T")

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def loopback() -> str:
    """An address of its own, on which a service can keep the ports that it has in a container."""
    return f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}.{1 + secrets.randbelow(254)}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(url: str) -> str:
    """Empty unless it is answered with success."""
    try:
        with direct.open(url, timeout=30) as reply:
            return reply.read().decode()
    except OSError:
        return ""


def until(what: str, look: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return found


def descendants(pid: int) -> list[Path]:
    try:
        children = [it for file in Path(f"/proc/{pid}/task").glob("*/children") for it in file.read_text().split()]
    except OSError:
        return []
    return [it for child in children for it in [Path(f"/proc/{child}"), *descendants(int(child))]]


class Scratch(ExitStack):
    """A folder, and the processes that work in it. If a check fails, their last words are shown."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        folder.chmod(0o755)
        self.env = {"PATH": PATH, "HOME": str(folder)}
        # Where another user can run it.
        self.paddock = Path(shutil.copy(os.environ.get("PADDOCK", ROOT / "target/debug/paddock"), folder / "paddock"))
        self.push(self.show_logs)

    def show_logs(self, failure: type[BaseException] | None, *_: object) -> None:
        for log in sorted(self.folder.glob("*.log")) if failure else []:
            print(f"-- {log.name}", *log.read_text().splitlines()[-8:], sep="\n", file=sys.stderr)

    def write(self, name: str, content: Json) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def directory(self, name: str) -> Path:
        path = self.folder / name
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o777)
        return path

    def attempt(
        self, words: Words, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            words,
            input=stdin,
            env={**self.env, **(env or {})},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def run(self, words: Words, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        ended = self.attempt(words, stdin, env)
        assert ended.returncode == 0, f"{' '.join(map(str, words))}\n{ended.stdout}{ended.stderr}"
        return ended.stdout

    def start(self, name: str, words: Words, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                words,
                env={**self.env, **(env or {})},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def confined(self, profile: Path, words: Words) -> Words:
        """The command as a container runs it: with no privilege, under a seccomp profile."""
        return [sys.executable, "-B", DEPLOY / "check/confine.py", profile, str(NOBODY), *words]

    def await_answer(self, process: subprocess.Popen[bytes], url: str) -> None:
        until(url, lambda: process.poll() is not None or get(url))
        assert process.poll() is None, f"the process behind {url} has exited"

    def await_redis(self, host: str) -> None:
        until("Redis", lambda: self.attempt(["redis-cli", "-h", host, "ping"]).returncode == 0)
