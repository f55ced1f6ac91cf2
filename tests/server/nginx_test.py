"""Two replicas behind nginx, configured as docs/server.md shows."""

import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

import openai

from tests.docs.pages import ROOT, Page
from tests.server.client import client_of
from tests.server.serving import (
    ENDLESS,
    HELLO,
    LOOPBACK,
    PATIENCE,
    is_listening,
    model_copy,
    serving,
    wait_until,
)

# What a system's own nginx.conf would provide, with every file in one folder.
FRAME = """daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
  include glyd.conf;
}"""


@unittest.skipUnless(shutil.which("nginx"), "nginx is not installed")
class NginxTest(unittest.TestCase):
    def setUp(self):
        model = self.enterContext(model_copy())
        self.replicas = [
            self.enterContext(serving(model, GLYD_API_KEY="key")) for _ in range(2)
        ]
        with socket.create_server((LOOPBACK, 0)) as free:
            port = free.getsockname()[1]

        blocks = Page(ROOT / "docs/server.md").blocks()
        (config,) = [block.text for block in blocks if block.fence == "nginx"]
        ports = {8080: port, 8081: self.replicas[0].port, 8082: self.replicas[1].port}
        for shown, actual in ports.items():
            self.assertEqual(config.count(f"{LOOPBACK}:{shown}"), 1)
            config = config.replace(f"{LOOPBACK}:{shown}", f"{LOOPBACK}:{actual}")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "glyd.conf").write_text(config)
        (folder / "nginx.conf").write_text(FRAME)
        command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        nginx = self.enterContext(subprocess.Popen(command))
        self.addCleanup(nginx.terminate)
        wait_until(lambda: nginx.poll() is not None or is_listening(port))
        self.assertIsNone(nginx.poll())
        self.url = f"http://{LOOPBACK}:{port}/v1"
        self.client = self.enterContext(client_of(self.url, "key"))

    def chat(self, conversation, **fields):
        headers = {"X-Conversation": conversation} if conversation else {}
        return self.client.chat.completions.create(
            model="small", extra_headers=headers, **fields
        )

    def counts(self, name="finished_replies_total"):
        return [replica.metric(name) for replica in self.replicas]

    def test_a_conversation_stays_with_its_cache(self):
        # The chance that all land on one replica is 1 in 2**29.
        for conversation in ["", *map(str, range(29))]:
            before = self.counts()
            messages = []
            for turn in range(3):
                messages.append(
                    {"role": "user", "content": f"{conversation}:{turn} {'a' * 64}"}
                )
                reply = self.chat(conversation, messages=messages, max_tokens=2)
                self.assertGreaterEqual(
                    reply.usage.prompt_tokens_details.cached_tokens, 64 * turn
                )
                messages.append(reply.choices[0].message)
            added = [now - then for now, then in zip(self.counts(), before)]
            self.assertEqual(sorted(added), [0, 3])
        self.assertNotIn(0, self.counts())

    def test_a_stream_flows_and_stops_with_its_client(self):
        with self.chat("a", messages=HELLO, extra_body=ENDLESS, stream=True) as stream:
            next(stream)
            self.assertEqual(sum(self.counts("replies")), 1)
        wait_until(lambda: sum(self.counts("unfinished_replies_total")) == 1)

    def test_the_other_replica_takes_over_with_the_same_reply(self):
        fields = {"messages": HELLO, "max_tokens": 20, "seed": 1}
        first = self.chat("a", **fields)
        used = self.replicas[self.counts().index(1)].process
        used.terminate()
        self.assertEqual(used.wait(PATIENCE), 0)
        self.assertEqual(self.chat("a", **fields).choices, first.choices)

    def test_the_replicas_guards_still_hold(self):
        with (
            client_of(self.url, "wrong") as client,
            self.assertRaises(openai.AuthenticationError),
        ):
            client.models.list()
        with self.assertRaises(openai.PermissionDeniedError):
            self.client.models.list(extra_headers={"Host": "other.example"})

    def test_a_large_body_gets_through(self):
        reply = self.chat("a", messages=HELLO, max_tokens=1, user="a" * (7 << 20))
        self.assertEqual(reply.usage.completion_tokens, 1)
