"""Compiles, loads, tunes and launches from C and C++. Without a GPU, each test only builds."""

import json
import os
import re
import shutil
import subprocess
import sys

import cpp_programs
import pytest
from cpp_programs import PROGRAMS, SYSTEM, WARNINGS
from gated_ptxas import PTXAS
from library.support import EXAMPLES
from sandbox import TIMEOUT_SECONDS

ARCH = "sm_90a"
TENSOR = "tensordesc<fp32[32, 64]>"


@pytest.fixture(scope="module")
def on_gpu(prefix, tmp_path_factory):
    return cpp_programs.build("on_gpu", prefix, tmp_path_factory.mktemp("program"))


class Bench:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.env = {"CUBIND_TRITON_PYTHON": sys.executable, "CUDA_HOME": os.environ["CONDA_PREFIX"]}
        self.env |= {
            "CUDA_PATH": PTXAS.parent,
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH"),
        }

    def compile(self, path, *flags):
        """Returns the stem of the result."""
        self.sandbox.run("compile", path, "--arch", ARCH, "-o", self.folder, *flags, env=self.env)
        return self.folder / path.stem

    def triton(self, kernel, signature, *flags, path=PROGRAMS / "kernels.py"):
        return self.compile(path, "--kernel", kernel, "--signature", signature, *flags)

    def run(self, *command):
        env = self.sandbox.environment(self.env)
        return subprocess.check_output(command, env=env, text=True, timeout=TIMEOUT_SECONDS)

    def launch(self, *command):
        if not cpp_programs.has_gpu():
            pytest.skip("needs a GPU")
        return self.run(*command)


@pytest.fixture
def bench(sandbox, tmp_path):
    return Bench(sandbox, tmp_path)


def metadata(stem):
    return json.loads(stem.with_suffix(".json").read_text())


@pytest.mark.parametrize("language", ["mlir", "llir", "ptx", "cu"])
def test_a_kernel_in_each_language(bench, on_gpu, language):
    bench.launch(on_gpu, "saxpy", bench.compile(EXAMPLES / f"languages/saxpy.{language}"))


def test_a_cubin_for_an_older_driver(bench, on_gpu):
    stem = bench.compile(EXAMPLES / "languages/saxpy.llir", "--driver", "12.2")
    bench.launch(on_gpu, "saxpy", stem)


def test_mlir_with_dynamic_shapes_vectors_and_barriers(bench, on_gpu):
    bench.launch(on_gpu, "sum_rows", bench.compile(PROGRAMS / "sum_rows.mlir"))


@pytest.mark.parametrize("engine", ["native", "triton"])
def test_scalars_of_every_type(bench, on_gpu, engine):
    types = "*fp32:16, i1, i8, i16, u32, i64, fp16, fp32, fp64"
    stem = bench.triton("scalars", types, "--engine", engine)
    assert metadata(stem)["signatures"] == {"scalars": types.replace("u", "i").split(", ")}
    bench.launch(on_gpu, "scalars", stem)


def test_threads_streams_and_graphs(bench, on_gpu):
    bench.launch(on_gpu, "threads_and_graphs", bench.compile(EXAMPLES / "languages/saxpy.cu"))


@pytest.mark.parametrize("case", ["shared_memory_and_clusters", "tensor_map_in_cuda"])
def test_hoppers_features_from_cuda(bench, on_gpu, case):
    bench.launch(on_gpu, case)


@pytest.mark.parametrize("engine", ["native", "triton"])
def test_descriptors_from_the_host(bench, on_gpu, engine):
    stem = bench.triton("scale_blocks", f"{TENSOR}, {TENSOR}, fp32", "--engine", engine)
    sizes = [TENSOR.replace(" ", ""), "i32", "i32", "i64", "i64"]
    assert metadata(stem)["signatures"]["scale_blocks"] == [*sizes, *sizes, "fp32"]
    assert len(metadata(stem)["tensordesc_meta"]) == 2
    bench.launch(on_gpu, "host_descriptors", stem)


@pytest.mark.parametrize("engine", ["native", "triton"])
def test_descriptors_in_scratch_memory(bench, on_gpu, engine):
    stem = bench.triton("double_in_place", "*fp32:16, i32, i32, i32:16", "--engine", engine)
    assert metadata(stem)["global_scratch_size"] > 0
    bench.launch(on_gpu, "device_descriptors", stem)


@pytest.mark.parametrize(("engine", "blocks"), [("native", 1), ("native", 2), ("triton", 2)])
def test_large_shared_memory_and_clusters(bench, on_gpu, engine, blocks):
    flags = ["--engine", engine, "--option", f"num_ctas={blocks}"]
    types = "*fp32:16, *fp32:16, *fp32:16, i32:16, i32, i32:16, i32:16, 128"
    matmul = EXAMPLES / "training/matmul.py"
    stem = bench.triton("matmul", types, "--num-stages", "5", *flags, path=matmul)
    assert metadata(stem)["shared"] > 48 << 10
    bench.launch(on_gpu, "product", stem)


@pytest.mark.parametrize("timing", ["events", "graph"])
def test_tuning(bench, on_gpu, timing):
    bench.launch(on_gpu, "tune", timing)


def test_exhaustive_tuning(bench, on_gpu):
    bench.env["CUBIND_TUNING"] = "exhaustive"
    bench.launch(on_gpu, "tune", "events")


LINKED_MAIN = """
#include "linked.h"
#include "tests/programs/support.h"

int main() {
  for (int context = 0; context < 2; ++context) {
    NewContext();
    const Floats x(9000, 0, 1);
    for (const int offset : {0, 1})
    for (const int stride : {1, 3})
    for (const int block : {128, 512}) {
      const Floats out(2048, -1);
      const CUresult result = launch_gather(nullptr, 2048 / block, 1, 1, x.address() + 4 * offset,
                                            out.address(), stride, 2000, block);
      // Nothing was compiled for that.
      if (block == 512 && (offset != 0 || stride != 1)) {
        REQUIRE(result == CUDA_ERROR_NO_BINARY_FOR_GPU);
        continue;
      }
      CU(result);
      REQUIRE(out.Are([&](size_t i) { return i < 2000 ? offset + stride * double(i) : -1; }));
    }
    const Floats y(50 * 112, 3);
    CU(launch_double_in_place(nullptr, 2, 2, 1, y.address(), 50, 100, 112));
    REQUIRE(y.Are([](size_t i) { return i % 112 < 100 ? 6 : 3; }));
  }
}
"""


def test_linked_kernels_need_no_library(bench, sandbox, tmp_path):
    aligned = "*fp32:16, *fp32:16, i32:1, i32:16"
    others = ["--signature", f"{aligned}, 128", "--signature", f"{aligned}, 512"]
    bench.triton("gather", "*fp32, *fp32, i32, i32, 128", *others)
    bench.triton("double_in_place", "*fp32:16, i32, i32, i32:16", "--engine", "triton")
    sandbox.run("link", tmp_path, "-o", tmp_path / "linked")
    sandbox.run("stop")
    (tmp_path / "main.cc").write_text(LINKED_MAIN)
    driver = cpp_programs.driver_flags()
    for command in (
        ["gcc", "-std=c99", "-pedantic", *WARNINGS, "-c", "linked.c", *driver[:2]],
        [
            "g++",
            f"-I{cpp_programs.ROOT}",
            f"-I{sandbox.prefix}/include",
            "main.cc",
            "linked.o",
            *driver,
        ],
    ):
        subprocess.check_call(command, cwd=tmp_path, env=SYSTEM)
    bench.launch(tmp_path / "a.out")
    assert not sandbox.daemons()


@pytest.fixture
def training(bench, sandbox, tmp_path):
    """The build folder of a copy of the example."""
    source, build = shutil.copytree(EXAMPLES / "training", tmp_path / "copy"), tmp_path / "build"
    tools = cpp_programs.checkers() / "bin"
    places = (
        f"-DCMAKE_PREFIX_PATH={sandbox.prefix}",
        f"-DCUDAToolkit_ROOT={os.environ['CONDA_PREFIX']}",
    )
    makers = "-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_MAKE_PROGRAM={tools}/make"
    bench.run(tools / "cmake", "-S", source, "-B", build, *places, *makers)
    bench.run(tools / "cmake", "--build", build)
    return build


def assert_loss_falls(output):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses == sorted(losses, reverse=True), output
    assert losses[-1] < losses[0] / 1000, output


def test_the_training_example(bench, training):
    first, second = (bench.launch(training / "train") for _ in range(2))
    assert_loss_falls(first)
    assert "tuned now" in first
    assert "tuned now" not in second


def test_it_trains_after_a_fork_and_beside_another_protobuf(bench, sandbox, training):
    tools = cpp_programs.checkers()
    protobuf = [
        "-isystem",
        tools / "include",
        tools / "lib/libprotobuf.so",
        f"-Wl,-rpath,{tools}/lib",
    ]
    ir = f'-DIR_FOLDER="{training}/ir"'
    # Its own libstdc++ is newer than the system's.
    lenient = ["-Wl,--allow-shlib-undefined"]
    guest = cpp_programs.build("training_guest", sandbox.prefix, training, ir, *protobuf, *lenient)
    if not cpp_programs.has_gpu():
        bench.env |= cpp_programs.old_driver(sandbox.home, 0)
    output = bench.run(guest, EXAMPLES / "vector_add.ttir")
    assert output.startswith("Protobuf 3021")
    if not cpp_programs.has_gpu():
        pytest.skip("needs a GPU to train")
    assert_loss_falls(output)
