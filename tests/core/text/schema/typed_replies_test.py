"""Checks that a small model's greedy replies parse as the pydantic models that asked for them.

    GLYD_TEST_MODEL=FOLDER python tests/core/text/schema/typed_replies_test.py build/libglyd.so

FOLDER has SmolLM2-135M-Instruct. Exits with 77, for "skipped", if GLYD_TEST_MODEL is not set.
"""

import json
import os
import sys
from datetime import date, datetime
from pathlib import Path
from typing import Literal
from uuid import UUID

from library import FINISH_END, Glyd
from pydantic import BaseModel, Field

MAX_TOKENS = 200


class Person(BaseModel):
    name: str
    age: int
    job: str | None = None


class Event(BaseModel):
    title: str
    day: date


class Order(BaseModel):
    id: UUID
    item: str


class Airport(BaseModel):
    city: str
    code: str = Field(pattern=r"^[A-Z]{3}$")


class Solution(BaseModel):
    reasoning: str
    answer: int


class Review(BaseModel):
    sentiment: Literal["POSITIVE", "NEGATIVE"]
    score: float = Field(ge=0, le=1)


class Meeting(BaseModel):
    start: datetime
    host: Person


PROMPTS: dict[type[BaseModel], str] = {
    Person: "Ada is a 36-year-old engineer. Describe her in JSON.",
    Event: "The launch is on 14 May 2031. Give the event as JSON.",
    Order: "Make up an order for a lamp, as JSON.",
    Airport: "Give the city and the airport code of Oslo as JSON.",
    Solution: "What is 12 plus 30? Answer in JSON, with your reasoning.",
    Review: "Rate this review in JSON: I loved the film.",
    Meeting: "Ada, 36, hosts a meeting at 9:30 on 14 May 2031. Give it as JSON.",
}


def main() -> int:
    if not (folder := os.environ.get("GLYD_TEST_MODEL")):
        print("skipped: GLYD_TEST_MODEL is not set")
        return 77
    glyd = Glyd(sys.argv[1], Path(folder))
    streams = {
        model: glyd.start(
            prompt, json.dumps(model.model_json_schema()).encode(), MAX_TOKENS
        )
        for model, prompt in PROMPTS.items()
    }
    replies = {model: glyd.finish(stream) for model, stream in streams.items()}
    glyd.library.glyd_model_free(glyd.model)
    for model, (_, tokens, text) in replies.items():
        print(f"{model.__name__}, {tokens} tokens: {text.decode()!r}")
    for model, (reason, _, text) in replies.items():
        assert reason == FINISH_END, f"{model.__name__} did not end"
        model.model_validate_json(text, strict=True)
        keys = list(json.loads(text))
        assert keys == [key for key in model.model_fields if key in keys], keys
    return 0


if __name__ == "__main__":
    sys.exit(main())
