"""Many clients at once, of whom some leave, read slowly or send nonsense.

    python3 -m tests.server.soak --seconds 300

Each finished reply must equal its run alone, and the server's memory must be flat.
"""

import argparse
import http.client
import json
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.server.serving import (
    CHAT,
    COMPLETIONS,
    ENDLESS,
    TINY,
    Response,
    Server,
    events,
    model_copy,
    post,
    serving,
    wait_until,
)

ROUNDS = 6
WARM_UP_ROUNDS = 2
# The allocator keeps some freed memory, and how much varies with the threads' timing.
MOST_GROWTH_MIB = 16

TOOL = {
    "name": "pick",
    "parameters": {"properties": {"colour": {"enum": ["red", "green"]}}},
}
NONSENSE = [
    b"\x16\x03\x01\x02\x00\x01\r\n",
    post(b'{"messages": ['),
    post({"messages": [{"role": "king", "content": "Hi"}]}),
    post({"prompt": [-1]}, COMPLETIONS),
    post({"prompt": "a", "temperature": -1}, COMPLETIONS),
    b"POST /v1/completions HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n",
    b"POST /v1/completions HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\n",
    b"GET /health HTTP/1.1\r\n" + b"A: b\r\n" * 6000,
]


def make_request(number: int) -> tuple[str, dict[str, Any]]:
    """Requests share their first pages in three groups."""
    rules = f"Rules {number % 3}. " * 16
    question = f"Question {number}" + "?" * (number * 7 % 50)
    fields: dict[str, Any] = {
        "seed": number,
        "temperature": 1,
        "max_tokens": 4 + number * 5 % 60,
    }
    if number % 6 == 0:
        return COMPLETIONS, fields | {"prompt": rules + question}
    messages = [
        {"role": "system", "content": rules},
        {"role": "user", "content": question},
    ]
    kinds: list[dict[str, Any]] = [
        {"n": 2},
        {"logprobs": True, "top_logprobs": 2},
        {"enable_thinking": True, "max_thinking_tokens": 3},
        {"response_format": {"type": "json_object"}},
        {"tools": [{"type": "function", "function": TOOL}], "tool_choice": "required"},
    ]
    return CHAT, fields | {"messages": messages} | kinds[number % 6 - 1]


def gist(chunks: list[Any]) -> dict[tuple[int, str], str]:
    """What a response says, in a form that is the same whether it was streamed or not."""
    said: dict[tuple[int, str], str] = {}
    for choice in (choice for chunk in chunks for choice in chunk["choices"]):
        message = choice.get("message") or choice.get("delta") or {}
        functions = [call["function"] for call in message.get("tool_calls", [])]
        tokens = (choice["logprobs"] or {}).get("content", [])
        for part, text in {
            "answer": choice.get("text") or message.get("content"),
            "thinking": message.get("reasoning_content"),
            "calls": "".join(f.get("name", "") + f["arguments"] for f in functions),
            "tokens": "".join(map(json.dumps, tokens)),
            "finish": choice["finish_reason"],
        }.items():
            key = (choice["index"], part)
            said[key] = said.get(key, "") + (text or "")
    return said


@dataclass
class Case:
    path: str
    fields: dict[str, Any]
    alone: dict[tuple[int, str], str]


def read_slowly(connection: socket.socket) -> Response:
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        body = b""
        while part := response.read(2048):
            body += part
            time.sleep(0.03)
        return Response(response.status, response.headers, body)


def act(server: Server, cases: list[Case], chance: random.Random) -> str:
    """One client's connection. It gives the kind of thing that happened."""
    kind = chance.choice(["whole", "streamed", "slow", "left", "cut", "nonsense"])
    case = chance.choice(cases)
    stream = kind == "streamed" or (kind != "whole" and chance.random() < 0.7)
    request = post(case.fields | {"stream": stream}, case.path)
    if kind == "nonsense":
        status = server.send(chance.choice(NONSENSE)).status
        assert status in (400, 413, 431), status
    elif kind == "cut":
        server.connect(request[: chance.randrange(len(request))]).close()
    elif kind == "left":
        with server.connect(
            chance.choice([request, post(ENDLESS | {"stream": stream})])
        ):
            time.sleep(chance.random() * 0.2)
    else:
        with server.connect(request) as connection:
            response = (
                read_slowly(connection) if kind == "slow" else Response.read(connection)
            )
        if response.status == 429:
            return "busy"
        assert response.status == 200, response
        said = gist(events(response.body) if stream else [response.json()])
        assert said == case.alone, f"{case.fields} gave {said}, and alone {case.alone}"
    return kind


def run_round(
    server: Server, cases: list[Case], number: int, clients: int, seconds: float
) -> Counter[str]:
    deadline = time.monotonic() + seconds

    def client(seed: int) -> Counter[str]:
        chance = random.Random(seed)
        done = Counter([act(server, cases, chance)])
        while time.monotonic() < deadline:
            done[act(server, cases, chance)] += 1
        return done

    with ThreadPoolExecutor(clients) as pool:
        seeds = range(number * clients, (number + 1) * clients)
        return sum(pool.map(client, seeds), Counter[str]())


def resident_mib_at_rest(server: Server, descriptors: int) -> float:
    """It first waits for the server to let go of every reply, page and connection."""
    process = Path(f"/proc/{server.process.pid}")
    for gauge in ("replies", "running_streams", "waiting_streams"):
        wait_until(lambda: server.metric(gauge) == 0)  # noqa: B023
    wait_until(lambda: server.metric("device_pages") == server.metric("kept_pages"))
    wait_until(lambda: len(list((process / "fd").iterdir())) <= descriptors)
    return (
        int((process / "status").read_text().partition("VmRSS:")[2].split()[0]) / 1024
    )


def soak(
    seconds: float, clients: int = 200, model: Path = TINY, device: str = "cpu"
) -> Counter[str]:
    with (
        model_copy(model) as folder,
        serving(folder, "--kept-tokens", "1024", device=device) as server,
    ):
        cases = []
        for path, fields in map(make_request, range(36)):
            cases.append(
                Case(path, fields, gist([server.send(post(fields, path)).json()]))
            )
        descriptors = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

        total = Counter[str]()
        sizes = []
        for number in range(ROUNDS):
            done = run_round(server, cases, number, clients, seconds / ROUNDS)
            total += done
            sizes.append(resident_mib_at_rest(server, descriptors))
            print(f"{sizes[-1]:.1f} MiB after {dict(sorted(done.items()))}", flush=True)
        growth = sizes[-1] - sizes[WARM_UP_ROUNDS - 1]
        assert growth <= MOST_GROWTH_MIB, f"memory grew by {growth:.1f} MiB"
        return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--model", type=Path, default=TINY, help="a model's folder")
    parser.add_argument("--device", default="cpu")
    print(f"Passed: {dict(soak(**vars(parser.parse_args())))}")
