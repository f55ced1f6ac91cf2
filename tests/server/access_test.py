"""Who may use the server, and what it refuses to start with."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import openai

from tests.server.client import client_of
from tests.server.serving import GLYD, HELLO, PATIENCE, TINY, environment, post, serving

SHORT = {"messages": HELLO, "max_tokens": 1}


class StartTest(unittest.TestCase):
    def assert_refused(self, status, reason, *flags, **variables):
        # With no such model, a server that got past the check would still never listen.
        result = subprocess.run(
            [GLYD, "serve", "no-such-model", "--port", "0", *flags],
            env=environment(**variables),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        self.assertEqual((result.returncode, result.stdout), (status, ""))
        self.assertIn(reason, result.stderr)
        return result.stderr

    def test_only_loopback_may_do_without_a_key(self):
        for host in ("0.0.0.0", "::", "0"):
            self.assert_refused(2, "needs an API key", "--host", host)
        self.assert_refused(1, "no such folder", "--host", "localhost")

    def test_a_source_of_keys_must_hold_one(self):
        self.assert_refused(2, "GLYD_API_KEY holds no key", GLYD_API_KEY="")
        self.assert_refused(1, "no-such-file", "--api-key-file", "no-such-file")
        with tempfile.NamedTemporaryFile("w", buffering=1) as file:
            file.write("# none yet\n")
            self.assert_refused(2, "holds no key", "--api-key-file", file.name)
            file.write("two words\n")
            message = self.assert_refused(2, "line 2", "--api-key-file", file.name)
            self.assertNotIn("two words", message)

    def test_what_could_never_match(self):
        self.assert_refused(2, "no path", "--allow-origin", "https://app.example/")
        self.assert_refused(2, "no scheme or port", "--allow-host", "llm.example:80")

    def test_a_port_is_not_shared(self):
        with serving(TINY) as server:
            result = subprocess.run(
                [GLYD, "serve", "no-such-model", "--port", str(server.port)],
                capture_output=True,
                text=True,
                check=False,
            )
        self.assertIn("Address already in use", result.stderr)


class KeyTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        keys = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "keys")
        keys.write_bytes(b"\xef\xbb\xbfann-key \r\n\r\n# Bo's\r\nbo-key")
        flags = ("--api-key-file", str(keys))
        cls.server = cls.enterClassContext(
            serving(TINY, *flags, GLYD_API_KEY="own-key")
        )

    def cached_tokens(self, key):
        with client_of(self.server.url, key) as client:
            reply = client.completions.create(
                model="chat_model", prompt="A secret. " * 20
            )
        return reply.usage.prompt_tokens_details.cached_tokens

    def test_each_key_has_a_cache_of_its_own(self):
        for key in ("ann-key", "bo-key", "own-key"):
            self.assertEqual(self.cached_tokens(key), 0)
            self.assertGreaterEqual(self.cached_tokens(key), 192)

    def test_other_keys_are_refused(self):
        for key in ("ann-ke", "ann-keyann-key", "ANN-KEY", "# Bo's"):
            with self.assertRaises(openai.AuthenticationError) as caught:
                self.cached_tokens(key)
            self.assertEqual(caught.exception.code, "invalid_api_key")

    def test_only_health_needs_no_key(self):
        self.assertEqual(self.server.get("/health").json(), {"status": "ok"})
        for path in ("/metrics", "/v1/models", "/other"):
            self.assertEqual(self.server.get(path).status, 401)
        self.assertEqual(
            self.server.get("/metrics", "authorization: bearer bo-key\r\n").status, 200
        )


class BrowserTest(unittest.TestCase):
    """The names here are only text in headers. Every connection is to loopback."""

    def test_by_default_pages_and_other_hosts_are_refused(self):
        with serving(TINY) as server:
            for origin in (
                "https://app.example",
                "null",
                f"http://localhost:{server.port}",
            ):
                response = server.send(post(SHORT, more=f"Origin: {origin}\r\n"))
                self.assertEqual(response.json()["error"]["code"], "origin_not_allowed")
                self.assertNotIn("Access-Control-Allow-Origin", response.headers)
            for host in (
                "app.example",
                "localhost.example:80",
                "127.0.0.1.example",
                "192.0.2.1",
            ):
                self.assertEqual(server.get("/v1/models", host=host).status, 403, host)
            for host in ("LocalHost:1", "127.0.0.1", "[::1]:8080"):
                self.assertEqual(server.get("/v1/models", host=host).status, 200, host)
            self.assertEqual(server.metric("prompt_tokens_total"), 0)

    def test_an_allowed_page_can_read_replies_and_errors(self):
        flags = ("--allow-origin", "https://app.example", "--allow-host", "llm.example")
        page = "Origin: https://app.example\r\n"
        with serving(TINY, *flags, GLYD_API_KEY="key") as server:
            preflight = server.send(
                f"OPTIONS /v1/models HTTP/1.1\r\n{page}\r\n".encode()
            )
            self.assertIn(
                "Authorization", preflight.headers["Access-Control-Allow-Headers"]
            )
            refused = server.send(post(SHORT, more=page))
            answered = server.send(
                post(SHORT, more=f"{page}Authorization: Bearer key\r\n")
            )
            for response, status in [(preflight, 200), (refused, 401), (answered, 200)]:
                allowed = response.headers["Access-Control-Allow-Origin"]
                self.assertEqual(
                    (response.status, allowed), (status, "https://app.example")
                )
            self.assertEqual(
                server.get("/health", "Origin: http://app.example\r\n").status, 403
            )
            self.assertEqual(server.get("/health", host="llm.example:443").status, 200)
