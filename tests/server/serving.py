"""Starts `glyd serve` on a free port of loopback, and speaks plain HTTP to it."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GLYD = ROOT / "build/glyd"
TINY = ROOT / "tests/data/chat_model"
TOOLS_TEMPLATE = ROOT / "tests/bindings/tools_template.jinja"
LOOPBACK = "127.0.0.1"
CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
PATIENCE = 120  # seconds, for what should happen at once

HELLO = [{"role": "user", "content": "Hello"}]
# The tiny model's copies have a context that this takes minutes to fill.
ENDLESS = {"messages": HELLO, "logit_bias": {ord("a"): 100}}


@contextmanager
def model_copy(source: Path = TINY, template: str | None = None) -> Iterator[Path]:
    """A model called "small", by default with the template that has tools and thinking."""
    with tempfile.TemporaryDirectory(prefix="private") as parent:
        folder = Path(parent, "small")
        folder.mkdir()
        for file in source.iterdir():
            if file.name not in ("config.json", "chat_template.jinja"):
                (folder / file.name).symlink_to(file.resolve())
        config = json.loads((source / "config.json").read_text())
        if source == TINY:
            config["max_position_embeddings"] = 1 << 18
        (folder / "config.json").write_text(json.dumps(config))
        if template is None:
            shutil.copy(TOOLS_TEMPLATE, folder / "chat_template.jinja")
        elif template:
            (folder / "chat_template.jinja").write_text(template)
        yield folder


def environment(**variables: str) -> dict[str, str]:
    kept = {name: text for name, text in os.environ.items() if name != "GLYD_API_KEY"}
    return kept | variables


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def post(fields: dict[str, Any] | bytes, path: str = CHAT, more: str = "") -> bytes:
    """A request's bytes. `more` is whole lines of headers."""
    body = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    return f"{head}{more}\r\n".encode() + body


def events(body: bytes) -> list[Any]:
    """The chunks of a stream, which must be complete."""
    *chunks, done, rest = body.decode().split("\n\n")
    assert (done, rest) == ("data: [DONE]", ""), (done, rest)
    return [json.loads(chunk.removeprefix("data: ")) for chunk in chunks]


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @staticmethod
    def read(connection: socket.socket) -> "Response":
        with closing(http.client.HTTPResponse(connection)) as response:
            response.begin()
            return Response(response.status, response.headers, response.read())

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    key: str = ""  # for the metrics

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/v1"

    def connect(self, first_bytes: bytes = b"") -> socket.socket:
        connection = socket.create_connection((LOOPBACK, self.port), PATIENCE)
        connection.sendall(first_bytes)
        return connection

    def send(self, request: bytes) -> Response:
        with self.connect(request) as connection:
            return Response.read(connection)

    def get(self, path: str, more: str = "", host: str = "localhost") -> Response:
        return self.send(f"GET {path} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n".encode())

    def metric(self, name: str) -> float:
        text = self.get("/metrics", f"Authorization: Bearer {self.key}\r\n").body
        lines = [line.split() for line in text.decode().splitlines() if line[0] != "#"]
        return float(dict(lines)[f"glyd_{name}"])


@contextmanager
def serving(
    model: Path, *flags: str, device: str = "cpu", **variables: str
) -> Iterator[Server]:
    command = [str(GLYD), "serve", str(model), "--port", "0", "--device", device]
    if (model / "model.safetensors").resolve().parent == TINY:
        command += ["--threads", "1"]
    with subprocess.Popen(
        [*command, *flags],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(**variables),
    ) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            assert line.endswith("/v1\n"), f"the server did not start: {line}"
            port = int(line.removesuffix("/v1\n").rpartition(":")[2])
            yield Server(process, port, variables.get("GLYD_API_KEY", ""))
        finally:
            process.kill()
