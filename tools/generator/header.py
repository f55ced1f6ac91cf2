"""Reads the declarations of glyd.h, and writes its tables of options."""

import re
from dataclasses import dataclass

from tools.generator.options import GROUPS, Option
from tools.generator.text import capital, pascal, quoted, wrap

# The name in Rust, Go and C# of each family of constants, such as GLYD_CPU_*. An empty name keeps
# the family out of that language's public API.
FAMILIES = {
    "CPU": ("CpuReason", "CPUReason", "CpuReason"),
    "ERROR": ("ErrorCode", "Code", "ErrorCode"),
    "FINISH": ("Finish", "Finish", "FinishReason"),
    "LOG": ("LogLevel", "LogLevel", "LogSeverity"),
    "PIECE": ("PieceKind", "PieceKind", "PieceKind"),
    "TYPE": ("", "", ""),
}

# Each C type in Rust and in C#.
SCALARS = {
    "void": ("c_void", "void"),
    "char": ("c_char", "byte"),
    "int32_t": ("i32", "int"),
    "uint32_t": ("u32", "uint"),
    "int64_t": ("i64", "long"),
    "size_t": ("usize", "nuint"),
    "float": ("f32", "float"),
    "double": ("f64", "double"),
}


@dataclass
class Variable:
    """A parameter, or with no name, a result."""

    const: bool
    type: str
    stars: int
    name: str
    const_pointers: bool  # it is an array that is only read, as in const char* const*


@dataclass
class Function:
    name: str
    result: Variable
    parameters: list[Variable]


@dataclass
class Constant:
    macro: str
    name: str  # without its family's prefix, as in NotFound
    value: int
    doc: str


@dataclass
class Family:
    prefix: str
    doc: str
    rust: str
    go: str
    csharp: str
    constants: list[Constant]


@dataclass
class Api:
    handles: list[str]
    callbacks: list[Function]
    functions: list[Function]
    families: list[Family]
    numbers: list[Constant]  # the constants that belong to no family


def read_variable(text: str) -> Variable:
    found = re.fullmatch(r"\s*(const )?(\w+)(\* const\*|\**)\s*(\w*)\s*", text)
    if not found:
        raise ValueError(f'glyd.h: cannot read "{text}" as a type and a name')
    const, kind, stars, name = found.groups()
    return Variable(bool(const), kind, stars.count("*"), name, "const" in stars)


def read_functions(pattern: str, header: str) -> list[Function]:
    return [
        Function(
            name,
            read_variable(result),
            [read_variable(each) for each in inputs.split(",") if each != "void"],
        )
        for result, name, inputs in re.findall(pattern, header, re.MULTILINE)
    ]


def read_family(comment: str, defines: str) -> Family:
    """A comment, and under it #defines that each have a comment of their own."""
    rows = re.findall(r"#define (\w+) (-?\d+) +/\* (.*) \*/", defines)
    prefix = rows[-1][0].split("_")[1] if rows else ""
    if len(rows) != defines.count("\n") or prefix not in FAMILIES:
        raise ValueError(f"glyd.h: these need comments, and a FAMILIES row:\n{defines}")
    constants = []
    for macro, value, doc in rows:
        name = macro.removeprefix("GLYD_").removeprefix(f"{prefix}_")
        constants.append(Constant(macro, pascal(name), int(value), capital(doc) + "."))
    doc = comment.replace("\n * ", " ") + " Later versions may add more."
    return Family(prefix, doc, *FAMILIES[prefix], constants)


def read_api(header: str) -> Api:
    families = r"^/\* ((?:.*\n \* )*.*) \*/\n((?:#define .*\n){2,})"
    numbers = re.findall(r"^#define GLYD_(\w+) \(?(-?\d+)\)?$", header, re.MULTILINE)
    return Api(
        re.findall(r"^typedef struct (\w+)", header, re.MULTILINE),
        read_functions(r"^typedef (.*)\(GLYD_CALL\* (\w+)\)\(([^)]*)\);", header),
        read_functions(r"^GLYD_API (.*) GLYD_CALL (\w+)\(([^)]*)\);", header),
        [read_family(*found) for found in re.findall(families, header, re.MULTILINE)],
        [Constant(f"GLYD_{name}", pascal(name), int(n), "") for name, n in numbers],
    )


def option_lines(options: list[Option]) -> str:
    width = max(len(option.key) for option in options) + 2
    lines = ""
    for option in options:
        text = quoted(option.description(bools=("0 (no)", "1 (yes)")))
        key = f'"{option.key}"'
        first = f" *   {key:{width}}  {option.types.abi:5}  "
        indent = " *".ljust(len(first))
        for number, line in enumerate(text.splitlines()):
            lines += wrap(line, indent, indent if number else first)
    return lines


def with_options(header: str, options: list[Option]) -> str:
    """Replaces the indented lines under each heading such as "Load options:"."""
    for group in GROUPS:
        found = re.search(rf" \* {group.title()} options:\n((?: \*   .*\n)*)", header)
        if not found:
            raise ValueError(f'glyd.h has no heading "{group.title()} options:"')
        lines = option_lines([option for option in options if option.group == group])
        header = header[: found.start(1)] + lines + header[found.end(1) :]
    return header
