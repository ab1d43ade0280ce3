"""This module stands in for the servers that Voxline calls: an LLM, STT, TTS and SFUs."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import sound

QUESTION = "Is the garden open today?"
ANSWER = "It is open."


@dataclass
class Request:
    path: str
    authorization: str | None
    body: bytes


@dataclass
class Endpoint:
    url: str = ""
    transcript: str | None = QUESTION
    """Every transcription gives this text. With None, every one fails."""
    requests: list[Request] = field(default_factory=list)

    def flags(self):
        """Return the flags with which a server loads no model to listen or to answer."""
        return [
            *("--llm-url", f"{self.url}/v1", "--llm-model", "scripted"),
            *("--stt-url", f"{self.url}/v1", "--stt-model", "scripted", "--turn-model", "none"),
        ]

    def last(self, path):
        return [request for request in self.requests if request.path.endswith(path)][-1]

    def answer(self, request):
        """Return a status, a content type and a body."""
        self.requests.append(request)
        match request.path.strip("/").split("/"):
            case ["v1", "chat", "completions"] if delta := _chat(json.loads(request.body)):
                chunk = json.dumps({"choices": [{"delta": delta}]})
                return 200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n".encode()
            case ["v1", "audio", "transcriptions"] if self.transcript is not None:
                return 200, "application/json", json.dumps({"text": self.transcript}).encode()
            case ["v1", "audio", "speech"]:
                return 200, "audio/wav", sound.as_wav(sound.speech(0.5))
            case ["janus"]:
                refusal = {"janus": "error", "error": {"code": 403, "reason": "Unauthorized"}}
                refusal["transaction"] = json.loads(request.body)["transaction"]
                return 200, "application/json", json.dumps(refusal).encode()
            case [status, "whip"]:  # A room's name is the status with which it is refused.
                return int(status), "text/plain", b"No."
            case [_, "whep"]:
                return 404, "text/plain", b"Nobody publishes yet."
        return 500, "text/plain", b"This fails on purpose."


def _chat(request):
    """Return the model's next words or tool call, or None for a failure."""
    last, tools = request["messages"][-1], request.get("tools")
    if last["role"] == "tool":
        return {"content": last["content"]}
    if "fail" in last["content"]:
        return None
    if tools:
        goodbye = "goodbye" in last["content"]
        name = "end_call" if goodbye else tools[0]["function"]["name"]
        function = {"name": name, "arguments": "{}" if goodbye else '{"guests": 2, "hour": 19}'}
        return {"tool_calls": [{"index": 0, "id": name, "function": function}]}
    return {"content": ANSWER}


@contextlib.contextmanager
def scripted_endpoint():
    """Serve on a thread, so that the endpoint outlives each test's event loop."""
    endpoint = Endpoint()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_POST(self):
            # Voxline drops a request when it no longer needs the answer.
            with contextlib.suppress(ConnectionError):
                body = self.rfile.read(length := int(self.headers["Content-Length"]))
                if len(body) == length:
                    request = Request(self.path, self.headers["Authorization"], body)
                    self.reply(*endpoint.answer(request))

        def reply(self, status, content_type, body):
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield endpoint
        finally:
            server.shutdown()
