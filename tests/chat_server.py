"""A mock chat endpoint on loopback, with the documented quirks of real servers."""

import json
import math
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Each server's limits. A missing key means that it has no such quirk.
QUIRKS = {
    "openai": {},
    "openai-reasoning": {"no_max_tokens": True, "no_logprobs": True, "no_temperature": True},
    "azure": {"top_logprobs": 5},
    "vllm": {"no_greedy_n": True},
    "ollama": {"ignores_n": True, "ignores_max_completion_tokens": True},
    "llama.cpp": {"slots": 4},
    "no-schema": {"no_schema": True},
}


def build_error(status, message, **headers):
    return status, {"error": {"message": message}}, headers


def build_token(token, probability=1.0, **alternatives):
    pairs = {token: probability, **alternatives}.items()
    entries = [{"token": text, "logprob": math.log(value)} for text, value in pairs]
    return {**entries[0], "top_logprobs": entries}


class ChatServer(ThreadingHTTPServer):
    """Gives `yes` a probability of 0.8 for a text with "rude" in it, and of 0.2 otherwise.

    Attributes:
        requests: The headers and body of each request.
        intercept: Maps a request's body to a response, or to None for the default one.
        logprobs: `classes`, `unrelated` if the top tokens are none of the classes, or None.
    """

    def __init__(self, quirks, logprobs):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.quirks, self.logprobs, self.intercept = quirks, logprobs, lambda body: None
        self.requests, self.sample_counts, self.lock = [], {}, threading.Lock()
        self.in_flight = self.max_in_flight = self.delay = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def find_rejection(self, body):
        quirks, count = self.quirks, body.get("n", 1)
        checks = {
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.": (
                quirks.get("no_max_tokens") and "max_tokens" in body
            ),
            "Unsupported parameter: 'logprobs'": quirks.get("no_logprobs") and "logprobs" in body,
            "Unsupported parameter: 'top_p'": quirks.get("no_temperature") and "top_p" in body,
            "Invalid value for 'top_logprobs'": (
                body.get("top_logprobs", 0) > quirks.get("top_logprobs", 20)
            ),
            "n must be 1 when using greedy sampling": (
                quirks.get("no_greedy_n") and count > 1 and body.get("temperature") == 0
            ),
            "n_cmpl cannot be greater than the number of slots": count > quirks.get("slots", 128),
            "response_format is unavailable": quirks.get("no_schema") and "response_format" in body,
        }
        return next((message for message, is_violated in checks.items() if is_violated), None)

    def build_choice(self, body):
        text = body["messages"][-1]["content"]
        with self.lock:
            index = self.sample_counts[text] = self.sample_counts.get(text, 0) + 1
        likely, unlikely = ("yes", "no") if "rude" in text else ("no", "yes")
        label, other = (likely, unlikely) if index % 5 else (unlikely, likely)
        choice = {"message": {"content": f'{{"label": "{label}"}}'}, "finish_reason": "stop"}
        if body.get("logprobs") and self.logprobs:
            probability = 0.8 if label == likely else 0.2
            token = build_token(label, probability, **{other: 1 - probability})
            if self.logprobs == "unrelated":
                token = build_token(label, 0.01, The=0.9)
            choice["logprobs"] = {"content": [build_token('{"label": "'), token, build_token('"}')]}
        return choice

    def build_response(self, body):
        if response := self.intercept(body):
            return response
        if message := self.find_rejection(body):
            return build_error(400, message)
        count = 1 if self.quirks.get("ignores_n") else body.get("n", 1)
        choices = [self.build_choice(body) for _ in range(count)]
        return 200, {"choices": choices, "usage": {"prompt_tokens": 50, "completion_tokens": 5}}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((self.headers, body))
            server.in_flight += 1
            server.max_in_flight = max(server.max_in_flight, server.in_flight)
        time.sleep(server.delay)
        status, content, headers = server.build_response(body)
        with server.lock:
            server.in_flight -= 1
        self.send_response(status if self.path == "/v1/chat/completions" else 404)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def start_chat_server(name="openai", logprobs="classes"):
    with ChatServer(QUIRKS[name], logprobs) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
