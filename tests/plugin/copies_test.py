"""The copies that the plug-in leaves in Triton's folder are bounded."""

import os
from pathlib import Path

COMPILE = """
    from kernels import *
    report([os.path.dirname(scaled(factor).metadata_group["scale.cubin"]) for factor in {}])
"""


def test_the_least_recently_used_copies_go_and_nothing_else(jobs, sandbox):
    cache = sandbox.root / "triton"
    env = {"TRITON_CACHE_DIR": cache, "CUBIND_COPIES_MB": 1}
    code = COMPILE.format("json.loads(os.environ['FACTORS'])")

    def compile(*factors, **options):
        return jobs.value(code, env=env | {"FACTORS": list(factors)}, **options)

    [stock] = compile(2, plugin=False)
    hot, cold = compile(2, 3)
    ledger = cache / ".cubind-copies"
    for number in range(100):  # Ten times the limit, from earlier jobs.
        (cache / f"OLD{number}").mkdir()
        (ledger / f"OLD{number}.100000").touch()
    for mark in ledger.iterdir():
        name = mark.name.partition(".")[0]
        os.utime(mark, (0, int(name[3:]) + 1 if name.startswith("OLD") and len(name) < 6 else 0))

    again, new = compile(2, 4)
    assert again == hot
    left = {str(path) for path in cache.iterdir()} - {str(ledger)}
    assert left == {stock, hot, new, *(str(cache / f"OLD{number}") for number in range(92, 100))}
    assert compile(3) == [cold] and os.listdir(cold)


def test_a_copy_that_a_job_may_be_about_to_load_stays(jobs):
    folders = jobs.value(COMPILE.format([2, 3, 4]), env={"CUBIND_COPIES_MB": 0})
    assert all(map(os.listdir, folders))


def test_a_copy_that_once_had_another_size_stays_while_it_is_in_use(jobs, sandbox):
    env = {"TRITON_CACHE_DIR": sandbox.root / "triton", "CUBIND_COPIES_MB": 0}
    [folder] = map(Path, jobs.value(COMPILE.format([2]), env=env))
    outdated = folder.parent / ".cubind-copies" / f"{folder.name}.100"
    outdated.touch()
    os.utime(outdated, (0, 0))
    jobs.value(COMPILE.format([3]), env=env)
    assert (folder / "scale.cubin").exists()
    assert not outdated.exists()


def test_a_write_that_fails_leaves_no_temporary_file(jobs, sandbox):
    env = {"TRITON_CACHE_DIR": sandbox.root / "triton"}
    [folder] = map(Path, jobs.value(COMPILE.format([2]), env=env))
    (folder / "scale.cubin").unlink()
    (folder / "scale.cubin").mkdir()
    code = """
    import contextlib
    from kernels import *
    with contextlib.suppress(IsADirectoryError):
        scaled(2)
    report(None)
    """
    jobs.run(code, env=env)
    # Triton then tries the write itself, and its temporary files are in folders.
    assert not any(path.is_file() for path in folder.glob("tmp.*"))
