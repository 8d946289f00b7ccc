#include <algorithm>
#include <iostream>
#include <string>

#include "base/text.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"

namespace cubind::admin {
namespace {

std::string Label(const v1::Event& event) {
  if (event.began() == 0) return ShortKey(event.key()) + " in the cache";
  return ShortKey(event.key()) + " at " + LocalTime(event.began());
}

std::string Shown(const std::string& value) {
  return value.empty() ? "(none)" : Printable(value);
}

void Print(const v1::Difference& difference) {
  std::cout << "    " << Printable(difference.what()) << ':';
  if (difference.what().starts_with("IR line")) {
    std::cout << "\n      - " << Shown(difference.before()) << "\n      + "
              << Shown(difference.after()) << '\n';
  } else {
    std::cout << ' ' << Shown(difference.before()) << " -> "
              << Shown(difference.after()) << '\n';
  }
}

void PrintBuild(const v1::Explanation& explanation) {
  // A new toolkit changes hundreds of headers.
  constexpr int kMaxDifferences = 20;
  const v1::Event& miss = explanation.miss();
  const int count = explanation.differences_size();
  if (!miss.not_stored().empty()) {
    std::cout << "  It was not stored, since " << Printable(miss.not_stored())
              << ".\n";
  } else if (miss.failure().kind() == v1::Failure::KIND_INVALID_IR) {
    std::cout << "  The compiler failed, and failures are not cached.\n";
  } else if (!explanation.has_nearest()) {
    std::cout << "  No earlier build of a unit of this name is known.\n";
  } else if (count == 0) {
    std::cout << "  It has the inputs of " << Label(explanation.nearest())
              << ". That result has since been evicted, removed or damaged, or "
                 "this job ran with --fresh.\n";
  } else {
    std::cout << "  It differs from the nearest earlier build, "
              << Label(explanation.nearest()) << ", in:\n";
    for (int i = 0; i < std::min(count, kMaxDifferences); ++i)
      Print(explanation.differences(i));
    if (count > kMaxDifferences)
      std::cout << "    and " << count - kMaxDifferences << " more\n";
  }
}

void Print(const v1::Explanation& explanation) {
  const v1::Event& miss = explanation.miss();
  const v1::Event& nearest = explanation.nearest();
  std::cout << NameOf(miss) << ", " << Label(miss) << ": " << OutcomeOf(miss)
            << '\n';
  if (IsBuild(miss)) {
    PrintBuild(explanation);
  } else if (!explanation.has_nearest()) {
    std::cout << "  It is the first request for a kernel of this name in the "
                 "journal.\n";
  } else if (nearest.key() != miss.key()) {
    std::cout << "  It differs from the nearest earlier request, "
              << Label(nearest) << ", in:\n";
    for (const v1::Difference& difference : explanation.differences())
      Print(difference);
  } else {
    std::cout
        << "  The same request came at " << LocalTime(nearest.began())
        << (nearest.has_failure()
                ? ", and got no kernel (" + OutcomeOf(nearest) +
                      "). Failures are not cached.\n"
                : ". Its entry has since been evicted, removed or damaged.\n");
  }
}

}  // namespace

absl::StatusOr<bool> Explain(const std::string& kernel, unsigned limit) {
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  v1::ExplainRequest request;
  request.set_kernel(AsUtf8(kernel));
  request.set_limit(limit);
  ASSIGN_OR_RETURN(const auto reply,
                   daemon.Call<v1::ExplainResponse>("Admin/Explain", request));
  for (const v1::Explanation& explanation : reply.explanations())
    Print(explanation);
  if (reply.explanations().empty()) {
    std::cout << "The journal has no miss"
              << (kernel.empty() ? "" : " for " + Quoted(kernel)) << ".\n";
  }
  return true;
}

}  // namespace cubind::admin
