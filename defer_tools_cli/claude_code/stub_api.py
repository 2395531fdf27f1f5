"""A stub of the Messages API on loopback, which records what Claude Code sends."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from uuid import uuid4

Json = dict[str, Any]
Call = tuple[str, Json]


class Billed(NamedTuple):
    """An answer with the usage to report for it. Any other answer reports one token each way."""

    answer: Call | str | None
    usage: Json


# Given a request: the tool to call with its input, a text or None to end the turn with, or a status to fail with.
Script = Callable[[Json], Billed | Call | str | int | None]


@dataclass
class StubApi:
    """The stub's address, the bodies of its Messages requests, and any other paths that were posted to."""

    url: str = ""
    requests: list[bytes] = field(default_factory=list)
    other_paths: list[str] = field(default_factory=list)


@contextmanager
def stub_api(script: Script = lambda request: None) -> Iterator[StubApi]:
    """Serve the stub for the length of the block, answering each request as `script` says."""
    stub = StubApi()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.partition("?")[0] != "/v1/messages":
                stub.other_paths.append(self.path)
                self.send_error(404)
                return
            stub.requests.append(body)
            request = json.loads(body)
            answer = script(request)
            if isinstance(answer, int):
                self.send_error(answer)
                return
            if not isinstance(answer, Billed):
                answer = Billed(answer, {"input_tokens": 1, "output_tokens": 1})
            reply = _stream(request["model"], answer.answer, answer.usage)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, format: str, *args: Any) -> None:
            """Stay off the terminal."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        stub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield stub
        finally:
            server.shutdown()


def _stream(model: str, answer: Call | str | None, usage: Json) -> bytes:
    """The server-sent events of a reply with one text or one tool call."""
    call = answer if isinstance(answer, tuple) else None
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": answer if isinstance(answer, str) else "ok"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    events: Json = {
        "message_start": {"message": message | {"content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        "message_stop": {},
    }
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in events.items()
    ).encode()
