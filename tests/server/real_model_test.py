"""Whole conversations through the openai package, with SmolLM2-135M-Instruct."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Literal

import openai
from pydantic import BaseModel, Field

from tests.docs.pages import ROOT, Page
from tests.server.client import client_of
from tests.server.serving import environment, model_copy, serving

MODEL = os.environ.get("GLYD_TEST_MODEL", "")
SHOWN_URL = "http://127.0.0.1:8080/v1"


class Person(BaseModel):
    name: str
    age: int


class Weather(BaseModel):
    city: str = Field(max_length=20)


class Forecast(BaseModel):
    sky: Literal["snow", "sunshine"]


@unittest.skipUnless(MODEL, "GLYD_TEST_MODEL is not set")
class RealModelTest(unittest.TestCase):
    def test_the_manuals_first_program(self):
        blocks = Page(ROOT / "docs/server.md").blocks()
        program = next(block.text for block in blocks if block.fence == "python")
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        self.assertIn(SHOWN_URL, program)
        with serving(Path(MODEL), "--name", name) as server:
            printed = subprocess.check_output(
                [sys.executable, "-c", program.replace(SHOWN_URL, server.url)],
                env=environment(no_proxy="*"),
                text=True,
            )
        self.assertIn("Paris", printed)

    def test_parse_gives_the_pydantic_model(self):
        question = (
            "Maria Lopez is 34 and repairs violins. Give her name and age as JSON."
        )
        with (
            serving(Path(MODEL), "--name", "smol") as server,
            client_of(server.url) as client,
        ):
            reply = client.chat.completions.parse(
                model="smol",
                messages=[{"role": "user", "content": question}],
                response_format=Person,
                temperature=0,
                max_tokens=60,
            )
        self.assertEqual(
            reply.choices[0].message.parsed, Person(name="Maria Lopez", age=34)
        )

    def test_a_streamed_conversation_with_a_tool(self):
        folder = self.enterContext(model_copy(Path(MODEL)))
        server = self.enterContext(serving(folder))
        client = self.enterContext(client_of(server.url))
        messages = [
            {"role": "user", "content": "What is the weather in the city of Oslo?"}
        ]
        fields = {"model": "small", "messages": messages, "temperature": 0}
        fields |= {"max_tokens": 60, "reasoning_effort": "none"}
        fields |= {"tools": [openai.pydantic_function_tool(Weather)]}

        forced = {"type": "function", "function": {"name": "Weather"}}
        with client.chat.completions.stream(**fields, tool_choice=forced) as stream:
            fragments = [
                event.arguments_delta
                for event in stream
                if event.type == "tool_calls.function.arguments.delta"
            ]
            choice = stream.get_final_completion().choices[0]
        (call,) = choice.message.tool_calls
        self.assertEqual(choice.finish_reason, "tool_calls")
        self.assertEqual(call.function.parsed_arguments, Weather(city="Oslo"))
        self.assertGreater(len(fragments), 3)
        self.assertEqual(json.loads("".join(fragments)), {"city": "Oslo"})

        messages.append(choice.message)
        for sky in ("snow", "sunshine"):
            result = {
                "role": "tool",
                "tool_call_id": call.id,
                "content": json.dumps({"sky": sky}),
            }
            with client.chat.completions.stream(
                **fields | {"messages": [*messages, result]},
                tool_choice="none",
                response_format=Forecast,
            ) as stream:
                answer = stream.get_final_completion().choices[0].message
            self.assertEqual(answer.parsed, Forecast(sky=sky))
