"""Every field of the API, through the openai package, on the tiny model. Its tokens are bytes."""

import json
import subprocess
import unittest

import openai
from openai.types.shared import ErrorObject

from tests.server.client import client_of
from tests.server.serving import GLYD, HELLO, TINY, model_copy, serving

# Random weights then write only letters.
LETTERS = {str(token): 50 for token in range(ord("a"), ord("z") + 1)}
BEGIN, END = 256, 257
SWITCH = {
    "type": "function",
    "function": {
        "name": "switch",
        "strict": True,
        "parameters": {
            "type": "object",
            "properties": {"on": {"type": "boolean"}},
            "required": ["on"],
        },
    },
}


class ClientTest(unittest.TestCase):
    template = None
    flags = ()

    @classmethod
    def setUpClass(cls):
        cls.folder = cls.enterClassContext(model_copy(template=cls.template))
        cls.server = cls.enterClassContext(serving(cls.folder, *cls.flags))
        cls.client = cls.enterClassContext(client_of(cls.server.url))

    def chat(self, **fields):
        usual = {"model": "small", "messages": HELLO, "max_tokens": 20, "seed": 1}
        usual |= {"temperature": 1, "logit_bias": LETTERS}
        return self.client.chat.completions.create(**usual | fields)

    def answer(self, **fields):
        return self.chat(**fields).choices[0].message.content

    def refusal(self, call, kind=openai.BadRequestError, **fields):
        with self.assertRaises(kind) as caught:
            call(**fields)
        self.assertEqual(
            set(caught.exception.body), {"message", "type", "param", "code"}
        )
        return ErrorObject.model_validate(caught.exception.body)


class ChatTest(ClientTest):
    def test_a_reply_is_the_commands(self):
        command = [GLYD, "run", self.folder, "Hello", "--device", "cpu", "--json"]
        command += ["--max-tokens", "20", "--seed", "1", "--temperature", "1"]
        expected = json.loads(subprocess.check_output(command))
        reply = self.chat(logit_bias=None)
        self.assertEqual(
            reply.choices[0].message.content, expected["message"]["content"]
        )
        self.assertEqual(reply.usage.prompt_tokens, len(expected["prompt_tokens"]))
        self.assertEqual(reply.usage.completion_tokens, len(expected["tokens"]))
        self.assertEqual(reply.usage.total_tokens, 24 + len(expected["tokens"]))
        self.assertEqual(reply.model, "small")

    def test_a_stream_adds_up_to_the_whole_reply(self):
        fields = {"n": 2, "logprobs": True, "top_logprobs": 2, "logit_bias": None}
        whole = self.chat(**fields)
        *chunks, last = self.chat(
            **fields, stream=True, stream_options={"include_usage": True}
        )
        self.assertEqual((last.choices, last.usage), ([], whole.usage))
        self.assertEqual({(each.id, each.usage) for each in chunks}, {(last.id, None)})
        self.assertNotEqual(last.id, whole.id)
        for choice in whole.choices:
            parts = [
                c for each in chunks for c in each.choices if c.index == choice.index
            ]
            self.assertEqual(parts[0].delta.role, "assistant")
            text = "".join(part.delta.content or "" for part in parts)
            self.assertEqual(text, choice.message.content)
            tokens = [
                t for part in parts if part.logprobs for t in part.logprobs.content
            ]
            self.assertEqual(tokens, choice.logprobs.content)
            reasons = [part.finish_reason for part in parts]
            self.assertEqual(
                reasons, [None] * (len(parts) - 1) + [choice.finish_reason]
            )

    def test_a_stream_has_no_usage_unless_asked(self):
        self.assertEqual({len(chunk.choices) for chunk in self.chat(stream=True)}, {1})

    def test_choice_i_is_the_reply_of_seed_plus_i(self):
        reply = self.chat(n=3, seed=7)
        texts = [choice.message.content for choice in reply.choices]
        self.assertEqual(texts, [self.answer(seed=seed) for seed in (7, 8, 9)])
        self.assertEqual(len(set(texts)), 3)
        self.assertEqual(
            (reply.usage.prompt_tokens, reply.usage.completion_tokens), (24, 60)
        )

    def test_without_a_seed_replies_differ(self):
        first, second = self.chat(n=2, seed=None).choices
        self.assertNotEqual(first.message.content, second.message.content)

    def test_the_ways_to_end(self):
        text = self.answer()
        for fields, content, reason in [
            ({"max_completion_tokens": 5}, text[:5], "length"),
            ({"max_tokens": 0}, "", "length"),
            ({"stop": text[9:14]}, text[:9], "stop"),
            ({"stop": ["?", text[9:14]]}, text[:9], "stop"),
            ({"logit_bias": {END: 100}}, "", "stop"),
        ]:
            with self.subTest(fields):
                choice = self.chat(**fields).choices[0]
                self.assertEqual(
                    (choice.message.content, choice.finish_reason), (content, reason)
                )

    def test_log_probabilities(self):
        choice = self.chat(
            logprobs=True, top_logprobs=20, temperature=0, logit_bias=None
        ).choices[0]
        tokens = choice.logprobs.content
        spelt = bytes(byte for token in tokens for byte in token.bytes)
        self.assertEqual(spelt.decode(errors="replace"), choice.message.content)
        for token in tokens:
            values = [each.logprob for each in token.top_logprobs]
            self.assertEqual(values, sorted(values, reverse=True))
            self.assertEqual((len(values), values[0]), (20, token.logprob))
            self.assertLess(token.logprob, 0)

    def test_log_probabilities_list_a_documents_last_token_but_no_end_token(self):
        ended = self.chat(logprobs=True, logit_bias={END: 100}).choices[0]
        self.assertEqual(ended.logprobs.content, [])
        format = {
            "type": "json_schema",
            "json_schema": {"name": "a", "schema": {"const": "é"}},
        }
        choice = self.chat(logprobs=True, response_format=format).choices[0]
        self.assertEqual(
            [token.token for token in choice.logprobs.content[-4:]],
            ['"', "bytes:\\xc3", "bytes:\\xa9", '"'],
        )

    def test_json_mode(self):
        text = self.answer(
            response_format={"type": "json_object"}, logit_bias={ord("}"): 100}
        )
        self.assertEqual(json.loads(text), {})

    def test_thinking_is_apart_from_the_answer(self):
        thinks = {
            "chat_template_kwargs": {"enable_thinking": True},
            "max_thinking_tokens": 6,
        }
        reply = self.chat(extra_body=thinks, max_tokens=30)
        message = reply.choices[0].message
        self.assertRegex(message.reasoning_content, r"^[a-z]{6}$")
        self.assertRegex(message.content, r"^[a-z]+$")
        self.assertGreaterEqual(
            reply.usage.completion_tokens_details.reasoning_tokens, 6
        )
        deltas = [c.choices[0].delta for c in self.chat(extra_body=thinks, stream=True)]
        thought = "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
        self.assertEqual(thought, message.reasoning_content)
        plain = self.chat(extra_body={"enable_thinking": True}, reasoning_effort="none")
        self.assertEqual(plain.choices, self.chat().choices)

    def test_tool_choice(self):
        named = {"type": "function", "function": {"name": "switch"}}
        for tool_choice in ("required", named):
            with self.subTest(tool_choice):
                choice = self.chat(
                    tools=[SWITCH],
                    tool_choice=tool_choice,
                    parallel_tool_calls=False,
                    max_tokens=200,
                ).choices[0]
                (call,) = choice.message.tool_calls
                self.assertEqual(
                    (choice.finish_reason, choice.message.content), ("tool_calls", None)
                )
                self.assertEqual(call.function.name, "switch")
                self.assertIn(
                    json.loads(call.function.arguments), [{"on": True}, {"on": False}]
                )
        self.assertIsNone(
            self.chat(tools=[SWITCH], tool_choice="none").choices[0].message.tool_calls
        )

    def test_several_calls_have_their_own_numbers_and_ids(self):
        fields = {"tools": [SWITCH], "tool_choice": "required", "max_tokens": 500}
        fields |= {"logit_bias": {ord("<"): 100}}
        calls = self.chat(**fields).choices[0].message.tool_calls
        self.assertGreater(len({call.id for call in calls}), 1)
        chunks = self.chat(**fields, stream=True)
        parts = [part for c in chunks for part in c.choices[0].delta.tool_calls or []]
        for index, call in enumerate(calls):
            first, *rest = [part for part in parts if part.index == index]
            self.assertEqual((first.id, first.function.name), (call.id, "switch"))
            self.assertEqual(
                {(part.id, part.function.name) for part in rest}, {(None, None)}
            )
            arguments = "".join(part.function.arguments for part in [first, *rest])
            self.assertEqual(arguments, call.function.arguments)

    def test_a_call_that_is_cut_short_ends_with_length(self):
        fields = {
            "tools": [SWITCH],
            "tool_choice": "required",
            "parallel_tool_calls": False,
        }
        tokens = self.chat(**fields, max_tokens=200).usage.completion_tokens
        for max_tokens in (15, tokens - 20):
            choice = self.chat(**fields, max_tokens=max_tokens).choices[0]
            self.assertEqual(choice.finish_reason, "length")
            self.assertFalse(choice.message.content)

    def test_a_prefix_is_cached_across_requests(self):
        def cached(question, **fields):
            messages = [{"role": "system", "content": "Rules. " * 40}]
            messages += [{"role": "user", "content": question}]
            return self.chat(
                messages=messages, **fields
            ).usage.prompt_tokens_details.cached_tokens

        self.assertEqual(cached("First", n=3), 0)
        self.assertGreaterEqual(cached("Second"), 256)

    def test_what_asks_for_nothing_is_accepted(self):
        neutral = {"frequency_penalty": 0, "presence_penalty": 0.0, "n": 1, "stop": []}
        neutral |= {"logprobs": False, "top_logprobs": 0, "stream": False, "tools": []}
        neutral |= {
            "user": "ann",
            "store": False,
            "metadata": {"a": "b"},
            "audio": None,
        }
        neutral |= {
            "modalities": ["text"],
            "service_tier": "auto",
            "prompt_cache_key": "k",
        }
        neutral |= {
            "response_format": {"type": "text"},
            "tool_choice": "auto",
            "functions": [],
        }
        neutral |= {
            "stream_options": {"include_usage": True, "include_obfuscation": False}
        }
        neutral |= {"parallel_tool_calls": True, "verbosity": "medium", "top_p": None}
        self.assertEqual(
            self.answer(**neutral, extra_body={"new": None}), self.answer()
        )

    def test_every_field_of_the_package_is_honoured_or_refused_by_name(self):
        known = openai.types.chat.completion_create_params.CompletionCreateParamsBase
        refused = set()
        for name in known.__annotations__:
            try:
                self.chat(extra_body={name: [[1]]})
            except openai.BadRequestError as error:
                self.assertIn(name, error.param)
                refused.add(name)
        without_effect = {
            "user",
            "safety_identifier",
            "metadata",
            "store",
            "prediction",
        }
        without_effect |= {
            "prompt_cache_key",
            "prompt_cache_options",
            "prompt_cache_retention",
        }
        without_effect |= {"service_tier"}
        self.assertEqual(set(known.__annotations__) - refused, without_effect)

    def test_a_refusal_names_the_field(self):
        image = {"type": "image_url", "image_url": {"url": "data:,"}}
        unknown_type = {"type": "json_schema", "json_schema": {"schema": {"type": "a"}}}
        loose = {
            "name": "f",
            "strict": True,
            "parameters": {"unevaluatedProperties": False},
        }
        for fields, param in [
            ({"temperature": -1}, "temperature"),
            ({"n": 0}, "n"),
            ({"n": 129}, "n"),
            ({"seed": 1 << 63}, "seed"),
            ({"top_logprobs": 2}, "top_logprobs"),
            ({"logprobs": True, "top_logprobs": 21}, "top_logprobs"),
            ({"reasoning_effort": "high"}, "reasoning_effort"),
            ({"modalities": ["text", "audio"]}, "modalities"),
            ({"messages": []}, "messages"),
            ({"messages": [{"role": "end", "content": ""}]}, "messages[0].role"),
            ({"messages": [{"role": "user", "content": {}}]}, "messages[0].content"),
            ({"messages": [{"role": "user", "content": [image]}]}, "messages[0]"),
            ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0].type"),
            (
                {"tools": [{"type": "function", "function": loose}]},
                "tools[0].function.parameters",
            ),
            (
                {"tools": [SWITCH], "tool_choice": {"type": "allowed_tools"}},
                "tool_choice",
            ),
            ({"response_format": unknown_type}, "response_format"),
            ({"logit_bias": {"999": 1}}, "logit_bias"),
            ({"continue_final_message": "role"}, "continue_final_message"),
            ({"chat_template": "{{ 1 }}"}, "chat_template"),
            ({"cache_scope": "key 0"}, "cache_scope"),
            ({"trust_messages": True}, "trust_messages"),
            ({"bos_token": "<|end|>"}, "bos_token"),
            (
                {"chat_template_kwargs": {"bos_token": "<|end|>"}},
                "chat_template_kwargs.bos_token",
            ),
            (
                {"chat_template_kwargs": {"max_tokens": 1}},
                "chat_template_kwargs.max_tokens",
            ),
        ]:
            with self.subTest(fields):
                error = self.refusal(self.chat, extra_body=fields)
                self.assertEqual(
                    (error.param, error.type), (param, "invalid_request_error")
                )
                self.assertIn(param, error.message)

    def test_models(self):
        (model,) = self.client.models.list().data
        self.assertEqual(model.id, "small")
        self.assertEqual(self.client.models.retrieve("small"), model)
        for call, name in [
            (self.client.models.retrieve, "gpt-4"),
            (self.chat, str(TINY)),
        ]:
            error = self.refusal(call, openai.NotFoundError, model=name)
            self.assertEqual(error.code, "model_not_found")


class CompletionTest(ClientTest):
    template = ""
    flags = ("--name", "some/one", "--context", "256")

    def complete(self, client=None, **fields):
        usual = {"model": "some/one", "prompt": "Once", "seed": 1, "temperature": 1}
        usual |= {"logit_bias": LETTERS}
        return (client or self.client).completions.create(**usual | fields)

    def text(self, **fields):
        return self.complete(**fields).choices[0].text

    def test_a_name_may_have_a_slash(self):
        self.assertEqual(self.client.models.retrieve("some/one").id, "some/one")

    def test_the_default_is_16_tokens(self):
        choice = self.complete(best_of=1, echo=False, suffix=None, user="ann").choices[
            0
        ]
        self.assertRegex(choice.text, r"^[a-z]{16}$")
        self.assertEqual(choice.finish_reason, "length")

    def test_settings_are_the_commands(self):
        settings = {"top_k": 9, "top_p": 0.8, "min_p": 0.1, "repetition_penalty": 1.5}
        settings |= {"max_tokens": 40, "temperature": 0.7, "seed": -5}
        flags = [
            f"--{name.replace('_', '-')}={value}" for name, value in settings.items()
        ]
        command = [
            GLYD,
            "run",
            self.folder,
            "Once",
            "--raw",
            "--device",
            "cpu",
            "--json",
            *flags,
        ]
        expected = json.loads(subprocess.check_output(command))["message"]["content"]
        self.assertEqual(self.text(logit_bias=None, extra_body=settings), expected)

    def test_penalties_and_stop(self):
        for penalty in ("presence_penalty", "frequency_penalty"):
            self.assertEqual(len(set(self.text(**{penalty: 30}))), 16)
        text = self.text()
        choice = self.complete(stop=[text[5:9], ""]).choices[0]
        self.assertEqual((choice.text, choice.finish_reason), (text[:5], "stop"))

    def test_several_prompts_as_text_or_tokens(self):
        expected = [
            self.text(prompt=p, seed=seed) for p in ("Once", "Twice") for seed in (1, 2)
        ]
        tokens = [[BEGIN, *b"Once"], [BEGIN, *b"Twice"]]
        for prompt in (["Once", "Twice"], tokens):
            reply = self.complete(prompt=prompt, n=2)
            self.assertEqual([choice.text for choice in reply.choices], expected)
            self.assertEqual(reply.usage.prompt_tokens, len(tokens[0] + tokens[1]))
        self.assertEqual(self.text(prompt=tokens[0]), expected[0])

    def test_log_probabilities_whole_and_streamed(self):
        choice = self.complete(logprobs=3).choices[0]
        whole = choice.logprobs
        self.assertEqual(whole.tokens, list(choice.text))
        self.assertEqual(whole.text_offset, list(range(4, 20)))
        for token, value, top in zip(
            whole.tokens, whole.token_logprobs, whole.top_logprobs
        ):
            self.assertEqual(top[token], value)
            self.assertIn(len(top), (3, 4))
        # The package's type has no place for the null finish_reason that OpenAI's chunks have too.
        with client_of(self.server.url, strict=False) as client:
            *parts, last = [
                c.choices[0] for c in self.complete(client, logprobs=3, stream=True)
            ]
        self.assertEqual("".join(part.text for part in parts), choice.text)
        self.assertEqual(
            [part.logprobs.token_logprobs[0] for part in parts], whole.token_logprobs
        )
        self.assertEqual(last.finish_reason, "length")

    def test_a_refusal_names_the_field(self):
        for name, value in [
            ("echo", True),
            ("best_of", 2),
            ("suffix", "end"),
            ("logprobs", 21),
            ("top_p", 2),
            ("max_tokens", 1.5),
            ("stop", 1),
            ("logit_bias", {"a": 1}),
            ("prompt", None),
            ("prompt", []),
            ("prompt", ["a"] * 129),
            ("messages", HELLO),
        ]:
            with self.subTest(name):
                self.assertEqual(
                    self.refusal(self.complete, extra_body={name: value}).param, name
                )
        self.assertIn("vocabulary", self.refusal(self.complete, prompt=[999]).message)

    def test_a_prompt_past_the_context(self):
        error = self.refusal(self.complete, prompt="a" * 300, stream=True)
        self.assertEqual(error.code, "context_length_exceeded")

    def test_a_model_without_a_template_has_no_chat(self):
        error = self.refusal(self.chat, model="some/one")
        self.assertIn("no usable chat template", error.message)
        self.assertNotIn("private", error.message)


class LongChatTest(ClientTest):
    template = "{% for m in messages %}{{ m.content or raise_exception('Say something') }}{% endfor %}"
    flags = ("--drop-turns", "--context", "256")

    def test_the_oldest_turns_are_dropped(self):
        turn = [{"role": role, "content": "a" * 40} for role in ("user", "assistant")]
        usage = self.chat(messages=turn * 6 + HELLO).usage
        self.assertEqual(usage.prompt_tokens, 80 * (6 - usage.dropped_turns) + 5)

    def test_a_templates_error_shows_no_path(self):
        error = self.refusal(self.chat, messages=[{"role": "user", "content": ""}])
        self.assertRegex(error.message, r"^chat_template\.jinja: .*Say something")


class DamagedModelTest(unittest.TestCase):
    def test_a_failed_reply_is_an_error_whole_or_streamed(self):
        folder = self.enterContext(model_copy())
        weights = folder / "model.safetensors"
        ending_in_nan = weights.read_bytes()[:-2] + b"\xff\x7f"
        weights.unlink()
        weights.write_bytes(ending_in_nan)
        server = self.enterContext(serving(folder))
        create = self.enterContext(client_of(server.url)).chat.completions.create
        with self.assertRaises(openai.InternalServerError) as whole:
            create(model="small", messages=HELLO)
        stream = create(model="small", messages=HELLO, stream=True)
        with self.assertRaises(openai.APIError) as streamed:
            list(stream)
        self.assertEqual(streamed.exception.body, whole.exception.body)
        self.assertEqual(whole.exception.type, "server_error")
        self.assertNotIn("private", whole.exception.message)
        self.assertEqual(server.metric("unfinished_replies_total"), 2)
