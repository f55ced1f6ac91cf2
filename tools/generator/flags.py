"""The flags that set options: the code that adds them to a command, and the manual's tables."""

import json

from tools.generator.options import Option
from tools.generator.text import FROM_OPTIONS

CODE = """\
// {notice}
#pragma once

#include "tools/client/flags.h"

// clang-format off
namespace glyd::cli {{
{functions}
}}  // namespace glyd::cli
"""

VALUE_NAMES = {"count": "N", "int": "N", "bytes": "SIZE", "float": "X", "path": "PATH"}


def by_set(options: list[Option]) -> dict[str, list[Option]]:
    sets: dict[str, list[Option]] = {}
    for option in options:
        for name in option.flag_on:
            sets.setdefault(name, []).append(option)
    return sets


def flag_name(option: Option) -> str:
    """A bool's flag takes no value, and gives the opposite of the default."""
    return ("--no-" if option.default is True else "--") + option.key.replace("_", "-")


def value_name(option: Option) -> str:
    choices = "|".join(choice.value for choice in option.choices)
    return option.flag_value or choices or VALUE_NAMES.get(option.type, "TEXT")


def summary(option: Option) -> str:
    return option.flag_help or option.doc.split(". ")[0].rstrip(".").replace("`", "")


def settings(option: Option) -> str:
    return "load" if option.is_for_loading else "reply"


def statement(option: Option, flag_set: str) -> str:
    start = f'app, {settings(option)}, "{flag_name(option)}"'
    if option.type == "bool":
        call = f'AddSwitch({start}, "{option.key}", {int(not option.default)}'
    else:
        kind = {"float": "double", "choice": "std::string"}.get(
            option.type, option.types.cpp
        )
        call = f'AddSetting<{kind}>({start}, "{value_name(option)}"'
    words = summary(option) + ("; may be repeated" if option.type == "list" else "")
    end = "->transform(SizeToBytes)" if option.type == "bytes" else ""
    end += '->group("Loading")' if flag_set == "load" else ""
    return f"  {call},\n      {json.dumps(words)}){end};\n"


def code(options: list[Option]) -> str:
    functions = ""
    for name, members in by_set(options).items():
        inputs = ", ".join(sorted({f"Settings& {settings(each)}" for each in members}))
        body = "".join(statement(each, name) for each in members)
        functions += f"\ninline void Add{name.title()}Flags(CLI::App& app, {inputs}) {{\n{body}}}\n"
    return CODE.format(notice=FROM_OPTIONS, functions=functions)


def manual_row(option: Option) -> str:
    if option.type == "bool":
        cells = [f"`{flag_name(option)}`", summary(option) + "."]
    else:
        repeats = " The flag may be repeated." if option.type == "list" else ""
        flag = f"`{flag_name(option)} {value_name(option)}`"
        cells = [flag, option.description().replace("\n", " ") + repeats]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def manual_tables(options: list[Option]) -> dict[str, str]:
    head = "\n| Flag | Meaning |\n|---|---|\n"
    return {
        f"{name} flags": head + "".join(map(manual_row, members)) + "\n"
        for name, members in by_set(options).items()
    }
