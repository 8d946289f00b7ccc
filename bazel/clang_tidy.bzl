"""Runs clang-tidy as one cached action for each target, with the flags that compile it.

Most of a file's time goes to its headers, so a target's files are checked as one.
"""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load(":joined.bzl", "joined_text")

_ACTIONS = {"c": ACTION_NAMES.c_compile, "cc": ACTION_NAMES.cpp_compile}

def _compiler_flags(ctx, context, action):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = action,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.rule.attr.copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = depset(ctx.rule.attr.local_defines, transitive = [context.defines]),
        ),
    )

def _clang_tidy(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"]:
        return []
    private_deps = getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in [target] + private_deps],
    )
    files = depset(ctx.rule.files.srcs + getattr(ctx.rule.files, "textual_hdrs", [])).to_list()
    stamps = []
    for extension, action in _ACTIONS.items():
        sources = [file for file in files if file.is_source and file.extension == extension]
        if not sources:
            continue
        joined = ctx.actions.declare_file("_tidy/%s.%s" % (ctx.label.name, extension))
        ctx.actions.write(joined, joined_text(sources))
        stamp = ctx.actions.declare_file(joined.basename + ".ok", sibling = joined)
        ctx.actions.run_shell(
            command = '"$@" && : > ' + stamp.path,
            arguments = [ctx.file._tool.path, "--quiet", "--config-file", ctx.file._config.path, joined.path, "--"] +
                        ["-fno-caret-diagnostics"] +  # Or it prints a count of the warnings that it hid.
                        _compiler_flags(ctx, context, action),
            inputs = depset(sources + [joined, ctx.file._config, ctx.file._tool], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting %{label}",
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_tool": attr.label(default = "@conda//:bin/clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
