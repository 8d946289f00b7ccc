load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

P = "%{prefix}"

exports_files(glob(["bin/*"]) + ["libdevice.10.bc"])

filegroup(name = "empty")

cc_toolchain_config(
    name = "cc_config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = ["-isystem", P + "/include", "-isystem", P + "/targets/x86_64-linux/include", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Wno-missing-field-initializers", "-Wthread-safety", "-DNDEBUG", "-DCONDA_LOCK=%{environment_hash}"],
    compiler = "clang",
    cpu = "k8",
    # Not P itself: Bazel builds under P/share, and would take our headers for untracked system ones.
    cxx_builtin_include_directories = [P + "/" + d for d in ["bin", "include", "lib", "targets", "x86_64-conda-linux-gnu"]],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = ["-fuse-ld=lld", "-L" + P + "/lib", "-Wl,-rpath," + P + "/lib", "-Wl,--as-needed"],
    link_libs = ["-lstdc++", "-lm", "-lpthread", "-ldl"],
    opt_compile_flags = ["-O2", "-ffunction-sections", "-fdata-sections"],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {k: P + "/bin/" + v for k, v in {
        "ar": "llvm-ar", "cpp": "clang-cpp", "dwp": "llvm-dwp", "gcc": "clang", "gcov": "llvm-cov",
        "ld": "ld.lld", "llvm-cov": "llvm-cov", "llvm-profdata": "llvm-profdata", "nm": "llvm-nm",
        "objcopy": "llvm-objcopy", "objdump": "llvm-objdump", "strip": "llvm-strip",
    }.items()},
    toolchain_identifier = "conda-clang",
)

cc_toolchain(
    name = "cc",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    supports_param_files = True,
    toolchain_config = ":cc_config",
)

toolchain(name = "cc_toolchain", toolchain = ":cc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")

load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")
py_runtime(name = "py3", interpreter_path = P + "/bin/python3", python_version = "PY3", stub_shebang = "#!" + P + "/bin/python3")
py_runtime_pair(name = "py_pair", py3_runtime = ":py3")
toolchain(name = "py_toolchain", toolchain = ":py_pair", toolchain_type = "@bazel_tools//tools/python:toolchain_type")

cc_library(name = "absl", linkopts = %{absl_libs})
cc_library(name = "protobuf", defines = ["PROTOBUF_USE_DLLS"], linkopts = ["-lprotobuf"], deps = [":absl"])
cc_library(name = "grpc", linkopts = ["-lgrpc++", "-lgrpc", "-lgpr"], deps = [":protobuf"])
cc_library(name = "grpc_reflection", linkopts = ["-lgrpc++_reflection"], deps = [":grpc"])
cc_library(name = "crypto", linkopts = ["-lcrypto"])
cc_library(name = "ssl", linkopts = ["-lssl"], deps = [":crypto"])
cc_library(name = "prometheus", linkopts = ["-lprometheus-cpp-pull", "-lprometheus-cpp-core"])
cc_library(name = "aws_s3", linkopts = ["-laws-cpp-sdk-s3", "-laws-cpp-sdk-core", "-laws-crt-cpp", "-laws-c-common", "-lcurl"])
cc_library(name = "zstd", linkopts = ["-lzstd"])
cc_library(name = "upb_static", linkopts = ["-l:libupb.a", "-l:libutf8_range.a"])
cc_library(name = "nghttp2_static", defines = ["NGHTTP2_STATICLIB"], linkopts = ["-l:libnghttp2.a"])
cc_library(name = "sqlite", linkopts = ["-lsqlite3"])
cc_library(name = "spdlog", defines = ["SPDLOG_COMPILED_LIB", "SPDLOG_SHARED_LIB", "SPDLOG_FMT_EXTERNAL", "FMT_SHARED"], linkopts = ["-lspdlog", "-lfmt"])
cc_library(name = "gtest_main", linkopts = ["-lgtest_main", "-lgmock", "-lgtest"])
cc_library(name = "mlir_static", linkopts = %{static_libs} + ["-lz", "-lzstd", "-lrt"])
cc_import(name = "nvptxcompiler", static_library = "libnvptxcompiler.a")

genrule(name = "prefix", outs = ["prefix.txt"], cmd = "echo " + P + " > $@")
