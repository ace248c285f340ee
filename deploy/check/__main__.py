"""Checks what is in deploy/, with real programs on loopback. Arguments choose among the parts."""

import sys
import tempfile
import time
from pathlib import Path

import alerts
import chart
import compose
import watching
from programs import Scratch

PARTS = {"compose": compose.check, "alerts": alerts.check, "chart": chart.check, "watching": watching.check}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"{', '.join(unknown)}: the parts are {', '.join(PARTS)}")
with tempfile.TemporaryDirectory(prefix="paddock-") as folder, Scratch(Path(folder)) as scratch:
    for name in sys.argv[1:] or PARTS:
        began = time.monotonic()
        PARTS[name](scratch)
        print(f"{name}: passed in {time.monotonic() - began:.0f} s", flush=True)
