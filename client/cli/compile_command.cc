#include <algorithm>
#include <string>

#include "client/cli/batch.h"
#include "client/cli/commands.h"
#include "client/cli/gpu.h"
#include "client/cli/options.h"
#include "client/cli/plan.h"
#include "client/cli/variables.h"

namespace cubind::cli {
namespace {

// The arch for kernels whose options name none. The driver is slow to start, so
// it is asked only if there is such a kernel.
StatusOr<std::string> DefaultArch(const CompileFlags& flags, const Plan& plan,
                                  const cubind_daemon_info* daemon) {
  const auto lacks_arch = [&](const Input& input) {
    ProblemOr<Options> options = ReadOptions(input, flags);
    return options.ok() && options->arch.empty();
  };
  std::string arch = flags.arch;
  if (arch.empty()) {
    if (std::ranges::none_of(plan.inputs, lacks_arch)) return arch;
    arch = ArchOfFirstGpu();
  }
  // Triton knows more targets than the native engine.
  if (!arch.empty() && flags.MayUseTriton()) return arch;
  std::string choices;
  for (size_t i = 0; i < cubind_daemon_info_arch_count(daemon); ++i) {
    const std::string choice = cubind_daemon_info_arch(daemon, i);
    if (arch == choice) return arch;
    choices += (i == 0 ? "" : ", ") + choice;
  }
  return WrongUsage((arch.empty()
                         ? "no GPU was found"
                         : "the arch '" + arch + "' is not supported") +
                    "; give --arch as one of " + choices);
}

}  // namespace

StatusOr<bool> Compile(const CompileFlags& flags) {
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(flags));
  ASSIGN_OR_RETURN(const auto client, NewClient());
  auto daemon = Obtain<cubind_daemon_info>(cubind_ping, client.get());
  if (!daemon.ok() && IsOn("CUBIND_STRICT") && !plan.inputs.empty()) {
    return Status(daemon.status().code(), plan.inputs.front().path.string() +
                                              ": " + daemon.status().message());
  }
  RETURN_IF_ERROR(daemon.status());
  ASSIGN_OR_RETURN(const std::string arch,
                   DefaultArch(flags, plan, daemon->get()));
  return RunBatch(client.get(), plan, flags, arch);
}

}  // namespace cubind::cli
