"""Connections: their framing, their limits, clients that leave, and stopping."""

import gzip
import json
import signal
import time
import unittest

from tests.server.serving import (
    COMPLETIONS,
    ENDLESS,
    HELLO,
    PATIENCE,
    Response,
    events,
    is_listening,
    model_copy,
    post,
    serving,
    wait_until,
)

SHORT = {"messages": HELLO, "max_tokens": 8, "seed": 1, "ignore_eos": True}
BODY = json.dumps(SHORT).encode()
START = b"POST /v1/chat/completions HTTP/1.1\r\n"
CHUNKED = START + b"Transfer-Encoding: chunked\r\n\r\n"
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"
MAX_BODY = 8 << 20


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def everything_from(connection):
    with connection.makefile("rb") as file:
        return file.read()


class ServerTest(unittest.TestCase):
    def start(self, *flags):
        self.server = self.enterContext(
            serving(self.enterContext(model_copy()), *flags)
        )
        return self.server

    def connect(self, first_bytes=b""):
        return self.enterContext(self.server.connect(first_bytes))

    def await_metric(self, name, value):
        wait_until(lambda: self.server.metric(name) == value)


class FramingTest(ServerTest):
    def setUp(self):
        self.start()
        self.expected = self.server.send(post(SHORT)).json()["choices"]

    def test_ways_to_send_one_request(self):
        for request in [
            CHUNKED + chunk(BODY[:9]) + chunk(BODY[9:]) + chunk(b""),
            post(b"\xef\xbb\xbf" + BODY + b"\r\n"),
            post(BODY.ljust(MAX_BODY), more="Expect: 100-continue\r\n"),
            post(BODY, more="Content-Type: application/x-www-form-urlencoded\r\n"),
            post(BODY, more="Content-Type: multipart/form-data; boundary=a\r\n"),
            post(BODY, more="Accept-Encoding: br, gzip\r\n"),
            post(BODY, more="Range: bytes=" + "0-," * 2700 + "0-\r\n"),
            post(BODY, "/v1/chat/completions?api-version=1"),
        ]:
            with self.subTest(request[:150]):
                self.assertEqual(
                    self.server.send(request).json()["choices"], self.expected
                )

    def test_bad_requests_get_an_error_in_openais_shape(self):
        for status, request in [
            (400, b"Hello\r\n"),
            (400, post(b"")),
            (400, post(b"[]")),
            (400, post(BODY[:-1])),
            (400, post(b'{"messages": "\xff"}')),
            (400, post(b"[" * 100_000)),
            (400, post(BODY, more="Content-Length: 1\r\n")),
            (400, post(BODY, more="Transfer-Encoding: chunked\r\n")),
            (400, START + b"Content-Length: -1\r\n\r\n"),
            (400, START + b"Transfer-Encoding: gzip\r\n\r\n"),
            (400, CHUNKED + b"no size\r\n"),
            (400, START + b"A: " + b"b" * 9000 + b"\r\n\r\n"),
            (404, post(BODY, "/v1/moderations")),
            (404, b"GET /" + b"%ff" * 2000 + b" HTTP/1.1\r\n\r\n"),
            (405, b"GET /v1/completions HTTP/1.1\r\n\r\n"),
            (405, post(BODY, "/health")),
            (411, START + b"\r\n"),
            (413, post(BODY.ljust(MAX_BODY + 1))),
            (413, START + b"Content-Length: 99999999999999999999999\r\n\r\n"),
            (413, CHUNKED + chunk(b" " * 65536) * 129),
            (413, CHUNKED + b"0" * (2 * MAX_BODY + 1)),
            (414, b"GET /" + b"a" * 100_000),
            (415, post(gzip.compress(BODY), more="Content-Encoding: gzip\r\n")),
            (431, START + b"A: b\r\n" * 10_000),
        ]:
            with self.subTest(request[:150]):
                response = self.server.send(request)
                self.assertEqual(response.status, status)
                self.assertEqual(response.headers["Content-Type"], "application/json")
                self.assertEqual(
                    response.json()["error"]["type"], "invalid_request_error"
                )

    def test_a_connection_serves_many_requests(self):
        connection = self.connect()
        for _ in range(4):
            connection.sendall(post(SHORT))
            self.assertEqual(Response.read(connection).json()["choices"], self.expected)
            connection.sendall(post(SHORT | {"stream": True}))
            self.assertTrue(events(Response.read(connection).body))
        connection.sendall(post(SHORT) + post(SHORT, more="Connection: close\r\n"))
        self.assertEqual(everything_from(connection).count(b"HTTP/1.1 200"), 2)

    def test_an_unread_body_is_not_the_next_request(self):
        for request in [
            post(HEALTH, more="Origin: https://app.example\r\n"),
            post(HEALTH, "/other"),
            post(HEALTH, "/health").replace(b"POST", b"GET"),
            CHUNKED + chunk(BODY)[:-2] + b"more\r\n" + HEALTH,
        ]:
            with self.subTest(request):
                self.assertEqual(
                    everything_from(self.connect(request)).count(b"HTTP/1.1 "), 1
                )

    def test_http_1_0_gets_a_stream_without_chunks(self):
        request = post(SHORT | {"stream": True}).replace(b"HTTP/1.1", b"HTTP/1.0")
        body = everything_from(self.connect(request)).partition(b"\r\n\r\n")[2]
        self.assertEqual(events(body)[-1]["choices"][0]["finish_reason"], "length")


class LimitTest(ServerTest):
    def test_a_client_that_leaves_stops_its_replies(self):
        self.start()
        long_prompt = post({"prompt": "a" * 250_000}, COMPLETIONS)
        for request in (post(ENDLESS), post(ENDLESS | {"stream": True}), long_prompt):
            with self.server.connect(request):
                self.await_metric("replies", 1)
                self.assertEqual(self.server.get("/health").status, 200)
            for gauge in ("replies", "running_streams", "waiting_streams"):
                self.await_metric(gauge, 0)
        self.assertEqual(self.server.metric("unfinished_replies_total"), 3)

    def test_64_streams_share_a_batch(self):
        self.start()
        for _ in range(66):
            self.connect(post(ENDLESS | {"stream": True}))
        self.await_metric("running_streams", 64)
        self.await_metric("waiting_streams", 2)

    def test_a_full_queue_refuses_at_once(self):
        self.start("--max-replies", "3")
        with self.server.connect(post(ENDLESS | {"n": 2})):
            self.await_metric("replies", 2)
            response = self.server.send(post(SHORT | {"n": 2}))
            self.assertEqual(
                (response.status, response.headers["Retry-After"]), (429, "1")
            )
            self.assertEqual(self.server.send(post(SHORT | {"n": 4})).status, 400)
            self.assertEqual(self.server.send(post(SHORT)).status, 200)
        self.await_metric("replies", 0)
        self.assertEqual(self.server.send(post(SHORT | {"n": 3})).status, 200)

    def test_past_the_connections_only_health_and_metrics_are_served(self):
        self.start("--max-connections", "2")
        held = [self.connect(HEALTH) for _ in range(2)]
        self.assertEqual([Response.read(each).status for each in held], [200, 200])
        self.assertEqual(self.server.send(post(SHORT)).status, 429)
        self.assertEqual(self.server.get("/health").status, 200)
        self.assertEqual(self.server.metric("connections"), 2)

        # Such a connection has one second for its headers, however steadily they come.
        slow = self.connect(START)
        for _ in range(8):
            time.sleep(0.2)
            slow.sendall(b"A: b\r\n")
        self.assertEqual(Response.read(slow).status, 408)

        held[0].close()
        wait_until(lambda: self.server.send(post(SHORT)).status == 200)

    def test_all_bodies_together_have_a_limit(self):
        self.start()
        request = post(BODY.ljust(MAX_BODY))
        held = [self.connect(request[:-1]) for _ in range(16)]
        # An empty object is a 400, which takes no room.
        wait_until(lambda: self.server.send(post(b"{}".ljust(17))).status == 429)
        held[0].close()
        wait_until(lambda: self.server.send(post(SHORT)).status == 200)

    def test_metrics_count_what_was_served(self):
        self.start()
        request = post(SHORT | {"n": 2, "messages": HELLO * 9})
        usage = [self.server.send(request).json()["usage"] for _ in range(2)][1]
        self.server.get("/other")
        for name, value in {
            "prompt_tokens_total": 2 * usage["prompt_tokens"],
            "cached_tokens_total": usage["prompt_tokens_details"]["cached_tokens"],
            "completion_tokens_total": 32,
            "finished_replies_total": 4,
            "first_token_seconds_count": 4,
            'first_token_seconds_bucket{le="60"}': 4,
            'responses_total{status="404"}': 1,
        }.items():
            self.assertEqual(self.server.metric(name), value, name)


class StopTest(ServerTest):
    def terminate(self):
        self.server.process.terminate()
        wait_until(lambda: not is_listening(self.server.port))

    def test_requests_that_have_begun_are_answered(self):
        self.start()
        idle = self.connect()
        requests = [post(SHORT), post(SHORT | {"stream": True})]
        whole, streamed = [self.connect(request[:-1]) for request in requests]
        self.await_metric("connections", 4)
        self.terminate()
        self.assertEqual(idle.recv(1), b"")
        with whole, streamed:
            whole.sendall(b"}")
            streamed.sendall(b"}")
            self.assertEqual(
                Response.read(whole).json()["usage"]["completion_tokens"], 8
            )
            last = events(Response.read(streamed).body)[-1]
            self.assertEqual(last["choices"][0]["finish_reason"], "length")
        self.assertEqual(self.server.process.wait(PATIENCE), 0)

    def test_a_reply_runs_on_until_a_second_signal(self):
        self.start()
        connection = self.connect(post(ENDLESS | {"stream": True}))
        self.await_metric("running_streams", 1)
        self.terminate()
        with connection.makefile("rb") as file:
            self.assertEqual(len(file.read(1 << 20)), 1 << 20)
        self.assertIsNone(self.server.process.poll())
        self.server.process.send_signal(signal.SIGINT)
        self.assertEqual(self.server.process.wait(PATIENCE), -signal.SIGINT)
