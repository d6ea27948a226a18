"""An instant loopback mock of both of pdl-taskmaster's APIs. Prints its URL, and ends with its standard input."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from pdl_taskmaster.providers.live_stub import LiveStubWorker


def decide(question):
    """The answer that sends the peer down its shortest path."""
    choices = question["choices"]
    choice = "STANDARD_EXECUTION" if "STANDARD_EXECUTION" in choices else choices[0]
    return {"choice": choice, "confidence": 1, "probabilities": {choice: 1}}


def reply(body):
    request = json.loads(body)
    if "questions" in request:
        return {"answers": {name: decide(question) for name, question in request["questions"].items()}}
    operation = re.search(r'operation\\*": ?\\*"(\w+)', body)[1]
    text = LiveStubWorker().call(SimpleNamespace(operation=operation)).text
    return {"status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}]}


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.dumps(reply(self.rfile.read(int(self.headers["content-length"])).decode())).encode()
        self.send_response(200)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
