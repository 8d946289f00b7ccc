#include <algorithm>
#include <cstdint>
#include <string>

#include "client/cli/admin/history/figures.h"
#include "client/cli/admin/output.h"
#include "nlohmann/json.hpp"

namespace cubind::admin {
namespace {

using OrderedJson = nlohmann::ordered_json;

double SecondsOf(uint64_t microseconds) {
  return static_cast<double>(microseconds) / 1e6;
}

OrderedJson JsonOf(const v1::WorkCounts& counts) {
  return {{"hits", counts.hits()},
          {"misses", counts.misses()},
          {"failures", counts.failures()},
          {"seconds", SecondsOf(counts.microseconds())}};
}

void AddTotals(const Figures::Totals& totals, OrderedJson& json) {
  json["saved_seconds"] = SecondsOf(totals.saved.Sum());
  for (size_t i = 0; i < kActivities.size(); ++i) {
    std::string name = kActivities[i];
    std::ranges::replace(name, ' ', '_');
    json["spent_seconds"][name] = SecondsOf(totals.spent[i]);
  }
  for (const auto& [kind, name] : kCountedKinds) {
    OrderedJson& counts = json["kinds"][name] = JsonOf(totals.counts[kind]);
    counts["saved_seconds"] = SecondsOf(totals.saved[kind]);
  }
}

OrderedJson JsonOf(const Figures::Job& job) {
  OrderedJson json = {{"name", job.name},
                      {"identity", job.identity},
                      {"hosts", job.hosts},
                      {"began", SecondsOf(job.began)}};
  AddTotals(job.totals, json);
  json["ranks"] = OrderedJson::array();
  for (const auto& [rank, totals] : job.ranks) {
    json["ranks"].push_back(OrderedJson::object({{"rank", rank}}));
    AddTotals(totals, json["ranks"].back());
  }
  return json;
}

OrderedJson JsonOf(const Figures::Group& group) {
  OrderedJson json = {{"kind", WordsFor(group.kind).noun},
                      {"name", group.name},
                      {"variants", group.keys.size()}};
  json.update(JsonOf(group.sums()));
  json["longest_seconds"] = SecondsOf(group.longest);
  json["longest_key"] = group.key_of_longest;
  json["queued_seconds"] = SecondsOf(group.queued);
  json["targets"] = group.targets;
  json["engines"] = group.engines;
  json["not_stored"] = group.causes;
  json["stage_seconds"] = OrderedJson::object();
  for (const auto& [stage, time] : group.stages)
    json["stage_seconds"][stage] = SecondsOf(time);
  return json;
}

}  // namespace

std::string FiguresAsJson(const Figures& figures, int64_t began,
                          uint64_t length) {
  OrderedJson json = {{"began", SecondsOf(began)},
                      {"seconds", SecondsOf(length)}};
  AddTotals(figures.totals, json);
  for (const auto& [kind, name] : kCountedKinds) {
    OrderedJson& hits = json["kinds"][name]["hits_by_origin"] =
        OrderedJson::object();
    for (const auto& [origin, count] : figures.hits_by_origin[kind])
      hits[InWords(v1::Origin_Name(origin))] = count;
  }
  json["worker_start_seconds"] = SecondsOf(figures.starting_workers);
  for (const char* list : {"jobs", "work", "failures"})
    json[list] = OrderedJson::array();
  for (const Figures::Job& job : figures.jobs)
    json["jobs"].push_back(JsonOf(job));
  for (const Figures::Group& group : figures.groups)
    json["work"].push_back(JsonOf(group));
  for (const auto& [failure, count] : figures.failures) {
    json["failures"].push_back({{"kind", WordsFor(failure.kind).noun},
                                {"name", failure.name},
                                {"outcome", failure.outcome},
                                {"message", failure.message},
                                {"count", count}});
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true) + '\n';
}

}  // namespace cubind::admin
