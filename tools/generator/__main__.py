"""Rewrites the generated files that are out of date. tools/generate runs it."""

import sys
from pathlib import Path

from tools.generator import cpp, csharp, flags, go, header, rust
from tools.generator.options import read_options
from tools.generator.text import replace_regions

HEADER = "include/glyd.h"


def generate(root: Path) -> dict[str, str]:
    """What each generated or partly generated file should hold, by its path."""

    def read(path: str) -> str:
        return (root / path).read_text("utf-8")

    options = read_options(read("core/api/options.toml"))
    api = header.read_api(read(HEADER))
    files = {
        HEADER: header.with_options(read(HEADER), options),
        "core/api/option_table.cc": cpp.table(options),
        "tools/client/option_flags.h": flags.code(options),
        "bindings/rust/glyd-sys/src/lib.rs": rust.declarations(api),
        "bindings/rust/glyd/src/constants.rs": rust.constants(api),
        "bindings/rust/glyd/src/builders.rs": rust.builders(options),
        "bindings/go/constants.go": go.constants(api),
        "bindings/go/builders.go": go.builders(options),
        "bindings/csharp/Glyd/Interop/Native.cs": csharp.declarations(api),
        "bindings/csharp/Glyd/Constants.cs": csharp.constants(api),
        "bindings/csharp/Glyd/Builders.cs": csharp.builders(options),
    }
    regions = {
        "core/planning/load_options.h": cpp.fields(options, ["load", "packing"]),
        "core/base/call_options.h": cpp.fields(
            options, ["reply", "save", "embedding", "text"]
        ),
        "docs/command-line.md": flags.manual_tables(options),
    }
    for path, texts in regions.items():
        files[path] = replace_regions(path, read(path), texts)
    return files


def outdated(root: Path) -> dict[str, str]:
    return {
        path: text
        for path, text in generate(root).items()
        if not (root / path).exists() or (root / path).read_text("utf-8") != text
    }


if __name__ == "__main__":
    try:
        changes = outdated(Path.cwd())
    except ValueError as error:
        sys.exit(f"tools/generate: {error}")
    for path, text in changes.items():
        Path(path).write_text(text, "utf-8")
        print("Wrote", path)
