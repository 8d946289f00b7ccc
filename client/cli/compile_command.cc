#include <algorithm>
#include <cstdlib>
#include <string>

#include "client/cli/batch.h"
#include "client/cli/commands.h"
#include "client/cli/options.h"
#include "client/cli/plan.h"
#include "client/cli/sass.h"
#include "client/cli/variables.h"
#include "cubind_launch.h"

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
    char of_gpu[CUBIND_ARCH_SIZE];
    if (ToStatus(cubind_device_arch(0, of_gpu)).ok()) arch = of_gpu;
  }
  // Triton knows more targets than the native engine.
  if (!arch.empty() && (flags.MayUseTriton() || daemon == nullptr)) return arch;
  if (daemon == nullptr) return WrongUsage("no GPU was found; give --arch");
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
  if (std::ranges::count(flags.emit, "sass") != 0)
    RETURN_IF_ERROR(FindNvdisasm().status());
  if (!flags.driver_version.empty()) {
    setenv("CUBIND_DRIVER_VERSION", flags.driver_version.c_str(), 1);
  }
  ASSIGN_OR_RETURN(const auto client, NewClient());
  auto daemon = Obtain<cubind_daemon_info>(cubind_ping, client.get());
  if (!daemon.ok() && IsOn("CUBIND_STRICT") && !plan.inputs.empty()) {
    return Status(daemon.status().code(), plan.inputs.front().path.string() +
                                              ": " + daemon.status().message());
  }
  // The library can still run workers directly.
  if (daemon.status().code() != CUBIND_ERROR_START_FAILED)
    RETURN_IF_ERROR(daemon.status());
  ASSIGN_OR_RETURN(
      const std::string arch,
      DefaultArch(flags, plan, daemon.ok() ? daemon->get() : nullptr));
  return RunBatch(client.get(), plan, flags, arch);
}

}  // namespace cubind::cli
