"""Reads and checks core/api/options.toml. docs/internals/adding-an-option.md describes it."""

import tomllib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tools.generator.text import capital, one_of, pascal

# Each group of the table, and whether it is for the calls that take a model's name.
GROUPS = {
    "load": True,
    "packing": True,
    "reply": False,
    "save": False,
    "embedding": False,
    "text": False,
}


class Type(NamedTuple):
    abi: str  # as glyd.h names it
    setter: str  # the Go function that sets it, and with a capital, the C# method
    cpp: str
    rust: str
    go: str
    csharp: str


TYPES = {
    "bool": Type("int", "setBool", "bool", "bool", "bool", "bool"),
    "count": Type("int", "setInt", "int64_t", "usize", "int", "int"),
    "bytes": Type("int", "setInt", "int64_t", "u64", "int64", "long"),
    "int": Type("int", "setInt", "int64_t", "i64", "int64", "long"),
    "float": Type("float", "setFloat", "float", "f64", "float64", "double"),
    "text": Type("text", "setText", "std::string", "&str", "string", "string"),
    "path": Type(
        "text", "setText", "std::string", "impl AsRef<Path>", "string", "string"
    ),
    "list": Type(
        "list",
        "addList",
        "std::vector<std::string>",
        "impl Into<String>",
        "...string",
        "IReadOnlyList<string>",
    ),
}


@dataclass
class Choice:
    value: str
    doc: str
    name: str = ""
    go: str = ""
    cpp: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or pascal(self.value)
        self.doc = capital(self.doc) + "."


@dataclass
class Option:
    """A row. A column such as `flag.on` is the field `flag_on`."""

    group: str
    key: str
    type: str
    doc: str
    choices: list[Choice]
    range: tuple[float, float] | None = None
    default: bool | float | str | None = None
    unset: str = ""
    flag_on: list[str] = field(default_factory=list)
    flag_value: str = ""
    flag_help: str = ""
    cpp_name: str = ""
    cpp_field: str = ""
    cpp_parse: str = ""
    cpp_most: str = ""
    rust_type: str = ""
    go_name: str = ""
    csharp_name: str = ""

    def __post_init__(self) -> None:
        self.doc = " ".join(self.doc.split())
        if self.group not in GROUPS:
            raise ValueError(f"the group must be {one_of(list(GROUPS))}")
        if self.type not in [*TYPES, "choice"]:
            raise ValueError(f"the type must be {one_of([*TYPES, 'choice'])}")
        if self.type == "float" and not self.range:
            raise ValueError("a float needs a range")
        if (self.type == "choice") != (len(self.choices) > 1):
            raise ValueError("the type choice goes with two or more choices")
        values = [choice.value for choice in self.choices]
        if values and self.default not in [None, *values]:
            raise ValueError("the default is not one of the choices")
        may_be_empty = self.type in ("text", "path", "list")
        if self.default is None and not self.unset and not may_be_empty:
            raise ValueError("it needs either default or unset")

    @property
    def types(self) -> Type:
        if not self.choices:
            return TYPES[self.type]
        return Type("text", "setText", *[pascal(self.key)] * 4)

    @property
    def is_for_loading(self) -> bool:
        return GROUPS[self.group]

    def description(self, bools: tuple[str, str] = ("false", "true")) -> str:
        """In Markdown: the doc, the range or a line for each choice, and the default."""
        text = self.doc
        if self.range:
            text += f" Range: {self.range[0]:,} to {self.range[1]:,}."
        for choice in self.choices:
            mark = " (the default)" if choice.value == self.default else ""
            text += f"\n`{choice.value}`{mark}: {choice.doc}"
        if self.choices and not self.unset:
            return text
        if isinstance(self.default, bool):
            text += f" Default: {bools[self.default]}."
        elif isinstance(self.default, str):
            text += f" Default: `{self.default}`."
        elif self.default is not None or self.unset:
            text += f" Default: {self.unset or self.default}."
        return text


def read_option(group: str, key: str, row: dict[str, Any]) -> Option:
    try:
        for part in ("flag", "cpp", "rust", "go", "csharp"):
            row |= {f"{part}_{k}": v for k, v in row.pop(part, {}).items()}
        row["choices"] = [Choice(k, **v) for k, v in row.get("choices", {}).items()]
        return Option(group, key, **row)
    except (TypeError, ValueError) as error:
        raise ValueError(f"options.toml: [{group}.{key}]: {error}") from None


def read_options(table: str) -> list[Option]:
    options: dict[str, Option] = {}
    for group, rows in tomllib.loads(table).items():
        for key, row in rows.items():
            if key in options:
                raise ValueError(f"options.toml: {key} is in two groups")
            options[key] = read_option(group, key, row)
    return list(options.values())
