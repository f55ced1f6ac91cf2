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


def flag_name(option: Option, value: bool = True) -> str:
    return ("--" if value else "--no-") + option.key.replace("_", "-")


def switches(option: Option) -> list[bool]:
    """A bool has a flag, which takes no value, for each value but its default."""
    return [value for value in (True, False) if value is not option.default]


def value_name(option: Option) -> str:
    choices = "|".join(choice.value for choice in option.choices)
    return option.flag_value or choices or VALUE_NAMES.get(option.type, "TEXT")


def summary(option: Option) -> str:
    return option.flag_help or option.doc.split(". ")[0].rstrip(".").replace("`", "")


def settings(option: Option) -> str:
    return "load" if option.is_for_loading else option.group


def calls(option: Option) -> list[tuple[str, str]]:
    """For each of its flags, the call that adds it, less the last argument, and that help."""
    start = f"app, {settings(option)}"
    if option.type == "bool":
        helps = [summary(option), f"The opposite of {flag_name(option)}"]
        return [
            (f'AddSwitch({start}, "{flag_name(option, v)}", "{option.key}", {v:d}', h)
            for v, h in zip(switches(option), helps, strict=False)
        ]
    kind = {"float": "double", "choice": "std::string"}.get(
        option.type, option.types.cpp
    )
    call = f'AddSetting<{kind}>({start}, "{flag_name(option)}", "{value_name(option)}"'
    repeats = "; may be repeated" if option.type == "list" else ""
    return [(call, summary(option) + repeats)]


def statement(option: Option, flag_set: str) -> str:
    end = "->transform(SizeToBytes)" if option.type == "bytes" else ""
    end += '->group("Loading")' if flag_set == "load" else ""
    return "".join(
        f"  {call},\n      {json.dumps(words)}){end};\n"
        for call, words in calls(option)
    )


def code(options: list[Option]) -> str:
    functions = ""
    for name, members in by_set(options).items():
        inputs = ", ".join(sorted({f"Settings& {settings(each)}" for each in members}))
        body = "".join(statement(each, name) for each in members)
        functions += f"\ninline void Add{name.title()}Flags(CLI::App& app, {inputs}) {{\n{body}}}\n"
    return CODE.format(notice=FROM_OPTIONS, functions=functions)


def manual_row(option: Option) -> str:
    if option.type == "bool":
        names = [f"`{flag_name(option, value)}`" for value in switches(option)]
        default = f" Default: {option.unset}." if option.unset else ""
        cells = [", ".join(names), f"{summary(option)}.{default}"]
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
