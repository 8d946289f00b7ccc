#include "server/engines/local/tool_choice.h"

#include <algorithm>
#include <cstdio>
#include <string>

#include "base/cuda_version.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/toolchain/tool_search.h"

namespace cubind {
namespace {

constexpr int kMaxToolFolders = 256;

int LeastPtxVersion(const NormalizedRequest& request) {
  const v1::Job& job = request.job;
  int version = static_cast<int>(job.options().ptx_version());
  if (job.kind() == v1::INPUT_KIND_PTX) {
    const size_t start = std::min(job.ir().find(".version"), job.ir().size());
    int major = 0;
    int minor = 0;
    std::sscanf(job.ir().substr(start, 32).c_str(), ".version %1d.%1d", &major,
                &minor);
    version = 10 * major + minor;
  }
  return std::max(version, request.options->target->min_ptx_version);
}

ToolSearch SearchFor(const v1::CompileRequest& request,
                     const Identity& identity, const WorkerOptions& options,
                     const NormalizedRequest& normalized) {
  ToolSearch search = {options.tool_folders,
                       static_cast<int>(request.driver_version()),
                       LeastPtxVersion(normalized)};
  if (!identity.is_owner || request.tool_folders().empty()) {
    std::ranges::copy(options.environment_tool_folders,
                      std::back_inserter(search.folders));
    return search;
  }
  for (const std::string& folder : request.tool_folders()) {
    if (folder.starts_with('/') && search.folders.size() < kMaxToolFolders)
      search.folders.push_back(folder);
  }
  return search;
}

}  // namespace

absl::StatusOr<std::string> ChoosePtxas(const v1::CompileRequest& request,
                                        const Identity& identity,
                                        std::span<const std::string> configured,
                                        ToolchainResolver& tools) {
  const std::string& named = request.ptxas_path();
  if (named.empty() || identity.is_owner) return named;
  for (const std::string& path : configured) {
    if (request.ptxas_digest().empty()) {
      if (path == named) return path;
    } else if (const absl::StatusOr<Tool> file =
                   tools.ResolveFile(path, "ptxas");
               file.ok() && ToHex(file->digest) == request.ptxas_digest()) {
      return path;
    }
  }
  return Decline(
      "only the daemon's own user, on its Unix socket, may name a ptxas "
      "that is not in its configuration");
}

absl::StatusOr<Toolchain> ChooseNativeTools(const v1::CompileRequest& request,
                                            const Identity& identity,
                                            const WorkerOptions& options,
                                            ToolchainResolver& tools,
                                            NormalizedRequest& normalized) {
  v1::Job& job = normalized.job;
  const auto search = [&] {
    return SearchFor(request, identity, options, normalized);
  };
  // NVRTC has an assembler of its own.
  const bool is_cuda = job.kind() == v1::INPUT_KIND_CU;
  ASSIGN_OR_RETURN(*job.mutable_ptxas_path(),
                   ChoosePtxas(request, identity, options.assemblers, tools));
  if (job.ptxas_path().empty() && !is_cuda &&
      !DriverLoads(static_cast<int>(request.driver_version()),
                   kBuiltInCudaVersion)) {
    ASSIGN_OR_RETURN(const FoundPtxas found, FindPtxas(search(), tools));
    job.set_ptxas_path(found.path);
    if (job.options().ptx_version() == 0 &&
        found.newest_ptx_version < kDefaultPtxVersion) {
      job.mutable_options()->set_ptx_version(found.newest_ptx_version);
    }
  }
  ASSIGN_OR_RETURN(Toolchain toolchain,
                   tools.Resolve(job.ptxas_path(), request.ptxas_digest()));
  if (!is_cuda) return toolchain;

  if (!request.nvrtc_path().empty() && !identity.is_owner) {
    return Fail(Failure::KIND_TOOLCHAIN,
                "only the daemon's own user, on its Unix socket, may name an "
                "NVRTC");
  }
  ASSIGN_OR_RETURN(toolchain.nvrtc,
                   FindNvrtc(request.nvrtc_path(), search(), tools));
  for (const Tool& library : toolchain.nvrtc) job.add_nvrtc_paths(library.path);
  return toolchain;
}

}  // namespace cubind
