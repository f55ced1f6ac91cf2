"""What a report says of the machine."""

import ctypes
import json
import subprocess
import uuid
from pathlib import Path
from typing import Any

PEER_VERSIONS = """
import importlib.metadata, json, sys
found = ((n, d) for n in sys.argv[1:] for d in importlib.metadata.distributions(name=n))
print(json.dumps({name: importlib.metadata.version(name) for name, _ in found}))
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def peer_versions(python: str, packages: list[str]) -> dict[str, str]:
    """Of those that `python` has."""
    command = ["env", "--chdir=/", python, "-c", PEER_VERSIONS, *packages]
    return dict(json.loads(output_of(*command)))


def describe_cpu(usable_threads: int) -> dict[str, Any]:
    lines = output_of("env", "LC_ALL=C", "lscpu").splitlines()
    said = {k.strip(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
    return {
        "model": said["Model name"],
        "vendor": said["Vendor ID"],
        "cores": int(said["Core(s) per socket"]) * int(said["Socket(s)"]),
        "threads": int(said["CPU(s)"]),
        "usable_threads": usable_threads,
        "numa_nodes": int(said.get("NUMA node(s)", 1)),
    }


def gpu_uuid(index: int) -> str:
    """From the driver, since nvidia-smi numbers the GPUs in its own way."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, identity = ctypes.c_int(), ctypes.create_string_buffer(16)
    if (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), index)
        or driver.cuDeviceGetUuid(identity, device)
    ):
        raise OSError(f"the driver does not identify GPU {index}")
    return f"GPU-{uuid.UUID(bytes=identity.raw)}"


def describe_gpu(
    doctor: dict[str, Any], device: dict[str, Any], toolkit: str
) -> dict[str, Any]:
    identity = gpu_uuid(int(device["device"].partition(":")[2]))
    query = ["--query-gpu=driver_version,power.limit", "--format=csv,noheader"]
    driver, power = output_of("nvidia-smi", "--id", identity, *query).split(",")
    library = doctor["cublaslt_version"]
    parts = (library // 10000, library // 100 % 100, library % 100)
    return {
        "name": device["name"],
        "uuid": identity,
        "capability": device["capability"],
        "memory_bytes": device["total_bytes"],
        "power_limit": power.strip(),
        "driver": driver,
        "cuda": toolkit,
        "cublaslt": ".".join(map(str, parts)) if library else "missing",
    }
