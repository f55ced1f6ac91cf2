"""What the peers share: the harness's jobs, its inputs, and how a figure is checked and timed.

Usage: python -m bench.peers.NAME GLYD_GENERATE DEVICE. bench/harness/workers.py has the jobs' form.
"""

import json
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = dict[str, Any]
Answer = dict[str, Any]


class Miss(Exception):
    """A job's status and its reason."""


def device_name() -> str:
    return sys.argv[2]


def generator() -> str:
    return sys.argv[1]


def generate_into(array: Any, kind: str, first: int, second: int) -> None:
    """Fills a NumPy array from the generator that Glyd's own side uses."""
    command = [generator(), kind, str(first), str(second)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        stream: Any = child.stdout
        if stream.readinto(array) != array.nbytes:
            raise Miss("failed", f"the generator did not give its {kind}")


def require_room(tokens: int, context: int) -> None:
    if tokens > context:
        raise Miss(
            "unsupported", f"it takes {tokens} tokens, and the context is {context}"
        )


def reference_file(job: Job, tokens: int) -> Path:
    """The float32 logits of Glyd's first contender after that many tokens of the same text."""
    path = Path(job["reference"]) / f"{tokens}.f32"
    if not path.exists():
        raise Miss("unsupported", "no contender of Glyd's left logits to check it by")
    return path


def require_small(error: float, most: float) -> float:
    if not error <= most:
        raise Miss(
            "wrong_result", f"the relative error is {error:.3g}, and may be {most}"
        )
    return error


def sample(seconds: float, measure: Callable[[], float]) -> list[float]:
    """After one to warm up."""
    measure()
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < 3 or (len(samples) < 200 and time.perf_counter() < end):
        samples.append(measure())
    return samples


def attempt(measure: Callable[[Job], Answer], job: Job) -> Answer:
    try:
        return measure(job)
    except Miss as miss:
        status, reason = miss.args
    except Exception as error:  # noqa: BLE001, since the other jobs may still run
        traceback.print_exc()
        status, reason = "failed", str(error).partition("\n")[0]
    return {"status": status, "reason": reason}


def serve(measure: Callable[[Job], Answer]) -> None:
    for line in sys.stdin:
        print(json.dumps(attempt(measure, json.loads(line))), flush=True)
