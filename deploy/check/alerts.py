"""Each alert has a case in which it alone fires, and one close to it in which nothing does."""

import re

from programs import FILES, ROOT, Scratch

Series = dict[str, str]
MINUTES = 70


def level(value: float) -> str:
    return f"{value}+0x{MINUTES}"


def rising(each_minute: float) -> str:
    return f"0+{each_minute}x{MINUTES}"


def lately(before: float, now: float, minutes: int) -> str:
    return f"{before}+0x{MINUTES - minutes - 1} {now}+0x{minutes}"


def of(instance: str, name: str, values: str, job: str = "paddock", **labels: str) -> Series:
    pairs = ",".join(f'{key}="{value}"' for key, value in {"job": job, "instance": instance, **labels}.items())
    return {f"{name if name == 'up' else 'paddock_' + name}{{{pairs}}}": values}


def both(name: str, values: str, **labels: str) -> Series:
    """With two coordinators, a `sum` in place of a `max`, or the reverse, is off by two. The cases are closer."""
    return of("a", name, values, **labels) | of("b", name, values, **labels)


def ended(status: str, reason: str, each_minute: float) -> Series:
    return both("runs_ended_total", rising(each_minute), status=status, reason=reason)


def over_budget(each_minute: float) -> Series:
    exhausted = both("budgets_exhausted_total", rising(each_minute), budget="time")
    return exhausted | ended("failed", "BUDGET_TIME", each_minute)


def away(dependency: str, minutes: int) -> Series:
    return of("a", "dependency_up", lately(1, 0, minutes), dependency=dependency)


HEALTHY = (
    both("up", level(1))
    | both("dependency_up", level(1), dependency="redis")
    | both("dependency_up", level(1), dependency="store")
    | both("nodes", level(4), state="ready")
    | both("runs_queued", level(3))
    | both("pauses", level(0))
    | ended("passed", "", 100)
    # Another farm's trouble is not this one's.
    | of("c", "up", level(0), job="other")
    | of("c", "effects_unknown", level(9), job="other")
)
NO_NODES = both("nodes", level(0), state="ready")
LONG_WAIT = both("queue_oldest_wait_seconds", level(130))
IDLE = ended("passed", "", 0)

# The firing case comes first.
CASES: dict[str, list[Series]] = {
    "PaddockDown": [both("up", lately(1, 0, 3)), of("a", "up", lately(1, 0, 3))],
    "PaddockCoordinatorDown": [of("a", "up", lately(1, 0, 6)), of("a", "up", lately(1, 0, 4))],
    "PaddockRedisAway": [away("redis", 2), away("redis", 0)],
    "PaddockStoreAway": [away("store", 3), away("store", 1)],
    "PaddockRecordsLate": [both("record_lag_seconds", level(it)) for it in (70, 50)],
    "PaddockNoNodes": [NO_NODES, NO_NODES | both("runs_queued", level(0)), of("a", "nodes", level(0), state="ready")],
    "PaddockQueueSlow": [
        LONG_WAIT,
        both("queue_oldest_wait_seconds", level(110)),
        LONG_WAIT | both("pauses", lately(0, 1, 10)),
    ],
    "PaddockQueueFull": [of("a", "refusals_total", it, reason="QUEUE_FULL") for it in (rising(1), lately(0, 9, 3))],
    "PaddockLongPause": [both("pauses", lately(0, 1, it)) for it in (61, 50)],
    "PaddockNodesPressed": [both("nodes", level(it), state="pressed") for it in (2, 1)],
    "PaddockLeasesLost": [both("leases_lost_total", lately(0, it, 5)) for it in (12, 8)],
    "PaddockBrowsersCrashing": [
        both("browser_restarts_total", lately(0, 2, 5), cause="lost"),
        both("browser_restarts_total", lately(0, 1, 5), cause="lost"),
        both("browser_restarts_total", rising(9), cause="age"),
    ],
    "PaddockEffectUnknown": [both("effects_unknown", lately(0, 1, it)) for it in (6, 2)],
    "PaddockRepeatsStopped": [both("repeats_stopped_total", rising(1), by=it) for it in ("gate", "request_id")],
    "PaddockRunsErroring": [
        ended("error", "NODE_LOST", 6),
        ended("error", "NODE_LOST", 4),
        ended("failed", "CHECK_FAILED", 50),
        IDLE | ended("error", "NODE_LOST", 0.2),
    ],
    "PaddockBudgetsExhausted": [over_budget(30), over_budget(20), IDLE | over_budget(0.2)],
    "PaddockSpendHigh": [both("model_spend_usd_total", rising(it), role="actor") for it in (0.25, 0.2)],
    "PaddockKeysRefused": [
        both("refusals_total", rising(40), reason="UNAUTHENTICATED"),
        both("refusals_total", rising(20), reason="UNAUTHENTICATED"),
        both("refusals_total", rising(400), reason="EGRESS"),
    ],
}


def check(scratch: Scratch) -> None:
    rules = FILES / "alerts.yaml"
    scratch.run(["promtool", "check", "rules", rules])
    names = re.findall(r"alert: (\w+)", rules.read_text())
    assert names == list(CASES) and all(len(cases) > 1 for cases in CASES.values()), "each alert needs its cases"
    entries = re.findall(r"^## (Paddock\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert names == entries, "docs/runbook.md needs an entry for each alert, in their order"
    tests = [
        {
            "name": f"{name} {'stays quiet' if is_quiet else 'fires'}",
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in (HEALTHY | case).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{MINUTES}m",
                    "exp_samples": [] if is_quiet else [{"labels": f'{{alertname="{name}"}}', "value": 1}],
                }
            ],
        }
        for name, cases in CASES.items()
        for is_quiet, case in enumerate(cases)
    ]
    scratch.run(
        ["promtool", "test", "rules", scratch.write("tests.json", {"rule_files": [str(rules)], "tests": tests})]
    )
