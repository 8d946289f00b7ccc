"""The library is a guest in the job's process, and makes no demands on it."""

import os
import re
from pathlib import Path

from library.support import free_port, serving


def test_starts_no_thread_and_leaves_no_child_or_descriptor(job):
    output = job("""
        def census():
            tasks = os.listdir("/proc/self/task")
            return tasks, os.listdir("/proc/self/fd"), signal.pthread_sigmask(signal.SIG_BLOCK, [])

        before = census()
        with library.client() as client:
            client.compile(VECTOR_ADD)
            assert census()[0] == before[0]
        assert census() == before
        try:
            os.wait()
        except ChildProcessError:
            print("no children")
        """)
    assert output == "no children\n"


def test_a_child_forked_during_a_call_compiles_and_the_call_survives(job):
    output = job("""
        ptxas = Ptxas(Path("writable/ptxas").absolute(), held=True)
        with library.client() as client:
            client.compile(named("in_child"))

            def slow():
                print(client.compile(named("in_parent"), ptxas=ptxas.path).metadata["name"])

            thread = threading.Thread(target=slow)
            thread.start()
            ptxas.wait_for_run()
            client.pid()  # Leaves an idle connection for the child to inherit too.
            if os.fork() == 0:
                links = [p.readlink() for p in Path("/proc/self/fd").iterdir() if p.is_symlink()]
                assert not any("socket" in str(link) for link in links)
                print(client.compile(named("in_child")).metadata["name"], flush=True)
                os._exit(0)
            assert os.wait()[1] == 0
            ptxas.release()
            thread.join()
        """)
    assert output.split() == ["in_child", "in_parent"]


def test_forks_at_any_moment_of_other_threads_calls(job):
    output = job("""
        with library.client() as client:
            expected = client.compile(VECTOR_ADD).binary
            done, replies = threading.Event(), set()

            def churn():
                while not done.is_set():
                    with library.client() as fresh:
                        replies.update(c.compile(VECTOR_ADD).binary for c in (client, fresh))

            threads = [threading.Thread(target=churn) for _ in range(2)]
            for thread in threads:
                thread.start()
            statuses = set()
            for _ in range(30):
                if os.fork() == 0:
                    os._exit(client.compile(VECTOR_ADD).binary != expected)
                statuses.add(os.wait()[1])
            done.set()
            for thread in threads:
                thread.join()
            print(statuses, replies == {expected})
        """)
    assert output == "{0} True\n"


def test_the_daemon_inherits_nothing(job):
    pid = job(
        """
        held = os.open("held", os.O_CREAT | os.O_RDWR)
        os.dup2(held, 700, inheritable=True)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with library.client() as client:
            client.compile(VECTOR_ADD)
            print(client.pid())
        """,
        env={"LD_LIBRARY_PATH": "/the/jobs/libraries"},
    )
    process = Path("/proc", pid.strip())
    status = dict(re.findall(r"(\w+):\t(.*)", (process / "status").read_text()))

    assert not any(os.path.realpath(fd).endswith("/held") for fd in (process / "fd").iterdir())
    assert (process / "fd/0").readlink() == Path("/dev/null")
    assert (process / "cwd").readlink() == Path("/")
    assert os.getsid(int(pid)) == os.getpgid(int(pid)) == int(pid)
    assert os.sched_getaffinity(int(pid)) >= os.sched_getaffinity(0)
    user_signals = 1 << 9 | 1 << 11
    assert (int(status["SigBlk"], 16) | int(status["SigIgn"], 16)) & user_signals == 0
    assert b"LD_LIBRARY_PATH" not in (process / "environ").read_bytes()


def test_works_with_the_standard_streams_closed_and_under_a_storm_of_signals(sandbox, job):
    job("""
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        os.closerange(0, 3)
        with library.client() as client:
            client.pid()
            assert not any(os.path.exists(f"/proc/self/fd/{fd}") for fd in range(3))
            Path("cubin").write_bytes(client.compile(VECTOR_ADD).binary)
        signal.setitimer(signal.ITIMER_REAL, 0)
        """)
    assert (sandbox.root / "cubin").read_bytes().startswith(b"\x7fELF")


def test_ignores_proxies(sandbox, job):
    address = f"127.0.0.1:{free_port()}"
    proxies = dict.fromkeys(
        ["http_proxy", "https_proxy", "grpc_proxy", "all_proxy"], f"http://127.0.0.1:{free_port()}"
    )
    with serving(sandbox, address) as daemon:
        code = "with library.client() as client: print(client.pid())"
        assert int(job(code, env=proxies | {"CUBIND_ADDRESS": address})) == daemon.pid
