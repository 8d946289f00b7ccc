"""nvcc, which preprocesses a unit several times and runs more programs."""

import ctypes
import shutil
import subprocess

import pytest
from builds_rig import locked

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


def build_copies(checkout, nvcc, source, **variables):
    """Builds one source in two folders, and returns the objects and their outcomes."""
    objects, outcomes = [], []
    for name in "one", "another":
        tree = checkout({"a.cu": source}, name)
        tree.env |= variables
        made = tree.run(*nvcc, "-c", "-Xcompiler", "-fPIC", tree.root / "a.cu")
        assert made["status"] == 0, made["err"]
        objects.append(tree.root / "a.o")
        objects[-1].write_bytes(made["unit.out"])
        outcomes.append(tree.outcome())
    return objects, outcomes


def link(*objects):
    library = objects[0].with_suffix(".so")
    runtime = [f"-L{locked('targets/x86_64-linux/lib')}", "-lcudart_static"]
    subprocess.check_call([locked("bin/g++"), "-shared", *objects, *runtime, "-o", library])
    return library


COUNTER = "namespace { template <int> int count() { static int calls; return ++calls; } }\n"


@pytest.mark.parametrize(
    ("definitions", "one"),
    [
        (COUNTER, "count<0>()"),
        (COUNTER + "__attribute__((common)) int merged;", "count<0>()"),
        ("namespace { struct S { static const int n[1]; }; const int S::n[] = {1}; }", "S::n[i]"),
    ],
    ids=["static variable", "common symbol", "constant"],
)
def test_copies_of_a_source_in_one_library_keep_their_anonymous_namespaces(
    checkout, nvcc, definitions, one
):
    """Each registers itself as it is loaded, and has no other way in."""
    source = f"""
        extern "C" {{ __attribute__((weak)) int total; }}
        static volatile int i;
        static int registered = total += {one};
    """
    objects, _ = build_copies(checkout, nvcc, definitions + source)
    assert ctypes.c_int.in_dll(ctypes.CDLL(link(*objects)), "total").value == 2


def test_libraries_that_share_an_object_keep_their_anonymous_namespaces(checkout, nvcc):
    source = 'extern "C" int next() { return count<0>(); }\n'
    objects, outcomes = build_copies(checkout, nvcc, COUNTER + source)
    assert outcomes == ["stored", "hit"]
    assert [ctypes.CDLL(link(each)).next() for each in objects] == [1, 1]


@pytest.mark.parametrize("any_paths", ["", "1"])
def test_libraries_keep_what_nvcc_does_not_hide(checkout, nvcc, any_paths):
    counter = """
        namespace { enum Mode { fast }; }
        template <Mode> int count() { static int calls; return ++calls; }
        extern "C" int next() { return count<fast>(); }
    """
    objects, _ = build_copies(checkout, nvcc, counter, CUBIND_CC_ANY_PATHS=any_paths)
    assert [ctypes.CDLL(link(each)).next() for each in objects] == [1, 1]


def test_types_in_the_anonymous_namespaces_of_two_libraries_differ(checkout, nvcc):
    source = """
        #include <typeinfo>
        namespace { struct Own {}; }
        extern "C" { const std::type_info* own = &typeid(Own); }
        extern "C" int is_own(const std::type_info* type) { return *type == *own; }
    """
    one, another = (ctypes.CDLL(link(each)) for each in build_copies(checkout, nvcc, source)[0])
    assert not one.is_own(ctypes.c_void_p.in_dll(another, "own"))


def test_a_constant_in_an_anonymous_namespace_is_shared(checkout, nvcc):
    """Each unit that includes CCCL has one."""
    source = "namespace { inline constexpr int one = 1; } static const int* volatile p = &one;\n"
    assert build_copies(checkout, nvcc, source)[1] == ["stored", "hit"]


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
