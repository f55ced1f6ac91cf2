"""Runs the benchmarks' suites, compares their records, and generates the pages that show them."""

import argparse
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .compare import TOLERANCE, compare
from .errors import Refusal
from .pages import Pages, folder_for, write_record
from .record import FAULTS, Record, read_record
from .run import Runner
from .suite_file import ROOT, find_suite


def named_folder(word: str) -> tuple[str, Path]:
    if found := re.fullmatch(r"(\w[\w. +-]*)=(.+)", word):
        return found[1], Path(found[2]).expanduser()
    raise argparse.ArgumentTypeError(f'"{word}" is not NAME=FOLDER with a plain name')


def program(word: str) -> str:
    if found := shutil.which(word):
        return str(Path(found).absolute())
    raise argparse.ArgumentTypeError(f'there is no program "{word}"')


def percent(word: str) -> float:
    if not 0 <= (value := float(word.removesuffix("%"))) <= 1000:
        raise argparse.ArgumentTypeError(f"{word} is not from 0 to 1000")
    return value / 100


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("tools/bench", description=__doc__)
    commands = top.add_subparsers(required=True)

    run = commands.add_parser(
        "run", help="measure, and write records and reports", allow_abbrev=False
    )
    run.set_defaults(act=run_suites)
    add = run.add_argument
    add(
        "suites",
        nargs="+",
        metavar="SUITE",
        help="kernels, engine, features, verify, or a file",
    )
    add(
        "--profile",
        help="gpu, cpu or small; by default gpu if there is one, or else cpu",
    )
    add(
        "--build",
        type=Path,
        help="an existing build; nothing is then installed or built",
    )
    add(
        "--python",
        type=program,
        default=sys.executable,
        help="one with torch and transformers",
    )
    add(
        "--model",
        type=named_folder,
        action="append",
        default=[],
        metavar="NAME=FOLDER",
        help="your own files for a model",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="MODEL",
        help="run only this model, and add its cells to the record that is there",
    )
    add("--scratch", type=Path, help="where checkpoints and GGUF files are written")
    add = run.add_mutually_exclusive_group().add_argument
    add("--out", type=Path, help="by default reports/ in the build")
    add(
        "--publish",
        action="store_true",
        help="write to bench/records/, and update the pages",
    )

    two = commands.add_parser("compare", help="flag regressions between two records")
    two.set_defaults(act=compare_records)
    two.add_argument("old", type=Path)
    two.add_argument("new", type=Path)
    two.add_argument(
        "--tolerance",
        type=percent,
        default=TOLERANCE,
        help=f"in percent; by default {100 * TOLERANCE:g}",
    )

    pages = commands.add_parser(
        "pages", help="generate the docs' tables from bench/records/"
    )
    pages.set_defaults(act=lambda call: update_pages(call.check))
    pages.add_argument(
        "--check", action="store_true", help="only name those that are stale"
    )
    return top


def earlier_piece(blank: Record, folder: Path) -> Record | None:
    path = folder / f"{blank.suite}.json"
    if not path.exists():
        return None
    earlier = read_record(path)
    for name, value in earlier.conditions().items():
        if value != blank.conditions()[name]:
            raise Refusal(
                f"--only cannot add to {path}, which is of another {name}; "
                "remove it, or name another folder with --out"
            )
    return earlier


def run_suites(call: argparse.Namespace) -> bool:
    paths = [find_suite(name) for name in call.suites]
    if len({path.stem for path in paths}) < len(paths):
        raise Refusal("two of the suites have one name, and so would have one record")
    if call.publish and call.profile == "small":
        raise Refusal("the small profile's figures mean nothing, and are not published")
    build = call.build or ROOT / "build"
    out = ROOT if call.publish else call.out or build / "reports"
    sound = True
    with tempfile.TemporaryDirectory(prefix="glyd-bench-", dir=call.scratch) as scratch:
        runner = Runner(build, Path(scratch).resolve(), call.python, dict(call.model))
        plans = [runner.plan(path, call.profile, call.only) for path in paths]
        if unused := dict(call.model).keys() - runner.models_in_use:
            raise Refusal(
                f'--model names "{min(unused)}", which these suites do not use'
            )
        out.mkdir(parents=True, exist_ok=True)
        pieces = []
        for plan in plans:
            folder = out / folder_for(plan.blank) if call.publish else out
            earlier = earlier_piece(plan.blank, folder) if call.only else None
            pieces.append((plan, folder, earlier))
        for plan, folder, earlier in pieces:
            record = plan.run()
            path = write_record(earlier.joined(record) if earlier else record, folder)
            counts = Counter(cell.status for cell in record.cells)
            tally = ", ".join(f"{n} {status}" for status, n in counts.items())
            print(f"{path.with_suffix('.md')}: {record.seconds} s; {tally}", flush=True)
            sound &= counts.keys().isdisjoint(FAULTS)
    if call.publish:
        update_pages(check=False)
    return sound


def compare_records(call: argparse.Namespace) -> bool:
    old, new = read_record(call.old), read_record(call.new)
    text, regressions = compare(old, new, call.tolerance)
    print(text, end="")
    return regressions == 0


def update_pages(check: bool) -> bool:
    stale = Pages(ROOT).stale()
    for path, text in stale.items():
        print(f"{path.relative_to(ROOT)} {'is stale' if check else 'was updated'}")
        if not check:
            path.write_text(text, encoding="utf-8")
    return not (check and stale)


def main() -> int:
    call = parser().parse_args()
    # As with Ctrl-C, the scratch folder is then removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return 0 if call.act(call) else 1
    except (Refusal, OSError, subprocess.CalledProcessError) as error:
        print(f"tools/bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
