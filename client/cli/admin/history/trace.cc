// Chrome's Trace Event Format, which Perfetto opens. Its slices must nest
// within a thread, so each row of the timeline is a thread.
#include <algorithm>
#include <iostream>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/history/timeline.h"
#include "client/cli/admin/output.h"
#include "nlohmann/json.hpp"
#include "proto/events.h"

namespace cubind::admin {
namespace {

using Json = nlohmann::json;

class Trace {
 public:
  int AddProcess(const std::string& name) {
    Add({{"ph", "M"},
         {"name", "process_name"},
         {"pid", ++processes_},
         {"args", {{"name", name}}}});
    return processes_;
  }

  void AddSlice(int process, int row, const std::string& category,
                const std::string& name, const Span& span,
                Json details = Json::object()) {
    // Perfetto expects thread ids to be unique across processes.
    const auto [thread, is_new] =
        threads_.try_emplace({process, row}, kFirstThread + threads_.size());
    if (is_new) {
      Add({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", process},
           {"tid", thread->second},
           {"args", {{"name", absl::StrCat("row ", row + 1)}}}});
    }
    Add({{"ph", "X"},
         {"pid", process},
         {"tid", thread->second},
         {"cat", category},
         {"name", name},
         {"ts", span.start},
         {"dur", span.length},
         {"args", std::move(details)}});
  }

  std::string Text() const {
    return "{\"traceEvents\": [\n" + events_ + "\n]}\n";
  }

 private:
  static constexpr size_t kFirstThread = 1'000'000;

  void Add(const Json& event) {
    absl::StrAppend(&events_, events_.empty() ? "" : ",\n", event.dump());
  }

  int processes_ = 0;
  std::map<std::pair<int, int>, size_t> threads_;
  std::string events_;
};

Json DetailsOf(const v1::Event& event) {
  Json details = {{"outcome", OutcomeOf(event)},
                  {"key", event.key()},
                  {"arch", event.arch()}};
  if (event.has_failure()) details["error"] = event.failure().cause().message();
  if (!event.not_stored().empty()) details["not stored"] = event.not_stored();
  if (event.engine())
    details["engine"] = InWords(v1::Engine_Name(event.engine()));
  return details;
}

std::string CategoryOf(const v1::Event& event) {
  const WorkKind kind = WorkKindOf(event);
  return kind == WorkKind::kKernel ? "compile"
                                   : std::string(WordsFor(kind).noun);
}

void AddCompiles(const Timeline& timeline, Trace& trace) {
  const int process = trace.AddProcess("compiles");
  for (const auto& [event, span, row, stages] : timeline.compiles) {
    trace.AddSlice(process, row, CategoryOf(event), NameOf(event), span,
                   DetailsOf(event));
    for (const auto& [name, part] : stages)
      trace.AddSlice(process, row, "stage", name, part);
  }
}

void AddRequests(const Timeline& timeline, Trace& trace) {
  struct Client {
    int process = 0;
    Rows rows;
  };
  std::map<std::string, Client> clients;
  for (const v1::Event& event : timeline.history.events()) {
    if (!IsCounted(event)) continue;
    std::string name =
        absl::StrCat("client ", event.process(), " of ",
                     event.identity().empty() ? "nobody" : event.identity());
    if (const v1::JobLabel& job = event.job(); !job.name().empty()) {
      absl::StrAppend(&name, ": ", job.name(),
                      job.rank().empty() ? "" : ", rank ", job.rank());
    }
    Client& client = clients[name];
    if (client.process == 0) client.process = trace.AddProcess(Printable(name));
    const Span span = timeline.SpanOf(event);
    const int row = client.rows.Place(span);
    trace.AddSlice(client.process, row, "request",
                   NameOf(event) + " (" + OutcomeOf(event) + ")", span,
                   DetailsOf(event));
    if (event.waited() != 0) {
      trace.AddSlice(client.process, row, "queue", "queued",
                     {span.start, event.waited()});
    }
    if (event.prepared() != 0) {
      trace.AddSlice(client.process, row, "start", "starting a worker",
                     {span.start + event.waited(), event.prepared()});
    }
  }
}

}  // namespace

absl::StatusOr<bool> WriteTrace(const Flags& flags) {
  ASSIGN_OR_RETURN(const Timeline timeline, Timeline::Load(flags));
  Trace trace;
  AddCompiles(timeline, trace);
  AddRequests(timeline, trace);
  RETURN_IF_ERROR(WriteOutput(
      flags.output, [&](int fd) { return WriteAll(fd, trace.Text()); }));
  std::cerr << flags.output << ": "
            << Count(
                   std::ranges::count_if(timeline.history.events(), IsCounted),
                   "request")
            << "; open it in Perfetto\n";
  return true;
}

}  // namespace cubind::admin
