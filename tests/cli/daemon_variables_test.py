"""A job is told when the running daemon was started with other settings."""


def test_run_and_doctor_name_the_variables_that_differ(cubind):
    started = {"CUBIND_CACHE_SIZE": "1GiB", "CUBIND_TENANT": "vision"}
    assert "warning" not in cubind("run", "true", env=started).stderr
    cubind("cache", "ls", env=started)
    assert "warning" not in cubind("run", "true", env=started).stderr
    assert "warning" not in cubind("run", "true", env={"AWS_REGION": "other"}).stderr

    ours = started | {"CUBIND_TENANT": "speech", "CUBIND_REMOTE_KEY": "sixteen-characters"}
    warning = cubind("run", "true", env=ours).stderr
    assert "without your CUBIND_REMOTE_KEY and CUBIND_TENANT;" in warning
    assert "cubind stop" in warning and "sixteen" not in warning
    assert "without your CUBIND_TENANT" in cubind("doctor", env=ours, check=False).stdout


def test_a_named_daemon_has_its_operators_settings(cubind, launch):
    env = {"CUBIND_ADDRESS": launch().address(), "CUBIND_TENANT": "speech"}
    assert "warning" not in cubind("run", "true", env=env).stderr


def test_doctor_reports_a_missing_variable_once(cubind, sandbox):
    cubind("cache", "ls")
    env = {"CUBIND_REMOTE": f"file://{sandbox.home}", "CUBIND_SEED_DIRS": sandbox.home}
    result = cubind("doctor", env=env | {"CUBIND_TENANT": "speech"}, check=False)
    assert [result.stdout.count(name) for name in (*env, "without your CUBIND_TENANT")] == [1] * 3
    assert result.returncode == 1
