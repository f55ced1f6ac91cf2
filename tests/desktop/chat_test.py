"""The chat app, in a real window. tests/desktop/run starts this."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from tests.desktop.desktop import App, xdotool

BUILD = Path(os.environ["GLYD_BUILD"])
REAL_MODEL = os.environ.get("GLYD_TEST_MODEL", "")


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
        self.assertGreater(len(thought), len("Thinking\n"))
        self.assertNotIn("think>", thought)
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
        model = self.folder / "silent"
        shutil.copytree("tests/data/chat_model", model)
        edit(model / "generation_config.json", eos_token_id=list(range(259)))
        app = self.start(model)
        app.ask("One")
        app.wait_for_bubbles("Question")
        app.ask("Two")
        self.assertEqual(app.wait_for_bubbles("Question", "Question"), ["One", "Two"])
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
