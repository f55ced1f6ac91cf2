"""glyd.exe and glyd-serve.exe under Wine, beside the build for Linux.

Wine 8 gives no way to send Ctrl-Break or to close a console as Windows does, and its Ctrl-C does not
interrupt the reading of a line. So those are not tested.
"""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tests.server import access_test, http_test, openai_test, serving
from tests.server.serving import ENDLESS, PATIENCE, ROOT, TINY, post, wait_until
from tests.windows.programs import (
    LINUX,
    WINDOWS,
    WINDOWS_BIN,
    Console,
    call,
    is_running,
    output,
    windows_name,
    wine_running,
)

MODEL = os.environ.get("GLYD_TEST_MODEL") or ROOT / "build/model"
GREEDY = ("--device", "cpu", "--temperature", "0", "--max-tokens", "8")
NAME = "模型 é"
AWKWARD = f'{NAME} 😀 "a b" \\"c\\\\" * %PATH% & ^ \\'


def setUpModule():
    unittest.enterModuleContext(wine_running())


def reply(system, model, *words, **settings):
    result = json.loads(
        output(*system, "run", model, *words, *GREEDY, "--json", **settings)
    )
    return result["prompt_tokens"], result["tokens"], result["text"]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def request_in(chat):
    """As docs/saved-sequences.md lays the file out."""
    data = chat.read_bytes()
    tokens, size = struct.unpack_from("<I28xQ", data, 24)
    return json.loads(data[64 + 4 * tokens :][:size])


def messages(file, role):
    saved = request_in(file)["messages"]
    return [message["content"] for message in saved if message["role"] == role]


class FolderTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()), NAME)
        self.folder.mkdir()
        self.deep = self.folder.joinpath(*["a long name " + "x" * 50] * 5)
        self.deep.mkdir(parents=True)


class CommandTest(FolderTest):
    def test_the_programs_need_only_windows_and_the_library(self):
        known = {
            "kernel32",
            "msvcrt",
            "ntdll",
            "advapi32",
            "bcrypt",
            "ws2_32",
            "dbghelp",
        }
        for program in ("glyd.exe", "glyd-serve.exe"):
            table = output("x86_64-w64-mingw32-objdump", "-p", WINDOWS_BIN / program)
            needed = re.findall(r"dll name: (.*)\.dll", table.decode().lower())
            self.assertEqual(set(needed) - known, {"glyd"})

    @unittest.skipUnless(Path(MODEL).exists(), "GLYD_TEST_MODEL is not set")
    def test_the_real_model_gives_the_same_tokens(self):
        for file in Path(MODEL).iterdir():
            (self.folder / file.name).symlink_to(file.resolve())
        question = "What is the capital of France?"
        answer = reply(WINDOWS, windows_name(self.folder), question)
        self.assertEqual(answer, reply(LINUX, self.folder, question))
        self.assertIn("Paris", answer[2])

    def test_paths_may_have_over_300_characters(self):
        model = shutil.copytree(TINY, self.deep / "model")
        prompt, logits = self.deep / "prompt.txt", self.deep / "logits.npy"
        prompt.write_bytes(f"{NAME} 😀\r\n".encode("utf-16"))
        self.assertGreater(len(str(self.deep)), 300)
        self.assertEqual(
            reply(WINDOWS, windows_name(model), "--file", windows_name(prompt)),
            reply(LINUX, TINY, f"{NAME} 😀"),
        )
        words = ("logits", model, "--tokens", "1,2,3", "--device", "cpu", "--output")
        output(*WINDOWS, *words, windows_name(logits))
        self.assertEqual(logits.read_bytes(), output(*LINUX, *words, "/dev/stdout"))

    def test_arguments_arrive_as_they_are(self):
        for prompt in (AWKWARD, "/json", "*"):
            tokens, _, _ = reply(WINDOWS, TINY, prompt, "--raw")
            self.assertEqual(tokens, reply(LINUX, TINY, prompt, "--raw")[0])

    def test_pipes_carry_bytes_unchanged(self):
        text = f"{NAME}\r\n\x1a\n\0end".encode()
        for name in ("-", "/dev/stdin"):
            ids = output(*WINDOWS, "tokenize", TINY, "--file", name, stdin=text)
            self.assertEqual(ids, ",".join(map(str, text)).encode() + b"\n")
        words = ("logits", TINY, "--tokens", "1,2,3", "--device", "cpu")
        logits = output(*WINDOWS, *words, "--output", "/dev/stdout")
        self.assertEqual(logits, output(*LINUX, *words, "--output", "/dev/stdout"))
        piped = {"stdin": b"one\x1a\r\ntwo"}
        self.assertEqual(
            reply(WINDOWS, TINY, "three", **piped), reply(LINUX, TINY, "three", **piped)
        )

    def test_a_file_that_is_also_the_input_is_read_once(self):
        file = self.folder / "prompt.txt"
        file.write_text("Hello")
        words = ("run", TINY, "--file", file.name, "--max-tokens", "1", "--json")
        shell = ("wine", "cmd", "/c", windows_name(WINDOWS_BIN / "glyd.exe"))
        result = output(*shell, *words, "<prompt.txt", cwd=self.folder)
        tokens = json.loads(result)["prompt_tokens"]
        self.assertEqual(tokens, reply(LINUX, TINY, "Hello")[0])

    def test_a_reader_that_leaves_needs_no_message(self):
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer) as stdout:
            result = subprocess.run(
                [*WINDOWS, "doctor"], stdout=stdout, stderr=subprocess.PIPE, check=False
            )
        self.assertEqual((result.returncode, result.stderr), (1, b""))

    def test_the_other_commands_agree(self):
        for words in [
            ("perplexity", TINY, "--file", TINY / "README.md"),
            ("verify", TINY),
        ]:
            self.assertEqual(
                output(*WINDOWS, *words, "--device", "cpu"),
                output(*LINUX, *words, "--device", "cpu"),
            )
        self.assertIn(b"It fits", output(*WINDOWS, "inspect", TINY))
        self.assertIn(b"Models run on the CPU", output(*WINDOWS, "doctor"))

    def test_failures_name_their_cause(self):
        for status, cause, words in [
            (1, "no `glyd bench` on Windows", ("bench", TINY)),
            (1, f"cannot read {NAME}: No such", ("tokenize", TINY, "--file", NAME)),
            (2, "not expected: --x", ("doctor", "--x")),
            (
                2,
                f"not expected: {AWKWARD}  a\\\\\n",
                ("serve", TINY, AWKWARD, "", "a\\\\"),
            ),
        ]:
            result = call(*WINDOWS, *words)
            self.assertEqual((result.returncode, result.stdout), (status, b""))
            self.assertIn(cause, result.stderr.decode())

    def test_packed_files_open_on_the_other_system(self):
        expected = reply(LINUX, TINY, "Hello")
        for writer, reader in [(WINDOWS, LINUX), (LINUX, WINDOWS)]:
            packed, restored = self.deep / "packed", self.deep / "restored"
            output(*writer, "pack", TINY, packed)
            self.assertEqual(reply(reader, packed, "Hello"), expected)
            output(*reader, "unpack", packed, restored)
            self.assertEqual(contents(restored), contents(TINY))
            shutil.rmtree(packed)
            shutil.rmtree(restored)

    def test_saved_chats_open_on_the_other_system(self):
        saved = []
        for writer, reader in [(WINDOWS, LINUX), (LINUX, WINDOWS)]:
            file = self.deep / "a.glydchat"
            first = f"{NAME}\r\n/save {file}\r\n"
            second = f"/load {file}\nMore\n/save {file}\n"
            output(*writer, "run", TINY, *GREEDY, stdin=first.encode())
            output(*reader, "run", TINY, *GREEDY, stdin=second.encode())
            self.assertEqual(messages(file, "user"), [NAME, "More"])
            saved.append(request_in(file))
        self.assertEqual(saved[0], saved[1])


class CacheTest(FolderTest):
    @classmethod
    def setUpClass(cls):
        cls.tools = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), NAME)
        cls.tools.mkdir()
        source = Path(__file__).with_name("stand_in_hf.c")
        output(
            "x86_64-w64-mingw32-gcc", "-municode", source, "-o", cls.tools / "hf.exe"
        )

    def setUp(self):
        super().setUp()
        repository = self.folder / ".cache/huggingface/hub/models--owner--tiny"
        self.snapshot = repository / "snapshots/0123abc"
        self.snapshot.mkdir(parents=True)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("0123abc")
        self.variables = {
            "HF_HUB_CACHE": windows_name(repository.parent),
            "HUB": windows_name(TINY),
            "SNAPSHOT": windows_name(self.snapshot),
            "WINEPATH": windows_name(self.tools),
        }

    def in_profile(self, words, stdin=b""):
        """Wine sets these variables itself, so its shell has to change them."""
        unset = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME")
        line = "".join(f"set {name}=&& " for name in unset)
        line += f"set USERPROFILE=%PLACE%&& set TMP=%PLACE%&& glyd.exe {words}"
        variables = self.variables | {"PLACE": windows_name(self.folder)}
        return output(
            "wine", "cmd", "/c", line, stdin=stdin, cwd=WINDOWS_BIN, **variables
        )

    def test_a_model_is_pulled_into_the_users_profile_and_found_there(self):
        before = set(self.folder.iterdir())
        pulled = json.loads(self.in_profile("pull owner/tiny --json"))
        self.assertEqual(Path(pulled["folder"][2:].replace("\\", "/")), self.snapshot)
        self.assertEqual(set(self.folder.iterdir()), before)
        (listed,) = json.loads(self.in_profile("list --json"))["models"]
        self.assertEqual((listed["name"], listed["has_weights"]), ("owner/tiny", True))
        self.in_profile("run owner/tiny --max-tokens 1", b"Hi\n/save ~\\a.glydchat\n")
        self.assertEqual(messages(self.folder / "a.glydchat", "user"), ["Hi"])

    def test_a_failure_of_hf_is_reported(self):
        result = call(*WINDOWS, "pull", "owner/other", **self.variables)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rb"Repository not found\s+glyd: `hf` could not")

    def test_neither_the_current_folder_nor_a_script_gives_hf(self):
        for script in ("hf.bat", "hf.cmd"):
            (self.folder / script).write_text("exit 0\r\n")
        variables = self.variables | {"WINEPATH": f".;;{windows_name(self.folder)}"}
        result = call(*WINDOWS, "pull", "owner/tiny", cwd=self.tools, **variables)
        self.assertIn(b"which is not on the PATH", result.stderr)

    def test_hf_does_not_outlive_the_command(self):
        with subprocess.Popen(
            [*WINDOWS, "pull", "owner/tiny"],
            env=serving.environment(HOLD="1", **self.variables),
            stderr=subprocess.PIPE,
        ) as command:
            try:
                self.assertIn(b"holding", command.stderr.readline())
                self.assertTrue(is_running(self.tools / "hf.exe"))
            finally:
                command.kill()
        wait_until(lambda: not is_running(self.tools / "hf.exe"))


class ConsoleTest(FolderTest):
    def start(self, *words):
        self.console = Console(*WINDOWS, *words)
        self.addCleanup(self.console.close)
        return self.console

    def converse(self, *flags):
        self.start("run", self.enterContext(serving.model_copy()), *flags)
        self.console.expect(r"leaves\.\s+>")
        wait_until(self.console.is_read)

    def send(self, keys):
        self.console.type(keys)
        self.console.expect(r"\[prompt: [^]]*\]\s+>")

    def sent(self):
        file = self.folder / "a.glydchat"
        self.console.type(f"/save {file}\r")
        self.console.expect(rf"Saved \d+ messages in .*{NAME}/a.glydchat\s+>")
        return messages(file, "user")

    def test_lines_are_edited_and_recalled(self):
        self.converse(*GREEDY)
        self.send(f"{NAME}x\x7f\r")
        self.send("ac\x1b[Db\r")
        self.send("\x1b[A\x1b[A!\r")
        self.assertEqual(self.sent(), [NAME, "abc", f"{NAME}!"])
        self.console.type("\x1a\r")
        self.assertEqual(self.console.process.wait(PATIENCE), 0)

    def test_a_paste_is_one_whole_message(self):
        self.converse(*GREEDY)
        long_line = "0123456789" * 500 + "$"
        self.console.type(f"one\\\r\r/exit\r{long_line}")
        self.console.expect(r"\$")
        self.send("\r")
        self.console.type("first\rsecond\r")
        self.console.expect(r"second\s+\.")
        self.send("third\r")
        self.assertEqual(
            self.sent(), [f"one\\\n\n/exit\n{long_line}", "first\nsecond\nthird"]
        )

    def test_ctrl_c_stops_a_reply_and_not_the_conversation(self):
        self.converse("--raw", "--temperature", "0")  # it repeats the last letter
        self.console.type("Hello\r")
        self.console.expect("o{40}")
        self.console.type("\x03")
        self.console.expect(r"; stopped\]\s+>")
        self.console.type("/exit\r")
        self.assertEqual(self.console.process.wait(PATIENCE), 0)

    def test_a_file_may_be_typed(self):
        self.start("tokenize", TINY, "--file", "-")
        wait_until(self.console.is_read)
        self.console.type("é\r\x1a\r")
        self.console.expect(r"195,169,10\s")

    def test_ctrl_c_lets_the_servers_replies_finish(self):
        self.start("serve", TINY, "--port", "0")
        port = int(self.console.expect(r":(\d+)/v1")[1])
        server = serving.Server(self.console.process, port)
        with server.connect(post(http_test.SHORT)[:-1]) as connection:
            wait_until(lambda: server.metric("connections") == 2)
            self.console.type("\x03")
            wait_until(lambda: not serving.is_listening(port))
            connection.sendall(b"}")
            usage = serving.Response.read(connection).json()["usage"]
        self.assertEqual(usage["completion_tokens"], 8)
        self.assertEqual(self.console.process.wait(PATIENCE), 0)


class UnderWine:
    """Makes a class of the server's own tests start the Windows build."""

    command = 'exec wine "$GLYD_WINDOWS_BIN/glyd.exe" "$@"'

    @classmethod
    def setUpClass(cls):
        script = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "glyd")
        script.write_text(f"#!/bin/sh\n{cls.command}\n")
        script.chmod(0o700)
        for module in (serving, access_test, openai_test):
            cls.enterClassContext(mock.patch.object(module, "GLYD", script))
        super().setUpClass()


class ChatTest(UnderWine, openai_test.ChatTest):
    pass


class CompletionTest(UnderWine, openai_test.CompletionTest):
    pass


class LongChatTest(UnderWine, openai_test.LongChatTest):
    pass


class StartTest(UnderWine, access_test.StartTest):
    def test_the_server_does_not_outlive_the_command(self):
        with serving.serving(TINY) as server:
            self.assertEqual(server.get("/health").status, 200)
        wait_until(lambda: not serving.is_listening(server.port))

    def test_a_port_can_be_taken_again_at_once(self):
        with serving.serving(TINY) as server:
            self.assertEqual(server.get("/health", "Connection: close\r\n").status, 200)
        wait_until(lambda: not serving.is_listening(server.port))
        result = call(*WINDOWS, "serve", "no-such-model", "--port", str(server.port))
        self.assertIn(b"no such folder", result.stderr)


class KeyTest(UnderWine, access_test.KeyTest):
    pass


class BrowserTest(UnderWine, access_test.BrowserTest):
    pass


class FramingTest(UnderWine, http_test.FramingTest):
    pass


class LimitTest(UnderWine, http_test.LimitTest):
    pass


class StopTest(UnderWine, http_test.StopTest):
    """Wine turns SIGINT into Ctrl-C, but only for the process that gets it."""

    command = 'shift; exec wine "$GLYD_WINDOWS_BIN/glyd-serve.exe" "$@"'

    def terminate(self):
        self.server.process.send_signal(signal.SIGINT)
        wait_until(lambda: not serving.is_listening(self.server.port))

    def test_a_reply_runs_on_until_a_second_signal(self):
        self.start()
        connection = self.connect(post(ENDLESS | {"stream": True}))
        self.await_metric("running_streams", 1)
        self.terminate()
        with connection.makefile("rb") as file:
            self.assertEqual(len(file.read(1 << 18)), 1 << 18)
        self.assertIsNone(self.server.process.poll())
        self.server.process.send_signal(signal.SIGINT)
        # The system ends it. Wine then gives 0 where Windows gives STATUS_CONTROL_C_EXIT.
        self.assertEqual(self.server.process.wait(PATIENCE), 0)
