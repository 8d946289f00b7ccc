// Writes the C source and header of `cubind link`.
#include <iostream>
#include <map>
#include <sstream>
#include <string>

#include "client/cli/commands.h"
#include "client/cli/common/files.h"
#include "client/cli/common/messages.h"
#include "client/cli/link/blocks.h"
#include "client/cli/link/variants.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"

namespace cubind::cli {
namespace {

constexpr char kBanner[] = "/* Written by `cubind link`. Do not edit. */\n";
constexpr size_t kBytesPerLine = 24;

bool IsAggregate(const std::string& type) { return type.starts_with("b8["); }

// Floating-point types that C lacks are passed as integers of their width.
std::string CTypeOf(const std::string& type) {
  static const std::map<std::string, std::string> special = {
      {"fp32", "float"},    {"fp64", "double"},     {"fp16", "uint16_t"},
      {"bf16", "uint16_t"}, {"fp8e4nv", "uint8_t"}, {"fp8e5", "uint8_t"},
      {"i1", "uint8_t"}};
  if (type.starts_with('*')) return "CUdeviceptr";
  if (IsAggregate(type)) return "const void*";
  if (special.contains(type)) return special.at(type);
  return (type.starts_with('i') ? "int" : "uint") +
         std::to_string(std::stoi(type.substr(1))) + "_t";
}

// The prefix keeps Python's names apart from C's keywords and macros.
std::string NameInC(const Variant& variant, size_t index) {
  const std::string& name = variant.arguments[index].name;
  return IsIdentifier(name) ? "arg_" + name : "arg" + std::to_string(index);
}

std::string Prototype(const LinkedKernel& kernel, const std::string& prefix) {
  const Variant& first = kernel.variants.front();
  std::string text = "CUresult " + prefix + kernel.name +
                     "(\n    CUstream stream, unsigned grid_x, unsigned "
                     "grid_y, unsigned grid_z";
  for (size_t i = 0; i < first.arguments.size(); ++i) {
    text +=
        ",\n    " + CTypeOf(first.arguments[i].type) + ' ' + NameInC(first, i);
  }
  return text + ')';
}

std::string Condition(const LinkedKernel& kernel, const Variant& variant) {
  const std::string capability = std::to_string(variant.capability);
  std::string text = variant.runs_on_later_minors
                         ? "capability >= " + capability +
                               " && capability / 10 == " +
                               std::to_string(variant.capability / 10)
                         : "capability == " + capability;
  for (size_t i = 0; i < variant.arguments.size(); ++i) {
    const VariantArgument& argument = variant.arguments[i];
    const std::string name = NameInC(kernel.variants.front(), i);
    if (argument.equals) {
      text += " && (uint64_t)" + name +
              " == " + std::to_string(uint64_t(*argument.equals)) + 'u';
    } else if (argument.divisor > 1) {
      text += " && (uint64_t)" + name + " % " +
              std::to_string(argument.divisor) + "u == 0";
    }
  }
  return text;
}

void WriteBranch(std::ostream& out, const LinkedKernel& kernel,
                 const Variant& variant) {
  const client::LaunchInfo& launch = variant.launch;
  const auto scratch = [&](size_t i) {
    return i < launch.scratch_bytes.size() ? launch.scratch_bytes[i] : 0;
  };
  out << "  if (" << Condition(kernel, variant) << ") {\n"
      << "    static struct cubind_variant variant = {&cubind_image"
      << variant.cubin << ", \"" << kernel.name << "\", {"
      << BlockText(launch.block) << "}, " << launch.shared << ", "
      << launch.blocks_per_program << ", " << launch.is_cooperative << ", "
      << launch.is_dependent << ", {" << scratch(0) << "u, " << scratch(1)
      << "u}, NULL, 0};\n    void* parameters[] = {";
  for (size_t i = 0; i < variant.arguments.size(); ++i) {
    if (variant.arguments[i].equals) continue;
    out << (IsAggregate(variant.arguments[i].type) ? "(void*)" : "&")
        << NameInC(kernel.variants.front(), i) << ", ";
  }
  out << "&scratch[0], &scratch[1]};\n"
         "    return cubind_run(&variant, device, stream, grid, parameters, "
         "scratch);\n  }\n";
}

std::string SourceFile(const LinkedKernels& linked, const std::string& runtime,
                       const std::string& prefix) {
  std::ostringstream out;
  out << kBanner << runtime;
  for (size_t i = 0; i < linked.cubins.size(); ++i) {
    out << "\n__attribute__((aligned(16))) static const unsigned char "
           "cubind_cubin"
        << i << "[] = {";
    size_t count = 0;
    for (const unsigned char byte : linked.cubins[i]) {
      out << (count++ % kBytesPerLine == 0 ? "\n" : "") << int{byte} << ',';
    }
    out << "};\nstatic struct cubind_image cubind_image" << i
        << " = {cubind_cubin" << i << ", NULL};\n";
  }
  for (const LinkedKernel& kernel : linked.kernels) {
    out << "\nCUBIND_EXTERN " << Prototype(kernel, prefix) << " {\n"
        << "  const unsigned grid[3] = {grid_x, grid_y, grid_z};\n"
           "  CUdeviceptr scratch[2] = {0, 0};\n  CUdevice device;\n  int "
           "capability;\n"
           "  CUBIND_TRY(cubind_find_device(&device, &capability));\n";
    for (const Variant& variant : kernel.variants)
      WriteBranch(out, kernel, variant);
    out << "  return CUDA_ERROR_NO_BINARY_FOR_GPU;\n}\n";
  }
  return out.str();
}

std::string HeaderFile(const LinkedKernels& linked, const std::string& prefix) {
  std::string body;
  for (const LinkedKernel& kernel : linked.kernels) {
    body +=
        "\n/* Launches the first variant that fits, in the current context:\n";
    for (const Variant& variant : kernel.variants) {
      body += " *   " + Condition(kernel, variant) + "\n *     in blocks of (" +
              BlockText(variant.launch.block) + ") threads\n";
    }
    body += " * If none does, it returns CUDA_ERROR_NO_BINARY_FOR_GPU. */\n" +
            Prototype(kernel, prefix) + ";\n";
  }
  const std::string guard = "CUBIND_LINKED_" + client::ShortHash(body);
  return kBanner + ("#ifndef " + guard + "\n#define " + guard) +
         "\n\n#include <cuda.h>\n#include <stdint.h>\n\n#ifdef "
         "__cplusplus\nextern \"C\" {\n#endif\n" +
         body + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

}  // namespace

StatusOr<bool> Link(const Flags& flags) {
  if (!IsIdentifier(flags.prefix + 'k')) {
    return WrongUsage("--prefix " + flags.prefix + " cannot start a name in C");
  }
  fs::path stem = fs::absolute(flags.output);
  if (stem.extension() == ".c" || stem.extension() == ".h")
    stem.replace_extension();
  if (!stem.has_filename()) stem /= "kernels";
  ASSIGN_OR_RETURN(LinkedKernels linked, ReadVariants(flags.arguments));
  for (const std::string& setting : flags.blocks)
    RETURN_IF_ERROR(SetBlock(setting, linked));
  ASSIGN_OR_RETURN(const std::string tree, client::InstalledTree());
  StatusOr<std::string> runtime =
      ReadInput(tree + "/share/cubind/link_runtime.c", kMaxCodeMiB);
  if (!runtime.ok()) {
    return Status(CUBIND_ERROR_TOOLCHAIN,
                  "share/cubind/link_runtime.c: " + runtime.status().message());
  }
  const std::string source = SourceFile(linked, *runtime, flags.prefix);
  const std::string header = HeaderFile(linked, flags.prefix);
  RETURN_IF_ERROR(WriteTogether(
      {{stem.string() + ".c", source}, {stem.string() + ".h", header}}));
  for (const LinkedKernel& kernel : linked.kernels) {
    std::cout << flags.prefix << kernel.name << ": "
              << Count(kernel.variants.size(), "variant") << '\n';
  }
  return true;
}

}  // namespace cubind::cli
