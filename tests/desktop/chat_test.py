"""The chat app, in a real window. tests/desktop/run starts this."""

import ctypes
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from tests.desktop.desktop import App, texts_in, xdotool

BUILD = Path(os.environ["GLYD_BUILD"])
REAL_MODEL = os.environ.get("GLYD_TEST_MODEL", "")


MARKDOWN = """\
# Title

**Bold**, *slanted* and `a < b` &amp; <b>this</b> [link](http://example.invalid/?a&b)

3. three
   - inner
4. four

> <span foreground="red">quoted</span>

```c
if (*a && *b) puts("<i>");
```

| x | y |
|---|---|
| 1 | ~~2~~ |
"""

RENDERED = """\
Title
Bold, slanted and a < b & <b>this</b> link (http://example.invalid/?a&b)
3.
three
•
inner
4.
four
<span foreground="red">quoted</span>
c
if (*a && *b) puts("<i>");
x
y
1
2"""


def request_in(chat: Path) -> Any:
    """As docs/saved-sequences.md lays the file out."""
    data = chat.read_bytes()
    tokens, size = struct.unpack_from("<I28xQ", data, 24)
    return json.loads(data[64 + 4 * tokens :][:size])


def reply_of(model: str | Path, question: str, *flags: str) -> Any:
    command = [str(BUILD / "glyd"), "run", str(model), question, "--json", *flags]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def edit(path: Path, **changes: object) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def make_endless_thinker(folder: Path, question: str) -> None:
    """A tiny model that thinks for a few tokens about `question`, and then never ends its answer."""
    shutil.copytree("tests/data/chat_model", folder)
    edit(folder / "config.json", eos_token_id=None, max_position_embeddings=1 << 19)
    edit(folder / "generation_config.json", eos_token_id=None, repetition_penalty=100)
    edit(folder / "tokenizer_config.json", eos_token=None)
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.role }}: {{ m.content[:60] }}\n{% endfor %}<think>"
    )

    # The first token that is new to the reply after a few is respelled as the end of thinking.
    reply = reply_of(folder, question, "--max-tokens", "200")
    tokens, prompt = reply["tokens"], reply["prompt_tokens"]
    closing = next(
        t for i, t in enumerate(tokens) if i > 2 and t not in prompt + tokens[:i]
    )
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    spelling = next(text for text, token in model["vocab"].items() if token == closing)
    model["vocab"] |= {spelling: 258, "</think>": closing}
    edit(folder / "tokenizer.json", model=model)


class ChatTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *arguments: str | Path) -> App:
        app = App(BUILD / "glyd-chat", *arguments)
        self.enterContext(app.log)
        self.addCleanup(app.process.wait)
        self.addCleanup(app.process.kill)
        return app

    def write_chat(self, *messages: dict[str, str]) -> Path:
        path = self.folder / "written.glydchat"
        glyd = ctypes.CDLL(str(BUILD / "libglyd.so"))
        model, sequence = ctypes.c_void_p(), ctypes.c_void_p()
        request = json.dumps({"messages": messages}, indent=1).encode()
        folder = b"tests/data/chat_model"
        self.assertFalse(glyd.glyd_model_load(folder, None, ctypes.byref(model)))
        self.assertFalse(glyd.glyd_sequence_new(model, ctypes.byref(sequence)))
        self.assertFalse(glyd.glyd_chat_save(sequence, request, bytes(path), None))
        glyd.glyd_sequence_free(sequence)
        glyd.glyd_model_free(model)
        return path

    def brief_model(self, folder: Path) -> Path:
        """A tiny model whose context holds a few turns, and whose replies end at once."""
        shutil.copytree("tests/data/chat_model", folder)
        edit(folder / "config.json", max_position_embeddings=128)
        edit(folder / "generation_config.json", eos_token_id=list(range(259)))
        return folder

    def assert_closes_cleanly(self, app: App) -> None:
        self.assertEqual(app.close(), 0)
        self.assertEqual(app.errors(), "")

    def tokens_shown(self, app: App) -> int:
        figures = re.fullmatch(
            r"(\d+) tokens · ([\d.]+) tokens/s", app.label("tokens/s")
        )
        assert figures
        self.assertGreater(float(figures[2]), 0)
        return int(figures[1])

    def test_stops_asks_again_and_closes_while_generating(self) -> None:
        question = 'Is <b>"this"</b> & \\n %s\n_text_?'
        model = self.folder / "模型 <é>"
        make_endless_thinker(model, question)
        app = self.start(model)
        app.label("模型 <é> on ")

        app.ask(question)
        asked, thought, answer = app.wait_for_bubbles("Question", "Thinking", "Answer")
        self.assertEqual(asked, question)
        self.assertEqual(thought, "Thinking")
        self.assertEqual(app.composed(), "")
        app.wait("more of the answer", lambda: len(app.bubbles()[2][1]) > len(answer))

        app.click("Stop")
        first = app.wait_for_bubbles("Question", "Thinking", "Answer", "Note")
        self.assertEqual(first[3], "Stopped")

        app.ask("Again")
        app.wait("a second reply", lambda: len(app.bubbles()) >= 6)
        self.assertEqual([text for _, text in app.bubbles()[:5]], [*first, "Again"])
        tokens = self.tokens_shown(app)
        app.wait("more tokens", lambda: self.tokens_shown(app) > tokens)
        self.assertTrue(app.button("Stop"))
        self.assert_closes_cleanly(app)

    def test_errors_lose_neither_the_model_nor_the_question(self) -> None:
        model = self.folder / "short"
        shutil.copytree("tests/data/chat_model", model)
        edit(model / "config.json", max_position_embeddings=64)
        wrong = self.folder / "holiday"
        wrong.mkdir()
        app = self.start(model)
        app.label("short on ")

        app.choose(wrong)
        self.assertIn("holiday", app.label("config.json"))
        app.label("short on ")

        question = (
            "Far more than the context holds, with one token to each of its letters"
        )
        app.ask(question)
        self.assertIn("64", app.label("context"))
        self.assertEqual((app.composed(), app.bubbles()), (question, []))

        xdotool("key", "ctrl+a", "BackSpace")
        app.ask("Hi")
        app.wait(
            "an answer",
            lambda: [k for k, _ in app.bubbles()][:2] == ["Question", "Answer"],
        )
        self.assert_closes_cleanly(app)

    def test_keeps_questions_apart_when_a_reply_is_empty(self) -> None:
        app = self.start(self.brief_model(self.folder / "silent"))
        app.ask("One")
        app.wait_for_bubbles("Question")
        app.ask("Two")
        self.assertEqual(app.wait_for_bubbles("Question", "Question"), ["One", "Two"])
        self.assert_closes_cleanly(app)

    def test_lists_the_cached_models_and_loads_one(self) -> None:
        self.brief_model(self.folder / "models--a--brief/snapshots/1")
        other = self.brief_model(self.folder / "models--b--mamba/snapshots/1")
        edit(other / "config.json", model_type="mamba")
        embedder = self.brief_model(self.folder / "models--c--vectors/snapshots/1")
        (embedder / "modules.json").write_text("[]")
        self.enterContext(mock.patch.dict(os.environ, HF_HUB_CACHE=str(self.folder)))
        app = self.start()
        app.wait("three models", lambda: len(app.buttons_in("Models")) == 3)
        self.assertRegex(
            "|".join(texts_in(app.find("panel", "Models"))),
            r"^a/brief\|[\d.]+\skB\|b/mamba\|Not supported · "
            r".*\|c/vectors\|For embeddings, not chat · ",
        )
        app.click_in("Models", "a/brief")
        app.label("brief on ")
        self.assert_closes_cleanly(app)

    def test_shows_markdown_as_text_unfolds_the_thinking_and_copies(self) -> None:
        app = self.start("tests/data/chat_model")
        question = {"role": "user", "content": "**Why** 🦙?"}
        answer = {"role": "assistant", "content": MARKDOWN, "reasoning_content": "Hm"}
        app.open(self.write_chat(question, answer))
        self.assertEqual(
            app.wait_for_bubbles("Question", "Thinking", "Answer"),
            [question["content"], "Thinking", RENDERED],
        )
        self.assertEqual(app.styles_at("Bold, slanted", 0)["weight"], "700")
        self.assertEqual(app.styles_at("Bold, slanted", 7)["style"], "italic")
        copies = [question["content"], 'if (*a && *b) puts("<i>");', MARKDOWN]
        for which, text in enumerate(copies):
            app.click_in("Conversation", "Copy", which)
            app.wait_for_clipboard(text)
        app.click_in("Conversation", "Thinking")
        app.wait("the thinking", lambda: app.bubbles()[1][1] == "Thinking\nHm")

        app.open(Path("README.md").resolve())
        app.label("README.md: not a saved chat")
        app.wait_for_bubbles("Question", "Thinking", "Answer")
        self.assert_closes_cleanly(app)

    def test_saves_another_programs_chat_as_it_was_and_privately(self) -> None:
        original = Path("tests/data/chats/c.glydchat").resolve()
        app = self.start("tests/data/chat_model")
        app.open(original)
        app.wait_for_bubbles("Note", "Question", "Thinking", "Note", "Note", "Answer")
        copy = self.folder / "copy"
        app.save(copy)
        self.assertEqual(request_in(copy), request_in(original))
        self.assertEqual(copy.stat().st_mode & 0o777, 0o600)
        self.assert_closes_cleanly(app)

    def test_regenerates_edits_and_outgrows_the_context(self) -> None:
        app = self.start(self.brief_model(self.folder / "brief"))
        turns = [("user", "1"), ("assistant", "A"), ("user", "2"), ("assistant", "B")]
        app.open(self.write_chat(*({"role": r, "content": c} for r, c in turns)))
        app.wait_for_bubbles("Question", "Answer", "Question", "Answer")
        names = [button.get_name() for button in app.buttons_in("Conversation")]
        self.assertEqual(names.count("Regenerate"), 1)
        app.click_in("Conversation", "Regenerate")
        app.wait_for_bubbles("Question", "Answer", "Question")

        xdotool("type", "draft")
        app.click_in("Conversation", "Edit", 0)
        app.wait("the question", lambda: app.composed() == "1")
        xdotool("key", "Escape")
        app.wait("the draft", lambda: app.composed() == "draft")
        app.click_in("Conversation", "Edit", 1)
        app.wait("the question", lambda: app.composed() == "2")
        xdotool("key", "n", "d", "Return")
        app.wait("the edit", lambda: app.bubbles()[2:] == [("Question", "2nd")])
        self.assertEqual(app.composed(), "draft")

        app.wait("the button Send", lambda: app.button("Send"))
        xdotool("key", *["period"] * 70, "Return")
        shown = app.wait_for_bubbles(
            "Question", "Answer", "Question", "Question", "Note"
        )
        self.assertIn("no longer sees the oldest turns", shown[4])
        app.save(self.folder / "saved")
        saved = request_in(self.folder / "saved")
        self.assertEqual(
            [message["content"] for message in saved["messages"]],
            ["1", "A", "2nd", "", "draft" + "." * 70, ""],
        )
        self.assert_closes_cleanly(app)

    @unittest.skipUnless(REAL_MODEL, "GLYD_TEST_MODEL is not set")
    def test_holds_a_conversation_with_a_real_model(self) -> None:
        app = self.start()
        self.assertFalse(app.button("Send"))
        self.assertEqual(app.progress(), 0)

        app.choose(Path(REAL_MODEL))
        saved = re.search(r"saving [\d.]+\sMB \((\d+)%\)", app.label("Weights take"))
        assert saved
        self.assertIn(int(saved[1]), range(20, 35))
        self.assertEqual(app.progress(), 1)

        question = "What is the capital of France?"
        expected = reply_of(REAL_MODEL, question)
        self.assertIn("Paris", expected["text"])
        app.ask(question)
        whole = [("Question", question), ("Answer", expected["text"])]
        app.wait(
            "the command's answer",
            lambda: app.bubbles() == whole and app.button("Send"),
        )
        self.assertEqual(self.tokens_shown(app), len(expected["tokens"]))

        chat = self.folder / "chat"
        app.save(chat)
        resumed = subprocess.run(
            [BUILD / "glyd", "run", REAL_MODEL, "--json", "--max-tokens", "1"],
            input=f"/load {chat}\nWhy?\n".encode(),
            check=True,
            capture_output=True,
        )
        self.assertGreater(
            json.loads(resumed.stdout)["reused_tokens"], len(expected["prompt_tokens"])
        )

        app.ask("And of Italy?")
        app.wait("Rome", lambda: any("Rome" in text for _, text in app.bubbles()[3:]))

        xdotool("key", "Escape")
        app.click("New Chat")
        app.wait_for_bubbles()
        app.ask(question)
        app.wait("the first answer again", lambda: app.bubbles() == whole)
        self.assert_closes_cleanly(app)


if __name__ == "__main__":
    unittest.main()
