#include "compiler/assembler/assembler.h"

#include <optional>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/cubin.h"
#include "base/status_macros.h"
#include "compiler/assembler/provider.h"

namespace cubind {
namespace {

// Triton 3.6's flags, less `-v`, whose numbers are read from the cubin.
std::vector<std::string> Flags(const v1::Job& job) {
  const v1::CodeOptions& options = job.options();
  std::vector<std::string> flags;
  if (options.disable_line_info()) {
    flags = {"-lineinfo", "-suppress-debug-info"};
  } else {
    flags = {options.disable_ptxas_opt() ? "-g" : "-lineinfo"};
  }
  if (!options.enable_fp_fusion()) flags.emplace_back("--fmad=false");
  if (options.disable_ptxas_opt()) flags.emplace_back("--opt-level=0");
  flags.insert(flags.end(), options.ptx_options().begin(),
               options.ptx_options().end());
  flags.push_back("--gpu-name=" + job.arch());
  return flags;
}

std::vector<std::string> Warnings(std::string_view log) {
  std::vector<std::string> warnings;
  for (const std::string_view line : absl::StrSplit(log, '\n')) {
    if (absl::StrContains(line, "warning :")) warnings.emplace_back(line);
  }
  return warnings;
}

}  // namespace

absl::StatusOr<Assembly> Assemble(std::string_view ptx, const v1::Job& job) {
  const auto provider = job.ptxas_path().empty()
                            ? NewInProcessProvider()
                            : NewPtxasProvider(job.ptxas_path());
  ASSIGN_OR_RETURN(AssemblerProvider::Output output,
                   provider->Run(ptx, Flags(job)));
  return CheckedAssembly(std::move(output.image), output.log);
}

absl::StatusOr<Assembly> CheckedAssembly(std::string image,
                                         std::string_view log) {
  const Cubin cubin = ReadCubin(image);
  if (cubin.defect != nullptr) {
    return AssemblerError(
        absl::StatusCode::kDataLoss,
        absl::StrCat("the assembler reported success but gave ", cubin.defect),
        log);
  }
  return Assembly{.cubin = std::move(image),
                  .registers = static_cast<int>(cubin.registers),
                  .spills = static_cast<int>(cubin.local_bytes / 4),
                  .warnings = Warnings(log),
                  .serializes_wgmma =
                      absl::StrContains(log, "instructions are serialized")};
}

int SignalOf(const absl::Status& error) {
  const std::optional<absl::Cord> payload = error.GetPayload(kSignalPayload);
  return payload ? std::stoi(std::string(*payload)) : 0;
}

}  // namespace cubind
