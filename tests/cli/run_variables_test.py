"""The variables that `cubind run` sets for builds."""

import pytest

LAUNCHERS = ("FLASHINFER_NVCC_LAUNCHER", "FLASHINFER_CXX_LAUNCHER", "DG_JIT_NVCC_COMPILER")


def variables(cubind, *words, env=None):
    lines = cubind("run", *words, "env", env=env).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


@pytest.mark.parametrize(
    "flags, value",
    [([], None), (["--strict"], "1"), (["--strict=all"], "all"), (["--strict=false"], None)],
)
def test_strict_sets_its_variable(cubind, flags, value):
    assert variables(cubind, *flags).get("CUBIND_STRICT") == value


def test_a_bad_value_is_named(cubind):
    flag = cubind("run", "--strict=some", "true", check=False)
    switch = cubind("run", "true", env={"CUBIND_BUILDS": "some"}, check=False)
    for result, name in (flag, "--strict"), (switch, "CUBIND_BUILDS"):
        assert (result.returncode, name in result.stderr, "'some'" in result.stderr) == (2, 1, 1)


def test_no_variable_that_chooses_a_compiler_is_set(cubind, sandbox):
    added = variables(cubind).keys() - sandbox.env.keys()
    assert {name for name in added if not name.startswith("CUBIND_")} == {*LAUNCHERS, "PYTHONPATH"}


def test_an_inner_run_replaces_only_what_the_outer_one_set(cubind, sandbox):
    def launchers(*words, env=None):
        return [variables(cubind, *words, env=env).get(name) for name in LAUNCHERS]

    inner = [sandbox.command, "run"]
    assert launchers(*inner) == launchers()
    assert launchers("env", "CUBIND_BUILDS=0", *inner) == [None] * 3
    assert launchers(*inner, env=dict.fromkeys(LAUNCHERS, "ccache")) == ["ccache"] * 3
