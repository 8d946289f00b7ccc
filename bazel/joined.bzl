"""Compiles several files as one, so that their headers are parsed once."""

def joined_text(sources):
    return "".join(['#include "%s"\n' % source.path for source in sources])

def _joined_source(ctx):
    joined = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.write(joined, joined_text(ctx.files.srcs))
    return [DefaultInfo(files = depset([joined]))]

joined_source = rule(_joined_source, attrs = {"srcs": attr.label_list(allow_files = [".cc"])})

def library_joined_when_sanitized(name, srcs, **kwargs):
    """A cc_library. The ordinary build keeps its files apart, and so checks their includes."""
    joined_source(name = name + "_joined", srcs = srcs)
    native.cc_library(
        name = name,
        srcs = select({"//bazel:sanitized": [name + "_joined"], "//conditions:default": srcs}),
        textual_hdrs = select({"//bazel:sanitized": srcs, "//conditions:default": []}),
        **kwargs
    )
