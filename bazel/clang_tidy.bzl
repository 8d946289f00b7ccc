"""Runs clang-tidy as one cached action for each source file, with the flags that compile it."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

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
    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension not in _ACTIONS:
            continue
        stamp = ctx.actions.declare_file("_tidy/%s/%s.ok" % (ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            command = '"$@" && : > ' + stamp.path,
            arguments = [ctx.file._tool.path, "--quiet", "--config-file", ctx.file._config.path, source.path, "--"] +
                        ["-fno-caret-diagnostics"] +  # Or it prints a count of the warnings that it hid.
                        _compiler_flags(ctx, context, _ACTIONS[source.extension]),
            inputs = depset([source, ctx.file._config, ctx.file._tool], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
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
