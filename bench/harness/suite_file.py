"""Suites and models as their TOML files give them."""

import tomllib
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from .errors import Refusal

ROOT = Path(__file__).resolve().parents[2]
SUITES = ROOT / "bench" / "suites"


@dataclass(frozen=True)
class Batch:
    sequences: int
    context: int


@dataclass(frozen=True)
class KernelProfile:
    device: str
    seconds: float
    rotation_mib: int
    models: list[str]
    tokens: list[int]
    attention_model: str
    attention_steps: list[Batch]
    attention_prompts: list[int]
    ceiling_mib: int
    control_tokens: list[int] = field(default_factory=list)

    def model_names(self) -> set[str]:
        return {*self.models, self.attention_model}


@dataclass(frozen=True)
class Run:
    """Each contender takes each case."""

    models: list[str]
    cases: list[str]
    contenders: list[str]
    resident: bool = (
        False  # whether a model with experts on the host counts as not fitting
    )


@dataclass(frozen=True)
class EngineProfile:
    device: str
    runs: list[Run]
    seconds: float = 0.5
    step_context: int = 128
    sequences: list[int] = field(default_factory=list)
    contexts: list[int] = field(default_factory=list)
    prompts: list[int] = field(default_factory=list)
    reply: int = 256
    history: int = 4000
    turn: int = 30
    cancelled_prompt: int = 16384
    sharers: int = 8
    burst: int = 32
    burst_prompt: int = 64

    def model_names(self) -> set[str]:
        return {model for run in self.runs for model in run.models}


@dataclass(frozen=True)
class Suite:
    kind: str
    method: str
    profiles: dict[str, dict[str, Any]]
    # Glyd's configurations, as flags.
    contenders: dict[str, str] = field(default_factory=dict)


def convert(value: Any, kind: Any, place: str) -> Any:
    """Checks a TOML value against a type. Numbers are above 0."""
    origin = get_origin(kind) or kind
    expected = dict if is_dataclass(kind) else origin
    if kind is Any:
        return value
    if type(value) is not expected and (expected, type(value)) != (float, int):
        raise Refusal(f"{place} must be of type {expected.__name__}, not {value!r}")
    if origin in (int, float) and not 0 < value < 2**31:
        raise Refusal(f"{place} must be above 0 and below 2^31, not {value}")
    if origin is list:
        return [convert(item, get_args(kind)[0], place) for item in value]
    if origin is dict:
        inner = get_args(kind)[1]
        return {k: convert(item, inner, f"{place}.{k}") for k, item in value.items()}
    return convert_table(value, kind, place) if expected is dict else value


def convert_table(table: dict[str, Any], kind: Any, place: str) -> Any:
    known = {each.name: each for each in fields(kind)}
    for name in table:
        require_among(name, known, f"{place}: the key")
    for name, each in known.items():
        if name not in table and each.default is each.default_factory is MISSING:
            raise Refusal(f"{place} lacks the key {name}")
    return kind(
        **{
            k: convert(item, known[k].type, f"{place}: {k}")
            for k, item in table.items()
        }
    )


def require_among(name: str, known: Any, what: str) -> None:
    if name not in known:
        raise Refusal(f'{what} "{name}" is not one of: {", ".join(known)}')


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise Refusal(f"{path} is not TOML in UTF-8: {error}") from error


def find_suite(name: str) -> Path:
    """One of the project's by name, or any by its path."""
    own = {path.stem: path for path in sorted(SUITES.glob("*.toml"))}
    if name not in own and Path(name).is_file():
        return Path(name)
    require_among(name, own, "there is no such file, and the suite")
    return own[name]


def read_suite(path: Path, profile: str) -> tuple[Suite, KernelProfile | EngineProfile]:
    suite: Suite = convert(read_toml(path), Suite, str(path))
    kinds = {"kernels": KernelProfile, "engine": EngineProfile}
    require_among(suite.kind, kinds, f"{path}: the kind")
    require_among(profile, suite.profiles, f"{path}: the profile")
    sizes = convert(suite.profiles[profile], kinds[suite.kind], f"{path}: {profile}")
    require_among(sizes.device, ("cuda", "cpu"), f"{path}: the device")
    return suite, sizes
