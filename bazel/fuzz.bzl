"""Targets for libFuzzer."""

def fuzz_target(name, deps):
    """NAME_fuzzer, for `./dev fuzz`, and a test that runs it on each input that was kept.

    Args:
      name: NAME_fuzzer.cc defines LLVMFuzzerTestOneInput, and the folder NAME_inputs has the inputs.
      deps: What that file needs.
    """
    native.cc_library(
        name = name + "_fuzz_body",
        testonly = True,
        srcs = [name + "_fuzzer.cc"],
        deps = deps,
    )
    native.cc_binary(
        name = name + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name + "_fuzz_body"],
    )
    native.cc_test(
        name = name + "_inputs_test",
        size = "small",
        data = native.glob([name + "_inputs/*"]),
        env = {"INPUTS": "%s/%s_inputs" % (native.package_name(), name)},
        deps = [name + "_fuzz_body", "//base:fuzz_replay"],
    )
