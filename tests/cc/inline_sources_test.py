"""Which paths count for `load_inline`, whose sources are in each rank's own folder."""

import json

import pytest
from packages_rig import Job

# Prints the path that the module has for its source.
JOB = """
    import ctypes, json, sys
    from pathlib import Path
    from tvm_ffi.cpp.extension import build, build_inline
    rank, options = sys.argv[1], json.loads(sys.argv[2])
    code = '#include <package.h>\\nextern "C" { const char* path = HERE; }\\n'
    code += options.pop("code", "")
    options["build_directory"] = f"{rank}/module"
    if options.pop("is_users_file", False):
        Path(rank, "module/main.cpp").write_text(code)
        library = build("module", sources=f"{rank}/module/main.cpp", **options)
    else:
        library = build_inline("module", cpp_sources=code, **options)
    print(ctypes.c_char_p.in_dll(ctypes.CDLL(library), "path").value.decode())
"""
HEADER = "#define HERE __FILE__\nconst char* package = __FILE__;\n"


@pytest.fixture
def build(sandbox):
    """Returns the outcome, and the rank whose source the module names."""
    job = Job(sandbox, JOB)

    def run(rank, files=None, package="package", env=None, **options):
        for name, text in ({f"../{package}/package.h": HEADER} | (files or {})).items():
            path = (sandbox.root / rank / name).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        (sandbox.root / rank / "module").mkdir(parents=True, exist_ok=True)
        source = job.run(rank, json.dumps(options), PACKAGE_HEADERS=package, **(env or {}))
        return *job.outcomes, source.split("/")[-3]

    return run


def test_ranks_with_their_own_folders_and_environments_share_a_module(build):
    assert build("one") == ("stored", "one")
    assert build("two", package="another-environment") == ("hit", "one")
    assert build("three", code="int changed;") == ("stored", "three")


@pytest.mark.parametrize(
    "options",
    [
        {"is_users_file": True},
        {"code": "const char* data = __FILE__;"},
        {"files": {"module/data.bin": ""}},
        {"extra_cflags": ["-O2", "-g"]},
        {"env": {"CUBIND_SOURCE_PATHS": "absolute"}},
    ],
    ids=["load", "__FILE__", "users_folder", "debug", "absolute"],
)
def test_a_job_that_has_a_use_for_its_paths_gets_them(build, options):
    for rank in "one", "two":
        assert build(rank, **options) == ("stored", rank)


@pytest.mark.parametrize("option", ["extra_include_paths", "extra_cflags"])
def test_the_users_headers_keep_their_paths(sandbox, build, option):
    def with_headers(rank, checkout):
        folder = sandbox.root / checkout
        given = {option: [f"-I{folder}" if option == "extra_cflags" else str(folder)]}
        files = {folder / "own.h": "const char* own = __FILE__;\n"}
        return build(rank, files, code="#include <own.h>", **given)

    assert with_headers("one", "checkout") == ("stored", "one")
    assert with_headers("two", "checkout") == ("hit", "one")
    assert with_headers("three", "another-checkout") == ("stored", "three")
