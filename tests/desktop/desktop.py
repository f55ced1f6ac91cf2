"""Uses the chat app as a person does, through the X server's keyboard and pointer, and reads its
widgets as a screen reader does. Each reading is answered by the app's main loop."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import gi

gi.require_version("Atspi", "2.0")
from gi.repository import Atspi, GLib

T = TypeVar("T")
PATIENCE_SECONDS = 90
Atspi.set_timeout(PATIENCE_SECONDS * 1000, PATIENCE_SECONDS * 1000)


def xdotool(*arguments: object) -> str:
    command = ["xdotool", *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS)


def children(widget: Any) -> Iterator[Any]:
    return filter(None, map(widget.get_child_at_index, range(widget.get_child_count())))


def descendants(widget: Any) -> Iterator[Any]:
    for child in children(widget):
        yield child
        yield from descendants(child)


def text_of(widget: Any) -> str:
    return str(Atspi.Text.get_text(widget, 0, Atspi.Text.get_character_count(widget)))


def texts_in(widget: Any) -> Iterator[str]:
    """Those of its labels, but not of its buttons."""
    for child in children(widget):
        if child.get_role_name() == "label":
            yield text_of(child)
        elif child.get_name() not in ("Copy", "Edit", "Regenerate"):
            yield from texts_in(child)


def is_sensitive(widget: Any) -> bool:
    return bool(widget.get_state_set().contains(Atspi.StateType.SENSITIVE))


class App:
    def __init__(self, *command: str | Path) -> None:
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(command, stderr=self.log)
        self.root = self.wait("the app", self.find_root)
        self.focus("Glyd Chat")
        # A reading may wait for a frame, so the widgets that stay are looked up once.
        self.widgets = [
            (w.get_role_name(), w.get_name(), w) for w in descendants(self.root)
        ]

    def find_root(self) -> Any:
        for root in children(Atspi.get_desktop(0)):
            if root.get_process_id() == self.process.pid and root.get_child_count():
                root.set_cache_mask(Atspi.Cache.NONE)
                return root
        return None

    def wait(self, what: str, look: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and self.process.poll() is None:
            while GLib.MainContext.default().iteration(False):
                pass
            try:
                if found := look():
                    return found
            except GLib.Error:  # a widget went away as it was being read
                pass
            time.sleep(0.1)
        raise AssertionError(
            f"never saw {what}; status {self.process.poll()}\n{self.errors()}"
        )

    def errors(self) -> str:
        self.log.seek(0)
        return self.log.read()

    def focus(self, title: str) -> None:
        window = xdotool(
            "search", "--sync", "--onlyvisible", "--name", f"^{title}$"
        ).split()[0]
        xdotool("windowfocus", "--sync", window)
        self.window = window

    def find(self, role: str, name: str) -> Any:
        return next(widget for *key, widget in self.widgets if key == [role, name])

    def button(self, name: str) -> Any:
        button = self.find("push button", name)
        return button if is_sensitive(button) else None

    def click(self, name: str) -> None:
        self.point_and_click(self.wait(f"the button {name}", lambda: self.button(name)))

    def click_in(self, group: str, name: str, which: int = -1) -> None:
        """Clicks one of the buttons of that name in a group that changes."""

        def look() -> Any:
            found = [w for w in self.buttons_in(group) if w.get_name() == name]
            return found[which] if found and is_sensitive(found[which]) else None

        self.point_and_click(self.wait(f"the button {name}", look))

    def buttons_in(self, group: str) -> list[Any]:
        inside = descendants(self.find("panel", group))
        return [w for w in inside if w.get_role_name().endswith("button")]

    def point_and_click(self, widget: Any) -> None:
        def settled() -> Any:
            before = widget.get_extents(Atspi.CoordType.WINDOW)
            time.sleep(0.1)
            box = widget.get_extents(Atspi.CoordType.WINDOW)
            return box if box.width and (box.x, box.y) == (before.x, before.y) else None

        box = self.wait("the button in its place", settled)
        x, y = box.x + box.width // 2, box.y + box.height // 2
        xdotool("mousemove", "--window", self.window, x, y, "click", 1)

    def answer_dialog(self, title: str, verb: str, path: Path) -> None:
        self.focus(title)
        xdotool("key", "ctrl+a" if verb == "Save" else "ctrl+l")
        xdotool("type", path)
        accept = next(w for w in descendants(self.root) if w.get_name().endswith(verb))
        self.wait(f"the button {verb}", lambda: is_sensitive(accept))
        xdotool("key", "Return")
        self.wait("the dialog close", lambda: self.root.get_child_count() == 1)
        self.focus("Glyd Chat")

    def choose(self, folder: Path) -> None:
        self.click("Model…")
        self.click("Choose a Folder…")
        self.answer_dialog("Choose a Model Folder", "Load", folder)

    def open(self, chat: Path) -> None:
        self.click("Open…")
        self.answer_dialog("Open a Chat", "Open", chat)

    def save(self, chat: Path) -> None:
        self.click("Save…")
        self.answer_dialog("Save the Chat", "Save", chat)
        self.wait("the saved chat", chat.exists)

    def wait_for_clipboard(self, text: str) -> None:
        command = ["xclip", "-out", "-selection", "clipboard"]
        self.wait(
            f"{text!r} in the clipboard",
            lambda: (
                subprocess.run(command, capture_output=True, check=False).stdout
                == text.encode()
            ),
        )

    def progress(self) -> float:
        bar = next(widget for role, _, widget in self.widgets if role == "progress bar")
        return float(Atspi.Value.get_current_value(bar))

    def composed(self) -> str:
        return text_of(self.find("text", "Message"))

    def ask(self, question: str) -> None:
        self.wait("the button Send", lambda: self.button("Send"))
        for number, line in enumerate(question.split("\n")):
            if number:
                xdotool("key", "shift+Return")
            xdotool("type", "--", line)
        self.wait("the typed question", lambda: self.composed() == question)
        xdotool("key", "Return")

    def label(self, part: str) -> str:
        """The text of the label, outside the conversation, that comes to hold `part`."""
        labels = [widget for role, _, widget in self.widgets if role == "label"]
        return self.wait(
            part, lambda: next((t for t in map(text_of, labels) if part in t), None)
        )

    def bubbles(self) -> list[tuple[str, str]]:
        return [
            (bubble.get_name(), "\n".join(texts_in(bubble)))
            for bubble in children(self.find("panel", "Conversation"))
        ]

    def styles_at(self, start: str, offset: int) -> dict[str, str]:
        """Those of one character, in the conversation's label that starts so."""
        inside = descendants(self.find("panel", "Conversation"))
        label = next(
            w
            for w in inside
            if w.get_role_name() == "label" and text_of(w).startswith(start)
        )
        return dict(Atspi.Text.get_attribute_run(label, offset, False)[0])

    def wait_for_bubbles(self, *kinds: str) -> list[str]:
        self.wait(
            f"the bubbles {kinds}", lambda: tuple(k for k, _ in self.bubbles()) == kinds
        )
        return [text for _, text in self.bubbles()]

    def close(self) -> int:
        self.click("Close")
        return self.process.wait(PATIENCE_SECONDS)
