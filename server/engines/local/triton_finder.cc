#include "server/engines/local/triton_finder.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/engines/request/common_checks.h"

namespace cubind {
namespace {

// LLVM and each run of ptxas otherwise spend 5% of a compile on page faults.
constexpr char kMallocTuning[] =
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:"
    "glibc.malloc.tcache_count=4096";

}  // namespace

bool TritonFinder::IsNamed(const v1::Triton& named) const {
  return !named.python().empty() || !named.fingerprint().empty() ||
         !options_.triton_pythons.empty();
}

absl::StatusOr<Installation> TritonFinder::Find(const v1::Triton& named,
                                                const TritonConfig& config,
                                                const Identity& identity) {
  RETURN_IF_ERROR(CheckIsAbsolute("triton.python", named.python()));
  RETURN_IF_ERROR(CheckIsAbsolute("triton.package", named.package()));
  std::vector<v1::Triton> candidates;
  std::string tried;
  if (!named.python().empty()) {
    if (identity.is_owner) {
      candidates.push_back(named);
    } else {
      tried = "; only the daemon's own user, on its Unix socket, may name one";
    }
  }
  for (const std::string& python : options_.triton_pythons) {
    // Another Triton can replace the named one only if a fingerprint shows that
    // they are equal.
    if (!named.fingerprint().empty() ||
        (candidates.empty() && named.package().empty() &&
         (named.python().empty() || named.python() == python))) {
      v1::Triton& candidate = candidates.emplace_back();
      candidate.set_python(python);
      candidate.set_fingerprint(named.fingerprint());
    }
  }
  for (const v1::Triton& candidate : candidates) {
    absl::StatusOr<Installation> found = Try(candidate, config);
    if (found.ok() || absl::IsUnavailable(found.status())) return found;
    absl::StrAppend(&tried, "; ", candidate.python(), ": ",
                    found.status().message());
  }
  if (tried.empty()) {
    tried = "; set CUBIND_TRITON_PYTHON to a Python that has Triton";
  }
  return Decline("there is no Triton to run" + tried);
}

absl::StatusOr<Installation> TritonFinder::Try(const v1::Triton& candidate,
                                               const TritonConfig& config) {
  Installation found = {candidate.python()};
  if (candidate.package().empty() || candidate.fingerprint().empty()) {
    ASSIGN_OR_RETURN(found, Probe(candidate, config));
  } else {
    ASSIGN_OR_RETURN(found.package, packages_.Load(candidate.package()));
  }
  if (candidate.fingerprint().empty() ||
      candidate.fingerprint() == ToHex(found.package->fingerprint)) {
    return found;
  }
  return absl::FailedPreconditionError(found.package->path +
                                       " has another fingerprint");
}

absl::StatusOr<Installation> TritonFinder::Probe(const v1::Triton& candidate,
                                                 const TritonConfig& config) {
  const auto is_fresh = [&](const Installation& known) {
    return packages_.Load(known.package->path).value_or(nullptr) ==
           known.package;
  };
  const auto probe = [&]() -> absl::StatusOr<Installation> {
    ASSIGN_OR_RETURN(
        const v1::Greeting greeting,
        pool_.Probe(SpecFor(candidate.python(), candidate.package(), config)));
    ASSIGN_OR_RETURN(auto package, packages_.Load(greeting.triton_package()));
    return Installation{candidate.python(), std::move(package),
                        greeting.triton_options_json()};
  };
  ASSIGN_OR_RETURN(const auto answer,
                   probed_.Get(candidate.python() + '\0' + candidate.package() +
                                   '\0' + config.Encode(),
                               is_fresh, probe));
  return *answer;
}

WorkerSpec TritonFinder::SpecFor(const std::string& python,
                                 const std::string& package,
                                 const TritonConfig& config) const {
  WorkerSpec spec = {
      .arguments = {python, options_.triton_program, config.backend,
                    config.arch},
      .environment = {kMallocTuning},
      .greeting_lists_files = true,
      .recycle_above_bytes = options_.recycle_triton_above_bytes};
  if (!package.empty()) spec.arguments.push_back(package);
  for (const auto& [name, value] : config.knobs) {
    spec.environment.push_back(absl::StrCat(name, "=", value));
  }
  return spec;
}

}  // namespace cubind
