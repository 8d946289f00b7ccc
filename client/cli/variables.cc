#include "client/cli/variables.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "client/settings.h"
#include "client/tools.h"

namespace cubind::cli {
namespace {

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

}  // namespace

// Every other value is off, even an empty one.
bool IsOn(const char* variable, bool if_unset) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return if_unset;
  return std::ranges::any_of(
      std::initializer_list{"1", "y", "yes", "on", "true"},
      [&](const char* on) { return strcasecmp(value, on) == 0; });
}

std::string NamedPython() {
  return client::AbsoluteProgram(Variable("CUBIND_TRITON_PYTHON"));
}

std::map<std::string, std::string> BackEndKnobs() {
  std::map<std::string, std::string> knobs;
  for (const char* name : kBackEndKnobs) {
    if (const char* value = std::getenv(name)) knobs[name] = value;
  }
  return knobs;
}

}  // namespace cubind::cli
