"""A chat endpoint that calls tools, which no model that is small enough for these tests does."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.endpoints import events

STORY = (
    "Once upon a time a dragon lived beside a quiet lake. Every morning it counted the boats. "
    "One day a small red boat came over the water, and in it sat a girl with a basket of apples. "
    "She was not afraid at all. They talked until the sun went down behind the mountains."
)


def _delta(request):
    *earlier, last = request["messages"]
    asked = last["content"].lower()
    if last["role"] == "tool":
        return {"content": f"The weather there is {last['content']} today."}
    if "weather" in asked and request.get("tools"):
        function = {
            "name": request["tools"][0]["function"]["name"],
            "arguments": '{"city": "Paris"}',
        }
        return {"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}
    if "story" in asked:
        return {"content": STORY}
    if "instructions" in asked:
        return {"content": earlier[0]["content"]}
    return {"content": "The capital of France is Paris." if "france" in asked else "I see."}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(events(*self.server.script(request)).body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_llm(script=lambda request: [_delta(request)]):
    """It has threads of its own, since `serving` blocks while the server warms the LLM up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script = script
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
