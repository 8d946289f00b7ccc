"""The Slurm example, the Nix derivation, the Dockerfile and the dashboard."""

import json
import os
import re
import subprocess
from pathlib import Path

from service_rig import kernel


def test_the_slurm_scripts_pass_shellcheck(check, deploy):
    assert check("shellcheck", *(deploy / "slurm").iterdir()) == ""


def test_one_jobs_end_leaves_anothers_daemon_alone(sandbox, deploy):
    (sandbox.root / "k.ttir").write_text(kernel())
    work = (
        "cubind compile k.ttir --arch sm_90a -o out >&2; echo $CUBIND_RUNTIME_DIR; read -r status"
    )

    def start():
        job = subprocess.Popen(
            [
                deploy / "slurm/with-cubind",
                "sh",
                "-c",
                work + "; cubind stats --json; exit $status",
            ],
            env=sandbox.environment({"PATH": f"{sandbox.prefix}/bin:{os.defpath}"}),
            cwd=sandbox.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return job, Path(job.stdout.readline().strip())

    jobs = [start(), start()]
    for (job, folder), left, counts in zip(jobs, (1, 0), ((1, 0), (0, 1)), strict=True):
        stats = json.loads(job.communicate("7\n")[0])
        assert (stats["compiles"], stats["hits"]) == counts
        assert (job.returncode, folder.exists(), len(sandbox.daemons())) == (7, False, left)


def test_the_nix_derivation_pins_ptxas_and_finds_the_driver(check, deploy, tmp_path):
    env = {"NIX_REMOTE": f"local?root={tmp_path}", "NIX_STATE_DIR": tmp_path, "HOME": tmp_path}
    check("nix-instantiate", "--parse", deploy / "nix/default.nix", env=env)
    # There is no nixpkgs here, so each input stands for itself.
    expression = """removeAttrs (import ./nix {
      lib.escapeShellArg = word: word;
      stdenv.mkDerivation = attributes: attributes;
      cudaPackages.cuda_nvcc = "/nvcc";
      autoAddDriverRunpath = "driver"; autoPatchelfHook = "patchelf"; makeWrapper = "wrapper";
    }) ["meta" "src"]"""
    flags = "--eval", "--strict", "--json", "--expr", expression
    derivation = json.loads(check("nix-instantiate", *flags, cwd=deploy, env=env))
    assert "TRITON_PTXAS_PATH /nvcc/bin/ptxas" in derivation["installPhase"]
    assert "driver" in derivation["nativeBuildInputs"]


def test_every_package_has_the_programs_version(cubind, deploy):
    version = cubind("--version").stdout.split()[1]
    for name in "nix/default.nix", "helm/cubind/Chart.yaml", "Dockerfile":
        assert set(re.findall(r"\b0\.\d+\.\d+", (deploy / name).read_text())) == {version}


def test_the_dockerfile_copies_files_that_exist(deploy):
    sources = re.findall(r"^COPY ([^-]\S*)", (deploy / "Dockerfile").read_text(), re.M)
    assert len(sources) == 2 and all((deploy.parent / source).exists() for source in sources)


def test_the_dashboards_panels_do_not_overlap(deploy):
    panels = json.loads((deploy / "grafana/cubind.json").read_text())["panels"]
    cells = [
        (x, y)
        for box in (panel["gridPos"] for panel in panels)
        for x in range(box["x"], box["x"] + box["w"])
        for y in range(box["y"], box["y"] + box["h"])
    ]
    assert len(cells) == len(set(cells)) > 0
