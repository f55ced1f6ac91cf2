"""/v1/embeddings through the openai package, on the tiny embedding models and the chat model."""

import base64
import json
import math
import struct
import subprocess
import unittest

import openai

from tests.server.client import client_of
from tests.server.serving import (
    GLYD,
    HELLO,
    ROOT,
    model_copy,
    post,
    serving,
    wait_until,
)

MODELS = ROOT / "tests/data/embeddings"
CASES = json.loads((MODELS / "references.json").read_text())["cases"]
PATH = "/v1/embeddings"


def as_float32(values):
    return struct.pack(f"<{len(values)}f", *values)


class EmbeddingModelTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(serving(MODELS / "gemma", "--threads", "1"))
        cls.client = cls.enterClassContext(client_of(cls.server.url))

    def embed(self, texts, **fields):
        usual = {"model": "gemma", "input": texts, "encoding_format": "float"}
        return self.client.embeddings.create(**usual | fields)

    def test_vectors_and_usage_are_those_of_sentence_transformers(self):
        for name in ("gemma", "gemma_query", "gemma_truncated"):
            case = CASES[name]
            fields = {k: v == 1 or v for k, v in case["options"].items()}
            counted = self.server.metric("embedded_texts_total")
            reply = self.embed(case["texts"], user="u", extra_body=fields)
            values = [value for item in reply.data for value in item.embedding]
            error = math.dist(values, case["vectors"]) / math.hypot(*case["vectors"])
            self.assertLessEqual(error, case["bf16_error"], name)
            count = len(case["texts"])
            self.assertEqual([item.index for item in reply.data], list(range(count)))
            self.assertEqual(reply.usage.prompt_tokens, sum(case["token_counts"]))
            self.assertEqual(reply.usage.total_tokens, reply.usage.prompt_tokens)
            self.assertEqual(reply.model, "gemma")
            self.assertEqual(
                self.server.metric("embedded_texts_total"), counted + count
            )

    def test_floats_and_base64_have_the_same_bits(self):
        floats = as_float32(self.embed("Hello").data[0].embedding)
        # Unless it is told otherwise, the package asks for base64 and decodes it.
        with client_of(self.server.url, strict=False) as client:
            decoded = client.embeddings.create(model="gemma", input=["a", "Hello"])
        self.assertEqual(as_float32(decoded.data[1].embedding), floats)
        raw = self.server.send(
            post({"input": "Hello", "encoding_format": "base64"}, PATH)
        )
        self.assertEqual(base64.b64decode(raw.json()["data"][0]["embedding"]), floats)

    def test_a_shorter_vector_still_has_a_length_of_1(self):
        whole = self.embed("Hello").data[0].embedding[:8]
        short = self.embed("Hello", dimensions=8).data[0].embedding
        expected = [value / math.hypot(*whole) for value in whole]
        self.assertLess(math.dist(short, expected), 1e-6)

    def test_a_wrong_field_is_named(self):
        for fields, param, code in [
            ({"input": ["a", "x" * 63]}, "input[1]", "context_length_exceeded"),
            ({"input": ["a", None]}, "input[1]", None),
            ({"input": []}, "input", None),
            ({"input": None}, "input", None),
            ({"input": [1, 2]}, "input", None),
            ({"input": [[1, 2]]}, "input", None),
            ({"input": ["a"] * 2049}, "input", None),
            ({"dimensions": 0}, "dimensions", None),
            ({"dimensions": 33}, "dimensions", None),
            ({"encoding_format": "int8"}, "encoding_format", None),
            ({"prompt_name": "absent"}, "prompt_name", None),
            ({"prompt_name": "query\0"}, None, None),
            ({"pooling": "max"}, "pooling", None),
            ({"truncate": "yes"}, "truncate", None),
            ({"cache_scope": "other"}, "cache_scope", "unsupported_parameter"),
        ]:
            with (
                self.subTest(str(fields)[:50]),
                self.assertRaises(openai.BadRequestError) as caught,
            ):
                self.embed("a", extra_body=fields)
            self.assertEqual(
                (caught.exception.param, caught.exception.code), (param, code)
            )
        with self.assertRaises(openai.NotFoundError):
            self.embed("a", model="text-embedding-3-small")
        self.assertEqual(self.server.get(PATH).status, 405)
        self.assertEqual(len(self.embed(["a"] * 2048).data), 2048)

    def test_chats_and_completions_are_refused(self):
        with self.assertRaisesRegex(openai.BadRequestError, "only gives embeddings"):
            self.client.chat.completions.create(model="gemma", messages=HELLO)
        with self.assertRaisesRegex(openai.BadRequestError, "only gives embeddings"):
            self.client.completions.create(model="gemma", prompt="a", stream=True)


class ChatModelTest(unittest.TestCase):
    def start(self, *flags, **variables):
        self.folder = self.enterContext(model_copy())
        self.server = self.enterContext(serving(self.folder, *flags, **variables))

    def embed(self, **fields):
        return self.server.send(post({"input": "Hello", **fields}, PATH))

    def test_it_needs_a_pooling(self):
        self.start()
        self.assertEqual(self.embed().json()["error"]["param"], "pooling")
        self.assertEqual(self.embed(pooling="mean").status, 200)

    def test_flags_are_defaults_that_a_request_may_override(self):
        self.start("--pooling", "last", "--normalize")
        for fields, flags in [
            ({}, ["--pooling", "last", "--normalize"]),
            ({"pooling": "mean", "normalize": False}, ["--pooling", "mean"]),
        ]:
            command = [GLYD, "embed", self.folder, "--device", "cpu", "--file", "-"]
            printed = subprocess.check_output(
                [*command, "--json", *flags], input=b"Hello"
            )
            self.assertEqual(
                self.embed(**fields).json()["data"][0]["embedding"],
                json.loads(printed)["embeddings"][0],
            )

    def test_a_flag_that_fails_every_request_stops_the_start(self):
        command = [GLYD, "serve", MODELS / "qwen3", "--port", "0", "--device", "cpu"]
        result = subprocess.run(
            [*command, "--prompt-name", "absent"],
            capture_output=True,
            text=True,
            check=False,
            timeout=60,
        )
        self.assertEqual(result.returncode, 2)
        self.assertIn('only "document", "query"', result.stderr)

    def test_it_needs_the_key(self):
        self.start("--pooling", "last", GLYD_API_KEY="secret")
        self.assertEqual(self.embed().status, 401)

    def test_a_request_is_one_reply_and_stops_when_its_client_leaves(self):
        self.start("--pooling", "last", "--max-replies", "1")
        with self.server.connect(post({"input": ["a" * 4000] * 2000}, PATH)):
            wait_until(lambda: self.server.metric("running_streams") > 0)
            self.assertEqual(self.embed().status, 429)
        wait_until(lambda: self.server.metric("replies") == 0)
        self.assertEqual(self.server.metric("embedded_texts_total"), 0)
        self.assertEqual(self.embed().status, 200)
