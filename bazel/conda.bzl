"""Exposes the conda environment as @conda: toolchains, tools and libraries."""

def _conda_env(ctx):
    prefix = ctx.getenv("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is unset: run Bazel through ./dev")
    for tool in ["protoc", "grpc_cpp_plugin", "protoc-gen-upb", "protoc-gen-upb_minitable", "mlir-tblgen", "ptxas", "clang-tidy"]:
        ctx.symlink(prefix + "/bin/" + tool, "bin/" + tool)
    ctx.symlink(prefix + "/nvvm/libdevice/libdevice.10.bc", "libdevice.10.bc")

    # lld never runs legacy .ctors sections, and nvPTXCompilerCompile then crashes.
    res = ctx.execute([prefix + "/bin/llvm-objcopy", "--rename-section=.ctors=.init_array", prefix + "/lib/libnvptxcompiler_static.a", "libnvptxcompiler.a"])
    if res.return_code:
        fail(res.stderr)
    libs = [p.basename for p in ctx.path(prefix + "/lib").readdir()]
    ctx.template("BUILD.bazel", Label("//bazel:conda.BUILD.tpl"), {
        "%{prefix}": prefix,
        # Prefix headers are untracked system headers: a lock change must rebuild everything.
        "%{lock_hash}": str(hash(ctx.read(ctx.attr.lock))),
        "%{static_libs}": repr(sorted([
            "-l:" + l
            for l in libs
            if l.endswith(".a") and (l.startswith("libMLIR") or l.startswith("libLLVM"))
        ])),
        "%{absl_libs}": repr(sorted(["-l:" + l for l in libs if l.startswith("libabsl_") and l.endswith(".so") and "test" not in l and "mock" not in l and "matchers" not in l])),
    }, executable = False)

conda_env = repository_rule(_conda_env, attrs = {"lock": attr.label()}, local = True)
