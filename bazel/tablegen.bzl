"""Generates C++ from MLIR's TableGen files."""

def mlir_tblgen(name, src, outs, includes = []):
    """Makes a library of textual headers.

    Args:
      name: the library.
      src: the .td file.
      outs: maps each generated file to the mlir-tblgen flags that make it.
      includes: the project's .td files that `src` includes.
    """
    for out, flags in outs.items():
        native.genrule(
            name = name + "_" + out.replace(".", "_"),
            srcs = [src, "@conda//:prefix.txt"] + includes,
            outs = [out],
            tools = ["@conda//:bin/mlir-tblgen"],
            cmd = "$(location @conda//:bin/mlir-tblgen) %s -I. -I $$(cat $(location @conda//:prefix.txt))/include $(location %s) -o $@" % (flags, src),
        )
    native.cc_library(name = name, textual_hdrs = outs.keys())
