"""`cubind doctor` names each fault, and how to mend it."""

import re
import shlex
import shutil
import subprocess
import sys

import cpp_programs
import pytest
from gated_ptxas import PTXAS
from privileges import unshared


def problems(result):
    """Each as "topic: fact; fix"."""
    found = re.findall(r"^PROBLEM +(.{12}) (.*)\n +fix: (.*)", result.stdout, re.M)
    assert result.returncode == bool(found) and result.stdout.count("PROBLEM") == len(found)
    return [f"{topic.strip()}: {fact}; {fix}" for topic, fact, fix in found]


@pytest.fixture
def doctor(cubind):
    return lambda **env: cubind("doctor", env=env, check=False)


def test_a_healthy_machine(doctor, valkey):
    result = doctor(CUBIND_REMOTE=valkey.url, CUBIND_TRITON_PYTHON=sys.executable)
    assert problems(result) == []
    for topic in "socket", "toolchain", "driver", "disk", "noexec", "remote tier":
        assert re.search(f"^(ok|warning) +{topic} ", result.stdout, re.M)
    assert "Triton's ptxas is from CUDA 12.8" in result.stdout
    assert "CUBIND_REMOTE_KEY_FILE" in result.stdout and "allkeys-lru" in result.stdout


@pytest.mark.parametrize(
    ("env", "pattern"),
    [
        ({"TRITON_PTXAS_PATH": "/absent"}, "toolchain: .*/absent.*unset TRITON_PTXAS_PATH"),
        ({"CUBIND_TRITON_PYTHON": "/bin/false"}, "toolchain: .*set CUBIND_TRITON_PYTHON"),
        ({"CUBIND_ADDRESS": "unix:gone.sock"}, "socket: no daemon listens.*CUBIND_ADDRESS"),
        ({"CUBIND_REMOTE": "nonsense"}, "socket: .*CUBIND_REMOTE: the URL must start with"),
        ({"CUBIND_CACHE_DIR": "/dev/null/cache"}, "disk: cannot write to.*CUBIND_CACHE_DIR"),
        ({"CUBIND_SEED_DIRS": "/absent"}, "seed: cannot read /absent.*chmod"),
    ],
)
def test_a_wrong_setting(doctor, env, pattern):
    [problem] = problems(doctor(**env))
    assert re.match(pattern, problem)


def test_a_driver_that_is_too_old_for_the_assembler(doctor, sandbox):
    old = cpp_programs.old_driver(sandbox.home, 12040)
    [problem] = problems(doctor(**old))
    assert re.match("toolchain: .*ptxas", problem)
    [problem] = problems(doctor(**old, TRITON_PTXAS_PATH=shutil.which("ptxas")))
    assert re.match(r"driver: .*CUDA 13\.0.*CUDA 12\.4.*TRITON_PTXAS_PATH", problem)
    assert problems(doctor(**old, TRITON_PTXAS_PATH=PTXAS)) == []
    assert problems(doctor(**old, CUBIND_TRITON_PYTHON=sys.executable)) == []


def test_a_small_disk_that_is_mounted_noexec(sandbox):
    mount = f"mount -t tmpfs -o noexec,size=1m none {sandbox.home}"
    wrapper = unshared("--map-root-user", "--mount", trial=shlex.split(mount))
    env = sandbox.environment({"CUBIND_CACHE_DIR": sandbox.home / "cache"})
    command = [*wrapper, "sh", "-c", f'{mount} && "$0" doctor', sandbox.command]
    disk, noexec = problems(subprocess.run(command, env=env, capture_output=True, text=True))
    assert re.match("disk: .* has only .* free; make room", disk)
    assert re.match("noexec: .*/.triton/cache .*set TRITON_CACHE_DIR", noexec)


def test_each_trouble_of_the_remote_tier(doctor, cubind, valkey):
    assert problems(doctor()) == []
    env = {"CUBIND_REMOTE": valkey.url, "CUBIND_REMOTE_TIMEOUT": "1m"}
    assert "was started without it; run `cubind stop`" in problems(doctor(**env))[0]
    cubind("stop")
    valkey("CONFIG", "SET", "maxmemory", 1)
    assert re.search("OOM.*maxmemory-policy", problems(doctor(**env))[0])
    valkey("CONFIG", "SET", "requirepass", "secret")
    cubind("stop")
    assert re.search("NOAUTH.*CUBIND_REMOTE_PASSWORD_FILE", problems(doctor(**env))[0])
    valkey.close()
    assert re.search("refused.*start the server", problems(doctor(**env))[0])
