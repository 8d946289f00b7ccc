"""The chart, as far as it can be tried without a cluster."""

import base64
import json
import os
import re

import pytest
from sandbox import wait_until
from service_rig import kernel

EVERYTHING = ["--set", "metrics.serviceMonitor.enabled=true,exampleJob.enabled=true"]


@pytest.fixture
def render(check, deploy):
    def render(*flags):
        check("helm", "lint", "--strict", deploy / "helm/cubind", *flags)
        text = check("helm", "template", "a", deploy / "helm/cubind", *flags)
        objects = map(json.loads, check("yq", "-o=json", "-I=0", input=text).splitlines())
        return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}

    return render


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def test_the_parts_find_each_other(render):
    parts = render(*EVERYTHING)
    for service, workload in (
        ("metrics", "DaemonSet/a-cubind"),
        ("valkey", "Deployment/a-cubind-valkey"),
    ):
        selector = parts[f"Service/a-cubind-{service}"]["spec"]["selector"]
        assert selector == parts[workload]["spec"]["template"]["metadata"]["labels"]
        [container] = pod_of(parts[workload])["containers"]
        assert {"readinessProbe", "livenessProbe"} < set(container) and container["resources"][
            "limits"
        ]
    watched = parts["ServiceMonitor/a-cubind"]["spec"]["selector"]["matchLabels"]
    assert watched == parts["Service/a-cubind-metrics"]["metadata"]["labels"]
    for name in "DaemonSet/a-cubind", "Job/a-cubind-example":
        pod = pod_of(parts[name])
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        assert volumes["socket"]["hostPath"]["path"] == "/run/cubind"
        for container in pod["initContainers"] + pod["containers"]:
            assert {mount["name"] for mount in container["volumeMounts"]} <= set(volumes)


def test_the_workers_have_one_budget_within_the_containers_limit(render):
    for flags, budget in ([], "75%"), (["--set", "workerMemoryBudget=5Gi"], "5Gi"):
        [container] = pod_of(render(*flags)["DaemonSet/a-cubind"])["containers"]
        assert {"name": "CUBIND_WORKER_MEMORY_BUDGET", "value": budget} in container["env"]
        assert container["resources"]["limits"]["memory"] == "8Gi"


def test_the_shared_tier_can_be_another_or_none(render):
    assert set(render("--set", "valkey.enabled=false")) == {
        "ConfigMap/a-cubind",
        "DaemonSet/a-cubind",
        "Service/a-cubind-metrics",
    }
    parts = render("--set", "remote.url=rediss://ours,remote.existingSecret=ours")
    assert "Secret/a-cubind" not in parts and "Deployment/a-cubind-valkey" not in parts
    assert {"name": "secret", "secret": {"secretName": "ours"}} in pod_of(
        parts["DaemonSet/a-cubind"]
    )["volumes"]


def test_the_shared_tier_can_be_s3(render):
    s3 = {
        "region": "r",
        "endpoint": "https://e",
        "credentialsSecret": "c",
        "serviceAccountName": "s",
    }
    parts = render("--set-json", "remote=" + json.dumps({"url": "s3://b/p", "s3": s3}))
    assert "key" in parts["Secret/a-cubind"]["data"] and "Deployment/a-cubind-valkey" not in parts
    pod = pod_of(parts["DaemonSet/a-cubind"])
    [container] = pod["containers"]
    env = {each["name"]: each["value"] for each in container["env"]}
    expected = {"CUBIND_REMOTE": "s3://b/p", "AWS_REGION": "r", "AWS_ENDPOINT_URL": "https://e"}
    assert expected.items() <= env.items()
    assert "CUBIND_REMOTE_KEY_FILE" in env and "CUBIND_REMOTE_PASSWORD_FILE" not in env
    assert container["envFrom"] == [{"secretRef": {"name": "c"}}]
    assert pod["serviceAccountName"] == "s"


def test_its_daemon_and_its_valkey_work_together_as_rendered(render, sandbox, start_valkey):
    parts = render("--set-string", 'tenant=a "team"')
    secret = {k: base64.b64decode(v).decode() for k, v in parts["Secret/a-cubind"]["data"].items()}
    [server] = pod_of(parts["Deployment/a-cubind-valkey"])["containers"]
    flags = [word.replace("$(PASSWORD)", secret["password"]) for word in server["args"]]
    valkey = start_valkey("port {port}", flags)

    [container] = pod_of(parts["DaemonSet/a-cubind"])["containers"]
    files = {"config": parts["ConfigMap/a-cubind"]["data"], "secret": secret}
    for mount in container["volumeMounts"]:
        folder = sandbox.home / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, text in files.get(mount["name"], {}).items():
            (folder / name).write_text(text)

    def here(text):
        return re.sub(r"/(etc|run|var)/", lambda found: f"{sandbox.home}{found[0]}", text)

    env = {each["name"]: here(each["value"]) for each in container["env"]}
    assert env["CUBIND_REMOTE"] == "redis://a-cubind-valkey:6379"
    env |= {
        "CUBIND_REMOTE": valkey.url,
        "CUBIND_REMOTE_TIMEOUT": "1m",
        "CUBIND_METRICS_ADDRESS": "127.0.0.1:0",
    }
    with sandbox.start(*map(here, container["command"][1:]), env=env) as daemon:
        try:
            probe = container["readinessProbe"]["exec"]["command"][1:]
            wait_until(lambda: sandbox.run(*probe, env=env, check=False).returncode == 0)
            (sandbox.root / "k.ttir").write_text(kernel())
            sandbox.run("compile", "k.ttir", "--arch", "sm_90a", "-o", "out", env=env)
            wait_until(lambda: sandbox.stats(env)["remote_uploads"] == 1, "the upload")
            if os.geteuid() == 0:  # As a job's root.
                assert "values cross machines" in sandbox.run("doctor", env=env).stdout
                assert "needs the role" in sandbox.run("stop", env=env, check=False).stderr
        finally:
            daemon.terminate()
