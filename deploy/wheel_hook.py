"""Builds the installed tree for a wheel, which pip unpacks into the environment's own prefix."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TreeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        tree = root / f"out/cubind-{self.metadata.version}"
        # pip's isolation is meant for its own Python, not for the build environment's.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        was_built_before = (root / "bazel-bin").is_symlink()
        subprocess.check_call([root / "dev", "install", tree], env=env)
        if not was_built_before:
            # pip is about to delete this clone, which would orphan Bazel's server and outputs.
            subprocess.check_call([root / "dev", "bazel", "clean", "--expunge"], env=env)
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
        build_data["pure_python"] = False
        build_data["shared_data"] = {
            str(path): str(path.relative_to(tree))
            for path in tree.rglob("*")
            if path.is_file() and path.name != "install-stamps.json" and path.suffix != ".pyc"
        }
