"""A site for the farm to work on, and a scripted model at /v1."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from programs import Json, Scratch

PAGE = """<!doctype html><title>Shop</title><h1>Shop</h1>
<form method=post action=/pay><button>Pay now</button></form>
<button onclick="this.textContent = 'Opened'">Details</button>
<a href="http://localhost:{port}/">Elsewhere</a>"""


def answer(request: Json) -> Json:
    texts = [
        it["content"] if isinstance(it["content"], str) else it["content"][0]["text"] for it in request["messages"]
    ]
    role = texts[0].split()[3]
    if role == "planner":
        return {"plan": ["Open the details"]}
    if role == "checker":
        return {"reasoning": "They are open.", "steps": [True], "met": True, "held_before": False}
    clicks = [{"action": "click", "ref": ref} for ref in re.findall(r'\[(e\d+)\] button "Details"', texts[-1])]
    return {"reasoning": "There is the button.", "actions": clicks, "expect": "It says Opened", "done": True}


class Shop(ThreadingHTTPServer):
    """It takes each payment and drops the connection. /held answers only once `release` is set."""

    def __init__(self, scratch: Scratch) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.payments = 0
        self.holding, self.release = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        scratch.callback(self.shutdown)

    def handle_error(self, *_: object) -> None:
        """A node that is killed leaves its connections broken."""


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def log_message(self, *_: object) -> None:
        pass

    def reply(self, kind: str, body: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        if self.path == "/held":
            self.server.holding.set()
            self.server.release.wait()
        self.reply("text/html", PAGE.format(port=self.server.server_port))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/pay":
            self.server.payments += 1
            return
        choice = {"message": {"content": json.dumps(answer(json.loads(body)))}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        self.reply("application/json", json.dumps({"choices": [choice], "usage": usage}))
