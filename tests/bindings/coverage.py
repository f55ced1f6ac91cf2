"""Fails if a binding lacks a function, a constant or an option key of glyd.h, or has it wrong.

Usage: tests/abi/list.sh include/glyd.h | coverage.py
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

BINDINGS = Path(__file__).parents[2] / "bindings"
SOURCES = {
    "glyd-sys": ["rust/glyd-sys/src/*.rs"],
    "rust": ["rust/glyd/src/*.rs"],
    "go": ["go/*.go", "go/*.c"],
    "csharp": ["csharp/Glyd/*.cs", "csharp/Glyd/Interop/*.cs"],
}

# C's name, and then Rust's and C#'s.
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

# For each type of option, the setters of Rust, Go and C#.
SETTERS = {
    "int": ("Int", "set(Int|Bool)", "Set(Int|Bool)"),
    "float": ("Float", "setFloat", "SetFloat"),
    "text": ("Text", "setText", "SetText"),
    "list": ("List", "addList", "AddList"),
}

CSHARP_ENUMS = {
    "CPU": "CpuReason",
    "ERROR": "ErrorCode",
    "FINISH": "FinishReason",
    "LOG": "LogSeverity",
    "PIECE": "PieceKind",
    "TYPE": "FactType",
}

# The name of a group of sources, and a pattern that it must hold once white space is taken out.
Demand = tuple[str, str]


def read(patterns: list[str]) -> str:
    paths = [path for pattern in patterns for path in BINDINGS.glob(pattern)]
    text = "".join(
        path.read_text() for path in paths if not path.stem.endswith("_test")
    )
    return re.sub(r"\s+", "", re.sub(r"//.*", "", text))


def parse_type(c_type: str) -> tuple[bool, str, int]:
    """Whether it is const, its name, and its number of stars."""
    return (
        "const " in c_type,
        c_type.removeprefix("const ").rstrip("*"),
        c_type.count("*"),
    )


def rust_type(c_type: str) -> str:
    const, name, stars = parse_type(c_type)
    pointers = ["*mut"] * (stars - 1) + ["*const" if const else "*mut"] if stars else []
    return re.escape("".join(pointers) + SCALARS.get(name, [name])[0])


def csharp_type(c_type: str) -> str:
    const, name, stars = parse_type(c_type)
    if name.endswith("_callback"):
        return r"delegate\*unmanaged\[Cdecl\]<[^>]*>"
    if name.startswith("glyd_") or (name == "void" and stars):
        return f"{'out' * (stars - 1)}(nint|{name.removeprefix('glyd_').title()}Handle)"
    scalar = SCALARS[name][1]
    if stars != 1:
        return rf"out{scalar}\*" if stars else scalar
    if not const:
        return f"(Span<{scalar}>|out{scalar})"
    return rf"(ReadOnlySpan<{scalar}>|{scalar}\*{'|string' * (name == 'char')})"


def rust_signature(parameters: list[str], result: str) -> str:
    inputs = ",".join(rf"[\w#]+:{rust_type(each)}" for each in parameters)
    return rf"\({inputs},?\)" + ("" if result == "void" else f"->{rust_type(result)}")


def split(parameters: str) -> list[str]:
    return [] if parameters == "void" else parameters.split(", ")


def function(result: str, name: str, parameters: str) -> Iterator[Demand]:
    yield "glyd-sys", f"pubfn{name}{rust_signature(split(parameters), result)};"
    yield "rust", rf"sys::{name}[(,]"
    yield "go", rf"(C\.|return){name}\("
    inputs = ",".join(rf"{csharp_type(each)}\w+" for each in split(parameters))
    yield "csharp", rf"partial{csharp_type(result)}{name}\({inputs}\);"
    yield "csharp", rf"Native\.{name}\("


def callback(name: str, parameters: str) -> Iterator[Demand]:
    signature = rust_signature(split(parameters), "void")
    yield "glyd-sys", f'pubtype{name}=Option<unsafeextern"C"fn{signature},?>;'
    inputs = ",".join(csharp_type(each) for each in split(parameters))
    yield "csharp", rf"unmanaged\[Cdecl\]<{inputs},void>"


def constant(name: str, value: str) -> Iterator[Demand]:
    yield "glyd-sys", rf"pubconst{name}:i(32|64)={value};"
    # Success is Rust's Ok, and Go's nil.
    if name != "GLYD_OK":
        yield "rust", rf"sys::{name}(?![A-Z_])"
        yield "go", rf"C\.{name}(?!_)"
    family, _, member = (
        name.replace("GLYD_OK", "GLYD_ERROR_OK").removeprefix("GLYD_").partition("_")
    )
    if member:
        enum, member = (
            CSHARP_ENUMS.get(family, family.title()),
            member.title().replace("_", ""),
        )
        yield "csharp", rf"enum{enum}\{{([^}}]*,)?{member}={value},"
    else:
        yield "csharp", rf"const(int|long){family.title()}={value};"


def option(key: str, kind: str) -> Iterator[Demand]:
    for binding, setter in zip(["rust", "go", "csharp"], SETTERS[kind], strict=True):
        yield binding, rf'{setter}\("{key}",'


def demands(item: str) -> Iterator[Demand]:
    if match := re.fullmatch(r"function (.*) (\w+)\((.*)\)", item):
        yield from function(*match.groups())
    elif match := re.fullmatch(r"typedef void\(\*(\w+)\)\((.*)\)", item):
        yield from callback(*match.groups())
    elif match := re.fullmatch(r"constant (\w+) \(?(-?\d+)\)?", item):
        yield from constant(*match.groups())
    elif match := re.fullmatch(r'key \w+ options "(\w+)" (\w+)', item):
        yield from option(*match.groups())
    elif not re.match(r"typedef struct |key \w+ facts ", item):
        sys.exit(f"this check does not know the item: {item}")


def main() -> None:
    sources = {name: read(patterns) for name, patterns in SOURCES.items()}
    items = [(item, list(demands(item))) for item in sys.stdin.read().splitlines()]
    missing = [
        f"{binding} lacks {item}"
        for item, wanted in items
        for binding, pattern in wanted
        if not re.search(pattern, sources[binding])
    ]
    if missing or not items:
        sys.exit("\n".join(missing) or "the list is empty")
    print(
        f"Every binding has the header's {sum(bool(wanted) for _, wanted in items)} items"
    )


if __name__ == "__main__":
    main()
