"""A reader of packed models that follows docs/packed-models.md and shares nothing with Glyd.

    python3 tests/reference/read_packed.py PACKED OUT

It restores the original files in OUT, slowly. It needs only libxxhash.
"""

import ctypes
import json
import struct
import sys
from pathlib import Path
from typing import Any

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
XXH3.restype = ctypes.c_uint64


def checksum(data: bytes) -> str:
    return f"{XXH3(data, len(data)):016x}"


def canonical_codes(lengths: dict[int, int]) -> dict[str, int]:
    codes = {}
    code, previous = -1, 0
    for length, exponent in sorted((n, e) for e, n in lengths.items() if n):
        code = (code + 1) << (length - previous)
        previous = length
        codes[f"{code:0{length}b}"] = exponent
    assert code + 1 == 1 << previous
    return codes


def read_stream(stream: bytes, codes: dict[str, int], count: int) -> list[int]:
    bits = iter("".join(f"{byte:08b}"[::-1] for byte in stream))
    exponents = []
    for _ in range(count):
        code = next(bits)
        while code not in codes:
            code += next(bits)
        exponents.append(codes[code])
    assert len(list(bits)) < 8
    return exponents


def read_coded(block: bytes, n: int) -> list[int]:
    first, last = block[1:3]
    codes = canonical_codes(
        {
            first + i: block[3 + i // 2] >> i % 2 * 4 & 15
            for i in range(last - first + 1)
        }
    )
    place = 3 + (last - first) // 2 + 1
    sizes = struct.unpack_from("<4I", block, place)
    place += 16
    q = -(-n // 4)
    exponents = []
    for s, size in enumerate(sizes):
        count = min((s + 1) * q, n) - s * q
        exponents += read_stream(block[place : place + size], codes, count)
        place += size
    return [
        (rest & 0x80) << 8 | exponent << 7 | rest & 0x7F
        for exponent, rest in zip(exponents, block[place:], strict=True)
    ]


def widen(value: int, dtype: str) -> bytes:
    if dtype == "BF16":
        return struct.pack("<H", value)
    wide = struct.pack("<I", value << 16)
    if dtype == "F32":
        return wide
    if value & 0x7F80 == 0x7F80:
        return struct.pack("<H", value & 0x8000 | 0x7C00 | (value & 0x7F) << 3)
    return struct.pack("<e", *struct.unpack("<f", wide))


def read_block(block: bytes, n: int, dtype: str) -> bytes:
    if block[0] == 0:
        return block[1:]
    plain = block[0] == 1
    values = struct.unpack(f"<{n}H", block[1:]) if plain else read_coded(block, n)
    return b"".join(widen(value, dtype) for value in values)


def read_part(part: dict[str, Any], stored: bytes) -> bytes:
    firsts = range(0, part["values"], part["block_values"])
    table = stored[-12 * len(firsts) :]
    assert checksum(table) == part["checksum"]
    pieces = []
    place = 0
    for first, (size, expected) in zip(firsts, struct.iter_unpack("<IQ", table)):
        block = stored[place : place + size]
        assert int(checksum(block), 16) == expected
        n = min(part["block_values"], part["values"] - first)
        pieces.append(read_block(block, n, part["dtype"]))
        place += size
    assert place + len(table) == len(stored)
    return b"".join(pieces)


def read_container(data: bytes, entry: dict[str, Any]) -> dict[str, bytes]:
    start = 8 + int.from_bytes(data[:8], "little")
    assert len(data) == entry["bytes"] and checksum(data[:start]) == entry["checksum"]
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    offsets = {name: tensor["data_offsets"] for name, tensor in header.items()}
    return {name: data[start + a : start + b] for name, (a, b) in offsets.items()}


def restore(folder: Path) -> dict[str, bytes]:
    text = (folder / "glyd-packed.json").read_bytes()
    manifest = json.loads(text)
    assert (manifest["format"], manifest["version"]) == ("glyd-packed", 1)
    assert checksum(text[:-19]) == manifest["checksum"]
    containers = [
        read_container((folder / f"packed-{i:05}.safetensors").read_bytes(), entry)
        for i, entry in enumerate(manifest["containers"], 1)
    ]
    parts = [
        read_part(part, containers[part["container"]][part["name"]])
        for part in manifest["parts"]
    ]
    files = {
        file["name"]: b"".join(parts[i] for i in file["parts"])
        for file in manifest["files"]
    }
    for copy in manifest["copies"]:
        data = files[copy["name"]] = (folder / copy["name"]).read_bytes()
        assert len(data) == copy["bytes"] and checksum(data) == copy["checksum"]
    return files


def main() -> None:
    packed, out = map(Path, sys.argv[1:])
    for name, data in restore(packed).items():
        path = out / name
        assert path.resolve().is_relative_to(out.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)


if __name__ == "__main__":
    main()
