"""Makes another virtual environment with the packages of one that the tests have installed."""

import shutil
import subprocess

from plugin.jobs_rig import python_with

# Large files become links, as some installers make them. They are libraries and programs.
LARGEST_COPY = 1 << 20
# So do these folders, which have most of PyTorch's files and none of a compiler's code.
LINKED_FOLDERS = {"__pycache__", "ATen", "csrc", "ao", "distributed", "onnx", "testing"}


def moved_python(release, folder, packages=("triton",)):
    """Returns the Python of a new environment in `folder`, in which `packages` are copies."""
    subprocess.check_call([python_with(release), "-m", "venv", "--without-pip", folder])
    [old] = python_with(release).parents[1].glob("lib/python3.??/site-packages")
    new = folder / old.relative_to(python_with(release).parents[1])
    for entry in old.iterdir():
        if entry.name in packages:
            copy(entry, new / entry.name)
        else:
            (new / entry.name).symlink_to(entry)
    return folder / "bin/python"


def copy(source, target):
    """A hard link would change the source's change time, and so disturb the jobs of other tests."""
    if source.name in LINKED_FOLDERS or source.stat().st_size > LARGEST_COPY:
        target.symlink_to(source)
    elif source.is_dir():
        target.mkdir()
        for entry in source.iterdir():
            copy(entry, target / entry.name)
    else:
        shutil.copy2(source, target)
