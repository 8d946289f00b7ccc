#include "client/cli/variables.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <sstream>
#include <system_error>

#include "client/settings.h"

namespace cubind::cli {
namespace {

namespace fs = std::filesystem;
using client::Variable;

// Of Triton 3.6 to 3.9, but for the two that a request has flags for.
constexpr const char* kBackEndKnobs[] = {
    "ALLOW_LHS_TMEM_LAYOUT_CONVERSION",
    "AMDGCN_ANALYZE_SMALL_TENSOR_RANGE",
    "AMDGCN_SCALARIZE_PACKED_FOPS",
    "AMDGCN_USE_BUFFER_ATOMICS",
    "AMDGCN_USE_BUFFER_OPS",
    "DISABLE_LLVM_OPT",
    "DISABLE_MMA_V3",
    "DISABLE_MMA_V5",
    "LLVM_EXTRACT_DI_LOCAL_VARIABLES",
    "MLIR_ENABLE_DIAGNOSTICS",
    "TRITON_DEFAULT_FP_FUSION",
    "TRITON_ENABLE_ASAN",
    "TRITON_ENABLE_EXPERIMENTAL_CONSAN",
    "TRITON_FORCE_DISABLE_FP_FUSION",
    "TRITON_HIP_USE_ASYNC_COPY",
    "TRITON_HIP_USE_BLOCK_PINGPONG",
    "TRITON_HIP_USE_COEXEC_SCHEDULER",
    "TRITON_HIP_USE_EXPERT_SCHEDULING",
    "TRITON_HIP_USE_IN_THREAD_TRANSPOSE",
};

// The daemon has neither this directory nor this PATH. Links stay, since a
// virtual environment's Python is one.
std::string AbsoluteProgram(const std::string& program) {
  if (program.empty()) return program;
  fs::path path = program;
  std::istringstream folders(
      program.find('/') == std::string::npos ? Variable("PATH") : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((folder / path).c_str(), X_OK) != 0) continue;
    path = folder / path;
    break;
  }
  std::error_code ignored;
  return (fs::current_path(ignored) / path).string();
}

}  // namespace

// Every other value is off, even an empty one.
bool IsOn(const char* variable, bool if_unset) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return if_unset;
  return std::ranges::any_of(
      std::initializer_list{"1", "y", "yes", "on", "true"},
      [&](const char* on) { return strcasecmp(value, on) == 0; });
}

std::string NamedPtxas(const std::string& arch) {
  if (arch.starts_with("gfx")) return "";
  constexpr int kBlackwell = 100;
  const size_t digits = std::min(arch.find_first_of("0123456789"), arch.size());
  std::string program = Variable("TRITON_PTXAS_PATH");
  if (std::strtol(arch.c_str() + digits, nullptr, 10) >= kBlackwell) {
    program = Variable("TRITON_PTXAS_BLACKWELL_PATH", program.c_str());
  }
  return AbsoluteProgram(program);
}

std::string NamedPython() {
  return AbsoluteProgram(Variable("CUBIND_TRITON_PYTHON"));
}

std::map<std::string, std::string> BackEndKnobs() {
  std::map<std::string, std::string> knobs;
  for (const char* name : kBackEndKnobs) {
    if (const char* value = std::getenv(name)) knobs[name] = value;
  }
  return knobs;
}

}  // namespace cubind::cli
