"""Chats twice with a "chat with my notes" program, and checks what it printed and what it saved.

Usage: notes_session.py COMMAND..., which lacks only the folder of notes
"""

import json
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FERRY = "The ferry to Tromsø leaves at four. Tickets cost 12 €."
BREAD = "Bake the bread for forty minutes in a hot oven."
DENTIST = "My dentist is Dr. Okafor, in Mill Street."
TASK = "Things to do: renew the passport."
FILES = {
    "ferry.md": ("\ufeff" + FERRY.replace(". ", ".  \r\n\r\n") + "\r\n").encode(),
    "pão.TXT": BREAD.replace(" in ", "\rin ").encode(),
    "dentist.md": f"\n\t{DENTIST}\n".encode(),
    "numbers.md": "\n".join(["1234567890"] * 60).encode(),  # two passages
    "todo.md": TASK.encode(),
    "empty.md": b"",
    "._ferry.md": b"\0\5\x16\7",  # as macOS leaves on a memory stick
    "ferry.jpg": b"\xff\xd8\xff",
}
BEST_PASSAGES = {
    "When does the ferry leave?": f"ferry.md: {FERRY}",
    "How long do I bake the bread?": f"pão.TXT: {BREAD}",
    "Who is my dentist?": f"dentist.md: {DENTIST}",
}


def run(folder: Path, *lines: str) -> subprocess.CompletedProcess[str]:
    typed = "".join(f"{line}\r\n" for line in lines)
    return subprocess.run(
        [*sys.argv[1:], str(folder)],
        input=typed,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )


def session(folder: Path, *lines: str) -> str:
    result = run(folder, *lines)
    print(result.stdout, result.stderr, sep="", end="")
    result.check_returncode()
    return result.stdout + result.stderr


def messages_in(chat: Path) -> Any:
    """As docs/saved-sequences.md lays the file out."""
    data = chat.read_bytes()
    tokens, size = struct.unpack_from("<I28xQ", data, 24)
    return json.loads(data[64 + 4 * tokens :][:size])["messages"]


def check(folder: Path) -> None:
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    chat = folder / "notes.glydchat"
    questions = list(BEST_PASSAGES)
    first = session(folder, questions[0], "", "/todo")
    earlier = messages_in(chat)
    second = session(folder, questions[1], "long " * 20_000, questions[2])
    messages = messages_in(chat)
    printed = first + second

    for question, best in BEST_PASSAGES.items():
        start = messages.index({"role": "user", "content": question})
        _, calling, result, answer = messages[start : start + 4]
        (call,) = calling["tool_calls"]
        assert call["function"]["name"] == "search_notes", "the tool is called"
        assert result["tool_call_id"] == call["id"], "the call gets its result"
        assert result["content"].startswith(best + "\n"), f"the search finds {best}"
        query = call["function"]["arguments"]["query"]
        assert f"Searched for: {query}\n{best}\n" in printed, "the search is shown"
        assert answer["content"] and answer["content"] in printed, "there is an answer"
    assert "Okafor" in messages[-1]["content"], "the model reads the tool's result"

    assert f"todo.md: {TASK}\n" in earlier[-2]["content"], "/todo reads the notes"
    task = json.loads(earlier[-1]["content"])["task"]
    assert "passport" in task and f"To do: {task}\n" in first, "the record is read"

    counts = re.findall(
        r"^\[(\d+) tokens cached, (\d+) turns dropped]$", printed, re.MULTILINE
    )
    cached, dropped = ([int(pair[side]) for pair in counts] for side in (0, 1))
    assert dropped[0] == 0 < dropped[2], "the chat outgrows the context"
    assert messages[:7] == earlier and len(messages) == 15, "every turn is kept"
    assert re.search(r"\b20\d{3} tokens", second), "the long question is refused"
    assert first.startswith("6 passages, 1 messages"), "all notes are read"
    assert second.startswith("6 passages, 7 messages"), "the chat is resumed"
    assert cached[0] == 0 < cached[1], "its KV cache comes from the file"

    for data in ("café".encode("cp1252"), "Tea".encode("utf-16-le")):
        (folder / "old.txt").write_bytes(data)
        refusal = run(folder, questions[0])
        assert refusal.returncode == 1, "another encoding is refused"
        assert re.search("old.txt.*UTF-8", refusal.stderr), refusal.stderr


def check_odd_folder(folder: Path) -> None:
    (folder / "old.md").mkdir()
    refusal = run(folder)
    assert refusal.returncode == 1 and "no notes" in refusal.stderr, refusal.stderr

    # Counted in UTF-16, the first passage would end in the middle of the llama.
    unbroken = "=" * 639 + "🦙" + "=" * 100
    (folder / "a.md").write_bytes(unbroken.encode())
    session(folder, "/todo")
    request = messages_in(folder / "notes.glydchat")[1]["content"]
    passages = re.findall(r"^a\.md: (.*)", request, re.MULTILINE)
    assert sorted(passages) == [unbroken[640:], unbroken[:640]], "a long word is cut"


if __name__ == "__main__":
    for each_check in (check, check_odd_folder):
        with tempfile.TemporaryDirectory() as scratch:
            each_check(Path(scratch))
