"""Records the schemas that pydantic writes for some ordinary types.

    python tests/reference/record_schemas.py

It rewrites tests/data/schemas/pydantic_*.json.
"""

# The checker may not have pydantic's annotations.
# mypy: allow-subclassing-any

import json
from datetime import date, datetime
from enum import Enum, IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

OUTPUT = Path(__file__).resolve().parents[1] / "data" / "schemas"


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Priority(IntEnum):
    LOW = 1
    HIGH = 10


class Person(BaseModel):
    """Someone who is mentioned."""

    name: str = Field(min_length=1, max_length=40, examples=["Ada"])
    age: int = Field(ge=0, le=150)
    email: str | None = None
    born: date | None = None


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    size: Size = Field(Size.SMALL, description="Of the box.")
    price: float = Field(gt=0, lt=1000)
    count: int = Field(gt=0)


class Invoice(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: UUID
    sent: datetime
    priority: Priority
    lines: list[Line] = Field(min_length=1, max_length=3)


class Tree(BaseModel):
    value: int
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "puppy"]
    trained: bool


class Owner(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    other: Cat | Dog | None = None


class Point(NamedTuple):
    x: float
    y: float


class Containers(BaseModel):
    model_config = ConfigDict(extra="forbid")
    pair: tuple[int, str]
    corner: Point
    flags: tuple[bool, ...]
    scores: dict[str, float]
    stock: dict[Size, int]
    anything: dict[str, Any]


TYPES: dict[str, Any] = {
    "person": Person,
    "invoice": Invoice,
    "tree": Tree,
    "union": Owner,
    "containers": Containers,
    "literals": list[Literal[1, "one", True] | None],
}

if __name__ == "__main__":
    for name, kind in TYPES.items():
        schema = json.dumps(TypeAdapter(kind).json_schema())
        (OUTPUT / f"pydantic_{name}.json").write_text(schema + "\n")
