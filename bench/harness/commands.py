"""The workers that measure as a user would: by `glyd` commands and each language's program."""

import filecmp
import time

from .setting import Setting
from .workers import Answer, Task, first_answer, glyd, miss

LANGUAGES = {"C": "c", "Rust": "rust", "Go": "go", "C#": "csharp"}
ROUNDS = 5

PASSAGE = (
    "The ferry leaves the north pier at seven, and calls at three islands before noon. "
    "Passengers with bicycles board first, through the gate beside the fish market. "
    "In winter the last crossing is at four, unless the harbour master closes the channel. "
    "Tickets are sold on board, and children under twelve travel free with an adult. "
    "The cafe on the upper deck serves soup, bread and coffee until the second island. "
    "Lost property is kept for a month in the grey hut at the end of the breakwater."
)

REPLIES = {
    "copying": [
        f"Original:\n{PASSAGE}\n\nExact copy:\n{PASSAGE[:16]}",
        "--temperature=0",
        "--max-tokens=96",
    ],
    # A flat distribution, so that a token's past says nothing of what follows it.
    "guessing": [
        f"{PASSAGE}\n\n",
        "--temperature=100",
        "--top-k=200",
        "--seed=1",
        "--max-tokens=256",
    ],
}


def language(task: Task, setting: Setting) -> Answer:
    cell = task.cell
    program = setting.build / "speed" / LANGUAGES[cell.contender]
    if not program.exists():
        return miss("peer_missing", "its program was not built")
    words = [cell.model, setting.device, str(cell.sizes["tokens"]), str(ROUNDS)]
    answer = first_answer([program, *words], setting)
    return answer | {"output": answer.get("token_sum")}


def reply(task: Task, setting: Setting) -> Answer:
    words = ["--raw", *REPLIES[task.cell.case]]
    if not any(flag.startswith("--draft") for flag in task.job["flags"]):
        words += ["--draft", "none"]
    facts = glyd("run", task, setting, *words)
    if "status" in facts:
        return facts
    tokens = facts["tokens"]
    if len(tokens) < 2:
        return miss("unsupported", "the reply is too short to time") | {
            "output": tokens
        }
    a_token = 1e3 * facts["decode_seconds"] / (len(tokens) - 1)
    return {"samples": [a_token], "output": tokens}


def pack(task: Task, setting: Setting) -> Answer:
    times = []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        facts = glyd("pack", task, setting, ".packed", "--overwrite")
        times.append(1e3 * (time.perf_counter() - start))
        if "status" in facts:
            return facts
    unpack = ["unpack", ".packed", ".restored", "--overwrite", "--json"]
    if "status" in (answer := first_answer([setting.build / "glyd", *unpack], setting)):
        return answer
    folders = (setting.scratch / task.cell.model, setting.scratch / ".restored")
    names = [path.name for path in folders[0].glob("*.safetensors")]
    if filecmp.cmpfiles(*folders, names, shallow=False)[0] != names:
        return miss("wrong_result", "the files that come back differ")
    return {"samples": times[1:], "source_bytes": facts["source_bytes"]}


def verify(task: Task, setting: Setting) -> Answer:
    result = glyd("verify", task, setting)
    if "status" in result:
        return result
    verdict = {} if result["ok"] else miss("wrong_result", "a bit differs")
    return verdict | {"log": result["report"]}
