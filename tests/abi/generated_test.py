"""The generated files are current, and follow a change to the table of options or to glyd.h."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

from tools.generator.__main__ import HEADER, generate, outdated
from tools.generator.header import read_api
from tools.generator.options import read_options

ROOT = Path(__file__).resolve().parents[2]
TABLE = "core/api/options.toml"
GENERATED = generate(ROOT)
HOW_TO = (ROOT / "docs/internals/adding-an-option.md").read_text("utf-8")


class GeneratedTest(unittest.TestCase):
    def changes_after(self, path: str, old: str, new: str) -> dict[str, str]:
        """The files that are out of date in a copy of the checkout, after one edit."""
        copy = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in [TABLE, *GENERATED]:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, copy / name)
        text = (copy / path).read_text("utf-8")
        self.assertIn(old, text)
        (copy / path).write_text(text.replace(old, new, 1), "utf-8")
        return outdated(copy)

    def assert_adds(self, changes: dict[str, str], expected: dict[str, str]) -> None:
        self.assertCountEqual([Path(path).name for path in changes], expected)
        for path, text in changes.items():
            self.assertIn(expected[Path(path).name], text)
            self.assertNotIn(expected[Path(path).name], GENERATED[path])

    def test_every_file_is_current(self) -> None:
        self.assertEqual(list(outdated(ROOT)), [], "run tools/generate")

    def test_an_edit_by_hand_is_noticed(self) -> None:
        for path, old in [
            (HEADER, "The sampling temperature"),
            ("core/base/call_options.h", "bool reuse = true"),
            ("bindings/go/builders.go", "WithSeed"),
            ("docs/command-line.md", "| `--seed N`"),
        ]:
            with self.subTest(path):
                changes = self.changes_after(path, old, old + "x")
                self.assertEqual(changes, {path: GENERATED[path]})

    def test_the_row_of_the_how_to_reaches_every_language(self) -> None:
        row = re.findall(r"```toml\n(.*?) *```", HOW_TO, re.DOTALL)[0]
        self.assert_adds(
            self.changes_after(TABLE, "[save.", f"{row}[save."),
            {
                "call_options.h": "int min_tokens = 0;",
                "option_table.cc": '"min_tokens", Option::kCall,\n     IntOption{0, 4096,',
                "glyd.h": '"min_tokens"           int ',
                "builders.rs": "pub fn min_tokens(self, value: usize) -> Self",
                "builders.go": "func WithMinTokens(value int) Option",
                "Builders.cs": "public int? MinTokens { get; init; }",
                "option_flags.h": '"--min-tokens", "N",\n      "The fewest tokens in the reply")',
                "command-line.md": "| `--min-tokens N` | The fewest tokens in the reply.",
            },
        )

    def test_a_new_function_reaches_rust_and_csharp(self) -> None:
        last = "GLYD_API void GLYD_CALL glyd_error_free("
        new = """GLYD_API glyd_error* GLYD_CALL glyd_more(glyd_model* model, const char* text,
                     size_t length, float* out, size_t capacity, size_t* count);\n"""
        self.assert_adds(
            self.changes_after(HEADER, last, new + last),
            {
                "lib.rs": "pub fn glyd_more(model: *mut glyd_model, text: *const c_char, length: usize, "
                "out: *mut f32, capacity: usize, count: *mut usize) -> *mut glyd_error;",
                "Native.cs": "nint glyd_more(ModelHandle model, ReadOnlySpan<byte> text, nuint length, "
                "Span<float> items, nuint capacity, out nuint count);",
            },
        )

    def test_a_new_constant_reaches_every_binding(self) -> None:
        new = "#define GLYD_PIECE_SOME_MORE 9 /* more */\n#define GLYD_PIECE_THINKING"
        self.assert_adds(
            self.changes_after(HEADER, "#define GLYD_PIECE_THINKING", new),
            {
                "lib.rs": "pub const GLYD_PIECE_SOME_MORE: i32 = 9;",
                "constants.rs": "sys::GLYD_PIECE_SOME_MORE => Self::SomeMore,",
                "constants.go": "PieceSomeMore PieceKind = C.GLYD_PIECE_SOME_MORE",
                "Constants.cs": "SomeMore = 9,",
            },
        )

    def test_the_generator_reads_all_that_the_compiler_does(self) -> None:
        api = read_api(GENERATED[HEADER])
        constants = api.numbers + [c for f in api.families for c in f.constants]
        names = [each.name for each in api.functions + api.callbacks]
        baseline = (ROOT / "tests/abi/baseline.txt").read_text("utf-8")
        self.assertCountEqual(names, re.findall(r"(glyd_\w+)\)?\(", baseline))
        self.assertCountEqual(
            [(each.macro, str(each.value)) for each in constants],
            re.findall(r"constant (\w+) \(?(-?\d+)", baseline),
        )

    def test_each_binding_wraps_every_function(self) -> None:
        functions = {each.name for each in read_api(GENERATED[HEADER]).functions}
        for patterns in [
            ["rust/glyd/src/*.rs"],
            ["go/*.go", "go/*.c"],
            ["csharp/Glyd/*.cs", "csharp/Glyd/Interop/*.cs"],
        ]:
            paths = [p for each in patterns for p in ROOT.glob(f"bindings/{each}")]
            written = [p for p in paths if str(p.relative_to(ROOT)) not in GENERATED]
            words = re.findall(r"\w+", " ".join(p.read_text("utf-8") for p in written))
            self.assertEqual(functions - set(words), set(), patterns[0])

    def test_a_wrong_row_is_refused_by_name(self) -> None:
        choices = 'type = "choice"\nchoices = { a.doc = "a", b.doc = "b" }\n'
        for columns, complaint in [
            ('type = "integer"', "the type must be bool, count"),
            ('type = "count"', "default or unset"),
            ('type = "float"\ndefault = 1', "needs a range"),
            ('type = "choice"\ndefault = "a"', "two or more choices"),
            (choices + 'default = "c"', "not one of the choices"),
            ('type = "text"\nflag.hlep = "x"', "flag_hlep"),
        ]:
            with (
                self.subTest(columns),
                self.assertRaisesRegex(ValueError, rf"\[reply\.new\]: .*{complaint}"),
            ):
                read_options(f'[reply.new]\ndoc = "New."\n{columns}')
        twice = "".join(
            f'[{g}.new]\ndoc = "New."\ntype = "text"\n' for g in ("load", "reply")
        )
        with self.assertRaisesRegex(ValueError, "new is in two groups"):
            read_options(twice)
