"""Finds NVIDIA's headers for the tests that compare our declarations with them."""

import importlib.util
import os
from pathlib import Path

import pytest

NEEDED = ("cuda.h", "cublas_v2.h", "cublasLt.h", "crt/host_defines.h", "nv/target")


def _candidates():
    listed = os.environ.get("NVIDIA_INCLUDE_PATH")
    if listed:
        return [Path(folder) for folder in listed.split(":") if folder]
    spec = importlib.util.find_spec("nvidia")
    roots = spec.submodule_search_locations if spec else None
    # CUDA 13's wheels share nvidia/cu13/include; CUDA 12's have a folder each. Never mix them.
    folders = [folder for root in roots or () for folder in sorted(Path(root).glob("*/include"))]
    current = [folder for folder in folders if folder.parent.name == "cu13"]
    return current + [x for x in folders if x.parent.name == "nccl"] if current else folders


def without(reason):
    """Skip the test, or fail it if NVIDIA's files are required."""
    if os.environ.get("REQUIRE_NVIDIA_HEADERS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def include_dirs():
    """Return the folders to search. Without the headers, skip, or fail if they are required."""
    folders = [each for folder in _candidates() for each in (folder, folder / "cccl")]
    folders = [folder for folder in folders if folder.is_dir()]
    missing = [name for name in NEEDED if not any((folder / name).is_file() for folder in folders)]
    if missing:
        without(
            f"NVIDIA's headers are missing ({', '.join(missing)}): install nvidia-cublas, "
            "nvidia-cuda-runtime, nvidia-cuda-crt and nvidia-cuda-cccl, or list their folders in "
            "NVIDIA_INCLUDE_PATH"
        )
    return folders


def include_flags():
    """Return the same folders as compiler arguments."""
    return [f"-isystem{folder}" for folder in include_dirs()]


def newest_headers():
    """Those of the latest release of the runtime, which the others need not be."""
    if not (folder := os.environ.get("NVIDIA_NEWEST_INCLUDE_PATH")):
        without("NVIDIA_NEWEST_INCLUDE_PATH does not name the newest nvidia-cuda-runtime's headers")
    return Path(folder)
