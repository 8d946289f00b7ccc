"""nvcc, which preprocesses a unit several times and runs more programs."""

import shutil

import pytest

UNIT = {
    "a.cu": """
        #include "both.h"
        #if __CUDA_ARCH__ == 800
        #include "ampere.h"
        #endif
        __device__ int value = VALUE;
    """,
    "inc/both.h": "#ifndef VALUE\n#define VALUE 1\n#endif\n",
    "inc/ampere.h": "#undef VALUE\n#define VALUE 8\n",
}


@pytest.mark.parametrize("mode", ["-cubin", "-ptx", "-fatbin"])
def test_a_hit_is_nvccs_own_result(checkout, nvcc, mode):
    tree = checkout(UNIT)
    command = [*nvcc, mode, "a.cu", "-Iinc", "-MD", "-Xcompiler", "-fPIC,-Wall"]
    assert [tree.check(*command) for _ in range(2)] == ["stored", "hit"]


def test_checkouts_share_an_object_until_a_header_of_any_target_changes(checkout, nvcc):
    """nvcc's objects name its temporary files, so no two of them are equal."""

    def build(tree, **options):
        flags = ["-gencode", "arch=compute_80,code=sm_80", "-MMD", f"-I{tree.root}/inc"]
        return tree.run(*nvcc, "-c", tree.root / "a.cu", *flags, **options)

    first, second = (checkout(UNIT, name) for name in ("one", "another"))
    built, found = build(first), build(second)
    assert (first.outcome(), second.outcome()) == ("stored", "hit"), first.cause()
    assert found == build(second, launcher=False) | {"unit.out": built["unit.out"]}
    second.write("inc/ampere.h", "#undef VALUE\n#define VALUE 9\n")
    build(second)
    assert second.outcome() == "stored"


def test_names_that_are_made_from_the_path_are_not_shared(checkout, nvcc):
    files = {"a.cu": "namespace { __global__ void kernel() {} } void* use = (void*)kernel;\n"}
    trees = [checkout(files, name) for name in ("one", "another")]
    assert [tree.check(*nvcc, "-ptx", "a.cu") for tree in trees] == ["stored"] * 2


def test_variables_and_the_toolkits_files_are_inputs(checkout, nvcc):
    tree = checkout(UNIT)
    command = [*nvcc, "-cubin", "a.cu", "-Iinc"]
    assert tree.check(*command) == "stored"
    assert tree.check(*command, env={"NVCC_APPEND_FLAGS": "-DVALUE=2"}) == "stored"
    assert tree.check(*command, env={"NVCC_PREPEND_FLAGS": "--keep"}) == "unchanged"
    ptxas = nvcc[0].with_name("ptxas")
    content = ptxas.read_bytes()
    ptxas.unlink()
    ptxas.write_bytes(content)
    ptxas.chmod(0o755)
    tree.run(*command)
    ptxas.write_bytes(content + b"1")
    assert [tree.check(*command) for _ in range(2)] == ["stored", "hit"]


def test_the_target_of_this_machines_gpu_runs_unchanged(checkout, nvcc):
    tree = checkout(UNIT)
    tree.run(*nvcc[:-1], "-arch=native", "-ptx", "a.cu", "-Iinc")
    assert (tree.outcome(), "GPU" in tree.cause()) == ("unchanged", True)


def test_environments_with_their_own_toolkits_share_a_result(checkout, nvcc):
    toolkit = nvcc[0].parents[1]
    profile = toolkit / "bin/nvcc.profile"
    profile.write_text(profile.read_text().replace(str(toolkit), "$(_HERE_)/.."))
    copy = shutil.copytree(toolkit, toolkit.with_name("another-toolkit"), symlinks=True)
    tree = checkout(UNIT)

    def build(toolkit):
        flags = [*nvcc[1:], "-cubin", "a.cu", "-Iinc", f"-I{toolkit}/include", "-MD"]
        return tree.check(toolkit / "bin/nvcc", *flags, env={"LD_LIBRARY_PATH": toolkit / "lib"})

    assert [build(toolkit), build(copy)] == ["stored", "hit"]
    (copy / "include/stdc-predef.h").write_text("")
    assert build(copy) == "stored"


def test_a_temporary_source_hits_from_any_folder_and_serves_no_other_command(checkout, nvcc):
    files = {"a.cu": "namespace { __global__ void kernel() {} } void* use = (void*)kernel;\n"}
    first, second = (checkout(files, name) for name in ("one", "another"))
    link = second.root.with_name("link")
    link.symlink_to(second.root)
    command, env = [*nvcc, "-cubin", "-lineinfo"], {"CUBIND_CC_TEMPORARY_SOURCE": 1}
    built = first.run(*command, first.root / "a.cu", env=env)
    assert (second.run(*command, link / "a.cu", env=env), second.outcome()) == (built, "hit")
    second.run(*command, second.root / "a.cu")
    assert second.outcome() == "stored"
