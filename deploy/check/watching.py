"""Runs every query of the dashboard, the alerts and the autoscaler on a Prometheus that scraped a farm at work."""

import json
import math
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from cluster import NAMESPACE, RELEASE, cluster_in, find
from pods import Farm
from programs import FILES, Json, Scratch, descendants, free_port, get, until
from shop import Shop

JOB = f"{RELEASE}-metrics"
VARIABLES = {"$job": JOB, "$namespace": ".*", "$__rate_interval": "1m", "$__range": "1h"}
# Results are stored too soon for a scrape to be sure to see one wait.
MAY_STAY_ZERO = "paddock_record_lag_seconds"


class Prometheus:
    def __init__(self, scratch: Scratch, objects: list[Json], hosts: list[str]) -> None:
        """It scrapes as the operator would for the ServiceMonitor, but faster."""
        monitor, service = find(objects, "ServiceMonitor", "metrics")["spec"], find(objects, "Service", "metrics")
        assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        (endpoint,) = monitor["endpoints"]
        (port,) = (it["port"] for it in service["spec"]["ports"] if it["name"] == endpoint["port"])
        targets = {"targets": [f"{host}:{port}" for host in hosts], "labels": {"namespace": NAMESPACE}}
        job = {"job_name": service["metadata"]["name"], "metrics_path": endpoint["path"], "static_configs": [targets]}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(scratch.write("rules.json", find(objects, "PrometheusRule", "metrics")["spec"]))],
            "scrape_configs": [job],
        }
        self.address, self.began = f"127.0.0.1:{free_port()}", time.time()
        flags = [f"--config.file={scratch.write('prometheus.json', config)}", f"--web.listen-address={self.address}"]
        scratch.await_answer(scratch.start("prometheus", ["prometheus", *flags]), f"http://{self.address}/-/ready")

    def ask(self, path: str, **parameters: object) -> Json:
        reply = get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}")
        assert reply, f"Prometheus refuses {parameters}"
        return json.loads(reply)["data"]

    def sees(self, query: str) -> None:
        until(query, lambda: self.ask("query", query=query)["result"])

    def history(self, query: str) -> list[float]:
        found = self.ask("query_range", query=query, start=self.began, end=time.time(), step=0.5)["result"]
        return [float(value) for series in found for _, value in series["values"] if math.isfinite(float(value))]

    def rules(self) -> list[Json]:
        return [rule for group in self.ask("rules")["groups"] for rule in group["rules"]]

    def raises(self, alert: str) -> None:
        until(alert, lambda: any(rule["name"] == alert and rule["alerts"] for rule in self.rules()))


def work(farm: Farm, shop: Shop, prometheus: Prometheus) -> None:
    node, page = farm.start("node", "first"), {"url": shop.url}
    farm.expect("passed", page, "--request-id=once")
    # A histogram appears with its first sample, and has a rate only from then on.
    prometheus.sees(
        "paddock_step_seconds_count and on () paddock_budget_used_ratio_count and on () count(up == 1) == 2"
    )
    farm.expect("passed", page, "--request-id=once")
    farm.expect("failed", page | {"steps": [{"click": {"css": "button"}}]})
    farm.expect("failed", page | {"steps": [{"wait": "10s"}], "budget": {"time": "1s"}})
    farm.expect("blocked", page | {"sites": ["127.0.0.1"], "steps": [{"click": {"text": "Elsewhere"}}]})
    assert farm.call("run", "-", run=page, key="a key that nobody issued").returncode
    farm.expect("passed", page | {"goal": "Open the details"})
    payment = page | {"effect_key": "order", "steps": [{"click": {"role": "button", "name": "Pay now"}}]}
    for _ in range(2):
        farm.expect("unknown", payment)
    assert shop.payments == 1
    prometheus.raises("PaddockEffectUnknown")

    # The node's child is a browser, which leads a process group.
    os.killpg(int(descendants(node.process.pid)[0].name), signal.SIGKILL)
    farm.expect("passed", page)
    prometheus.sees('paddock_browser_restarts_total{cause="lost"} > 0')

    with ThreadPoolExecutor() as pool:
        run = pool.submit(farm.expect, "passed", {"url": f"{shop.url}/held"})
        try:
            until("the run", shop.holding.is_set)
            prometheus.sees("paddock_runs_running > 0")
            node.process.kill()
        finally:
            shop.release.set()
        prometheus.raises("PaddockNoNodes")
        assert farm.call("fleet", "pause", "--site=example.com").returncode == 0
        prometheus.raises("PaddockLongPause")
        node = farm.start("node", "second")
        run.result()
    prometheus.sees("paddock_leases_lost_total > 0 and paddock_runs_live == 0")
    node.process.terminate()
    node.process.wait()


def check_dashboard(prometheus: Prometheus) -> None:
    dashboard = json.loads((FILES / "dashboard.json").read_text())

    def filled(query: str) -> str:
        return re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query)

    for variable in (it for it in dashboard["templating"]["list"] if it["type"] == "query"):
        series, label = filled(variable["query"]).removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
        assert prometheus.ask(f"label/{label}/values", **{"match[]": series}), f"{variable['name']} has no values"
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            query = filled(target["expr"])
            values = prometheus.history(query)
            assert any(values) or (values and MAY_STAY_ZERO in query), f"{panel['title']} shows nothing: {query}"
            for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
                assert f"by ({label})" in query or f", {label})" in query, f"{panel['title']} has no label {label}"


def check_alerts(prometheus: Prometheus) -> None:
    """An alert on a misspelt name or label would be quiet for ever, so each selector must match real series."""
    for rule in prometheus.rules():
        assert rule["health"] == "ok", rule
        prometheus.history(rule["query"])
        selectors = re.findall(r"\w+{[^}]*}", rule["query"])
        assert selectors and all(JOB in selector for selector in selectors), rule["query"]
        for selector in selectors:
            choices = re.search(r'=~"([^"]*)"', selector)
            for one in [selector.replace(choices[1], it) for it in choices[1].split("|")] if choices else [selector]:
                assert prometheus.history(one), f"{rule['name']}: nothing matches {one}"


def check(scratch: Scratch) -> None:
    shop = Shop(scratch)
    model = {"model": "scripted", "model-url": f"{shop.url}/v1", "model-price": "1/1", "model-zero-retention": True}
    values = {
        "tls": {"secretName": "", "inClear": True},
        "settings": {"allow-private": ["localhost"]},
        "coordinator": {"settings": model},
        "node": {"slots": 2},
        "autoscaling": {"enabled": True, "prometheusUrl": "http://prometheus:9090"},
        "monitoring": {"serviceMonitor": True, "rules": True},
    }
    objects = cluster_in(scratch).install(values)
    farm = Farm(scratch, objects)
    coordinators = [farm.start("coordinator", "one", farm.service_host), farm.start("coordinator", "two")]
    prometheus = Prometheus(scratch, objects, [pod.host for pod in coordinators])
    prometheus.sees("count(up == 1) == 2")
    work(farm, shop, prometheus)
    check_dashboard(prometheus)
    check_alerts(prometheus)
    (trigger,) = find(objects, "ScaledObject", "node")["spec"]["triggers"]
    assert max(prometheus.history(trigger["metadata"]["query"])) == 1, "one run at a time is counted once"

    farm.redis.kill()
    prometheus.raises("PaddockRedisAway")
    for pod in coordinators:
        pod.process.kill()
    prometheus.raises("PaddockDown")
