"""The worker that times `glyd serve` with a full batch of streaming clients, beside the C API."""

import http.client
import json
import os
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from .commands import ROUNDS
from .setting import Setting
from .workers import Answer, Task, glyd, miss

CLIENTS = 64
WARM_UP_STEPS = 8
TIMED_STEPS = 128
# `glyd bench` times steps 9 to 40, so it starts this much later to have the same mean context.
LATER_START = (TIMED_STEPS - 32) // 2

# The sampling of `glyd bench`.
FIELDS = {"temperature": 0.8, "top_p": 0.95, "top_k": 0, "min_p": 0, "seed": 1}
FIELDS |= {"repetition_penalty": 1, "ignore_eos": True, "stream": True}


class WrongReply(Exception):
    pass


def stream(port: int, fields: dict[str, Any]) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/v1/completions", json.dumps(fields))
        return connection.getresponse().read()


def time_burst(port: int, context: int, steps: int, chance: random.Random) -> float:
    """The milliseconds until every client has its reply. No two prompts share a page."""
    fields = FIELDS | {"max_tokens": steps, "stream_options": {"include_usage": True}}
    prompts = [chance.choices(range(256), k=context) for _ in range(CLIENTS)]
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        bodies = list(pool.map(lambda p: stream(port, fields | {"prompt": p}), prompts))
    milliseconds = 1e3 * (time.perf_counter() - start)
    for body in bodies:
        if b'"completion_tokens":%d,' % steps not in body or b"[DONE]" not in body:
            raise WrongReply(body[-200:].decode(errors="replace"))
    return milliseconds


def time_steps(port: int, context: int) -> list[float]:
    """Long bursts less short ones, which leaves out the prompts and the connecting."""
    chance = random.Random(1)
    samples = []
    for _ in range(1 + ROUNDS):
        short = time_burst(port, context, WARM_UP_STEPS, chance)
        long = time_burst(port, context, WARM_UP_STEPS + TIMED_STEPS, chance)
        samples.append((long - short) / TIMED_STEPS)
    return samples[1:]


def serving(task: Task, setting: Setting) -> Answer:
    model, context = task.cell.model, int(task.cell.sizes["context"])
    if not (setting.scratch / model / "tokenizer.json").exists():
        return miss("unsupported", "it needs a tokenizer.json beside the config")

    words = ["--no-baselines", "--cases", "batches", "--sequences", str(CLIENTS)]
    words += ["--step-context", str(context + LATER_START)]
    words += ["--seconds", str(task.job["profile"]["seconds"])]
    report = glyd("bench", task, setting, *words)
    direct = report.get("records", [report])[-1]
    if direct["status"] != "ok":
        return miss(direct["status"], direct["reason"])

    command = [str(setting.build / "glyd"), "serve", model, "--port", "0"]
    command += ["--draft", "none"]
    with subprocess.Popen(
        [*command, "--device", setting.device, *task.job["flags"]],
        cwd=setting.scratch,
        env={name: text for name, text in os.environ.items() if name != "GLYD_API_KEY"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            if not server.stdout or not (line := server.stdout.readline()):
                return miss("failed", f"glyd serve ended with {server.wait()}")
            port = int(line.removesuffix("/v1\n").rpartition(":")[2])
            samples = time_steps(port, context)
        except WrongReply as ending:
            return miss("wrong_result", f"a reply ended with {ending}")
        except (OSError, http.client.HTTPException) as error:
            return miss("failed", f"a connection to glyd serve failed: {error}")
        finally:
            server.terminate()
    return {"samples": samples, "of_c_api": direct["ms"] / statistics.median(samples)}
