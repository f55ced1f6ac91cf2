"""The fields of the options' structs, and the table that checks a value and stores it there."""

import json

from tools.generator.options import Option
from tools.generator.text import FROM_OPTIONS, one_of

TABLE = """\
// {notice}
#include "core/api/option_table.h"

// clang-format off
namespace glyd {{
namespace {{

constexpr Option kOptions[] = {{
{rows}}};

static_assert(std::size(kOptions) <= kMaxOptions);
{limits}
}}  // namespace

absl::Span<const Option> AllOptions() {{ return kOptions; }}

}}  // namespace glyd
"""

WHOLE_RANGES = {"bool": ("0", "1"), "int": ("INT64_MIN", "INT64_MAX")}


def field(option: Option) -> str:
    """The declaration of an option's field, after that of its enum if it is a choice."""
    lines, kind, default = "", option.types.cpp, json.dumps(option.default)
    if option.choices:
        names = "".join(f"    k{c.name},\n" for c in option.choices)
        lines = f"  enum class {kind} {{\n{names}  }};\n"
        defaults = {c.value: f"{kind}::k{c.name}" for c in option.choices}
        default = defaults.get(str(option.default), "")
    elif option.type == "count" and option.range and option.range[1] < 2**31:
        kind = "int"
    kind = f"std::optional<{kind}>" if option.unset else kind
    value = "" if option.default is None else f" = {default}"
    return f"{lines}  {kind} {option.cpp_name or option.key}{value};\n"


def fields(options: list[Option], groups: list[str]) -> dict[str, str]:
    """An option with a cpp.field is stored in a hand-written field instead."""
    own = [option for option in options if not option.cpp_field]
    return {
        f"{g} options": "".join(field(o) for o in own if o.group == g) for g in groups
    }


def text_setter(option: Option, target: str) -> list[str]:
    if option.cpp_parse:
        return [f"GLYD_ASSIGN_OR_RETURN({target}, {option.cpp_parse}(value));"]
    if not option.choices:
        return [f"{target} = value;"]
    enum = f"decltype({target})" + ("::value_type" if option.unset else "")
    lines = [
        f'if (value == "{c.value}") {target} = {c.cpp or f"{enum}::k{c.name}"};'
        for c in option.choices
    ]
    values = one_of([choice.value for choice in option.choices])
    refusal = rf'errors::BadArgument("\"", std::string(value), "\" is not {values}")'
    return [lines[0], *(f"else {line}" for line in [*lines[1:], f"return {refusal};"])]


def row(option: Option) -> str:
    sort = "load" if option.is_for_loading else "call"
    struct = "call.text" if option.group == "text" else sort
    target = f"to.{struct}.{option.cpp_field or option.cpp_name or option.key}"
    kind = option.types.abi
    if kind == "list":
        start, body = "[](glyd_options& to) -> auto&", [f"return {target};"]
    elif kind == "text":
        start = "[](glyd_options& to, std::string_view value) -> absl::Status"
        body = [*text_setter(option, target), "return absl::OkStatus();"]
    else:
        least, most = option.range or WHOLE_RANGES.get(option.type, ("0", "INT64_MAX"))
        start = f"{least}, {most}, [](glyd_options& to, auto value)"
        body = [f"{target} = value;"]
    head = f'    {{"{option.key}", Option::k{sort.title()},\n'
    lines = "".join(f"       {line}\n" for line in body)
    return f"{head}     {kind.title()}Option{{{start} {{\n{lines}     }}}}}},\n"


def table(options: list[Option]) -> str:
    limits = "".join(
        f"static_assert({option.cpp_most} == {option.range[1]});\n"
        for option in options
        if option.cpp_most and option.range
    )
    rows = "".join(map(row, options))
    return TABLE.format(notice=FROM_OPTIONS, rows=rows, limits=limits)
