#include <algorithm>
#include <iostream>
#include <string>
#include <string_view>

#include "base/text.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"
#include "proto/events.h"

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

void PrintDifferences(const v1::Explanation& explanation,
                      std::string_view noun) {
  // A new toolkit changes hundreds of headers.
  constexpr int kMaxDifferences = 20;
  const int count = explanation.differences_size();
  std::cout << "  It differs from the nearest earlier " << noun << ", "
            << Label(explanation.nearest()) << ", in:\n";
  for (int i = 0; i < std::min(count, kMaxDifferences); ++i)
    Print(explanation.differences(i));
  if (count > kMaxDifferences)
    std::cout << "    and " << count - kMaxDifferences << " more\n";
}

void PrintClientsWork(const v1::Explanation& explanation) {
  const v1::Event& miss = explanation.miss();
  const std::string_view noun = WordsFor(WorkKindOf(miss)).noun;
  if (!miss.not_stored().empty()) {
    std::cout << "  It was not stored, since " << Printable(miss.not_stored())
              << ".\n";
  } else if (miss.failure().kind() == v1::Failure::KIND_INVALID_IR) {
    std::cout << "  The compiler failed, and failures are not cached.\n";
  } else if (!explanation.has_nearest()) {
    std::cout << "  No earlier " << noun << " of this name is known.\n";
  } else if (!explanation.differences().empty()) {
    PrintDifferences(explanation, noun);
  } else if (IsBuild(miss) || explanation.nearest().key() == miss.key()) {
    std::cout << "  It has the inputs of " << Label(explanation.nearest())
              << ". That result has since been evicted, removed or damaged, or "
                 "this job ran with --fresh.\n";
  } else {
    std::cout << "  It has the listed inputs of "
              << Label(explanation.nearest())
              << ". That result is gone, or it differs in something unlisted, "
                 "such as cubind's release.\n";
  }
}

void PrintCall(const v1::Explanation& explanation) {
  const v1::Event& nearest = explanation.nearest();
  if (!explanation.has_nearest()) {
    std::cout << "  It is the first request for a kernel of this name in the "
                 "journal, and no stored one was found.\n";
  } else if (!explanation.differences().empty()) {
    PrintDifferences(explanation, "request");
  } else if (nearest.began() == 0) {
    std::cout << "  " << Label(nearest)
              << " has this name, but an earlier release stored it without "
                 "its inputs.\n";
  } else {
    std::cout
        << "  The same request came at " << LocalTime(nearest.began())
        << (nearest.has_failure()
                ? ", and got no kernel (" + OutcomeOf(nearest) +
                      "). Failures are not cached.\n"
                : ". Its entry has since been evicted, removed or damaged.\n");
  }
}

void Print(const v1::Explanation& explanation) {
  const v1::Event& miss = explanation.miss();
  const WorkKind kind = WorkKindOf(miss);
  // These two are named after a function or a kernel.
  if (kind == WorkKind::kGraph || kind == WorkKind::kTuning)
    std::cout << WordsFor(kind).noun << " of ";
  std::cout << NameOf(miss) << ", " << Label(miss) << ": " << OutcomeOf(miss)
            << '\n';
  if (miss.kind() == v1::WORK_KIND_UNSPECIFIED) {
    PrintCall(explanation);
  } else {
    PrintClientsWork(explanation);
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
