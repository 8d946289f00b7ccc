#include "server/diagnostics/metrics/metrics.h"

#include <algorithm>
#include <exception>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "proto/events.h"
#include "server/diagnostics/metrics/metrics_address.h"

namespace cubind {
namespace {

using Stats = v1::StatsResponse;

std::string Label(std::string_view enumerator, std::string_view prefix) {
  return absl::AsciiStrToLower(absl::StripPrefix(enumerator, prefix));
}

prometheus::MetricFamily ByCause(
    const char* name,
    const google::protobuf::RepeatedPtrField<v1::CauseCount>& counts,
    const char* help) {
  prometheus::MetricFamily family = {name, help,
                                     prometheus::MetricType::Counter};
  for (const v1::CauseCount& each : counts) {
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = {{"cause", each.cause()}};
    metric.counter.value = static_cast<double>(each.count());
  }
  return family;
}

void AddWork(const Stats& stats,
             std::vector<prometheus::MetricFamily>& families) {
  constexpr auto kCounter = prometheus::MetricType::Counter;
  prometheus::MetricFamily outcomes = {
      "cubind_work_total", "Work that jobs needed, by how it ended.", kCounter};
  prometheus::MetricFamily spent = {"cubind_work_seconds_total",
                                    "The time that misses took.", kCounter};
  prometheus::MetricFamily saved = {"cubind_work_saved_seconds_total",
                                    "The wall time that hits saved.", kCounter};
  for (const v1::WorkCounts& counts : stats.work()) {
    const std::string kind =
        Label(v1::WorkKind_Name(counts.kind()), "WORK_KIND_");
    const auto add = [&](prometheus::MetricFamily& family, double value,
                         const char* outcome = nullptr) {
      prometheus::ClientMetric& metric = family.metric.emplace_back();
      metric.label = {{"kind", kind}};
      if (outcome != nullptr) metric.label.push_back({"outcome", outcome});
      metric.counter.value = value;
    };
    add(outcomes, counts.hits(), "hit");
    add(outcomes, counts.misses(), "miss");
    add(outcomes, counts.failures(), "failure");
    add(spent, counts.microseconds() / 1e6);
    add(saved, counts.saved_microseconds() / 1e6);
  }
  families.insert(families.end(), {outcomes, spent, saved});
}

// Exports each field of Stats that Observe does not break down by label. A name
// that ends in "_total" is a counter, and any other is a gauge.
class Totals final : public prometheus::Collectable {
 public:
  explicit Totals(std::function<Stats()> stats) : stats_(std::move(stats)) {}

  // Prometheus takes a counter that falls for a restart. But a request is taken
  // back if it is left to its caller, and a job's later work may lower the
  // estimate of its time saved. Such a counter pauses instead.
  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families = FamiliesOf(stats_());
    MutexLock lock(mutex_);
    for (prometheus::MetricFamily& family : families) {
      if (family.type != prometheus::MetricType::Counter) continue;
      for (prometheus::ClientMetric& metric : family.metric) {
        double& highest = highest_[{family.name, metric.label}];
        metric.counter.value = highest =
            std::max(highest, metric.counter.value);
      }
    }
    return families;
  }

 private:
  using Series =
      std::pair<std::string, std::vector<prometheus::ClientMetric::Label>>;

  static std::vector<prometheus::MetricFamily> FamiliesOf(const Stats& s) {
    std::vector<prometheus::MetricFamily> families;
    AddWork(s, families);
    const auto add = [&](std::string_view name, double value,
                         const char* help) {
      prometheus::ClientMetric metric;
      metric.counter.value = metric.gauge.value = value;
      families.push_back({absl::StrCat("cubind_", name),
                          help,
                          name.ends_with("_total")
                              ? prometheus::MetricType::Counter
                              : prometheus::MetricType::Gauge,
                          {metric}});
    };
    add("requests_total", s.requests(), "Requests for kernels.");
    add("joins_total", s.joined(),
        "Requests that waited for another's compile.");
    add("compiles_total", s.compiles(), "Requests that reached a worker.");
    add("job_compiles_total", s.job_compiles(),
        "Kernels that jobs compiled under a claim.");
    add("forwarded_total", s.forwarded(),
        "Requests passed to a central daemon.");
    add("overloads_total", s.overloads(),
        "Requests turned away by a full queue.");
    add("quarantined_total", s.quarantined(),
        "Refusals of kernels that crash.");
    add("crashes_total", s.crashes(), "Deaths of a worker or an assembler.");
    add("fallbacks_total",
        s.fallbacks_unsupported() + s.fallbacks_unmeasured() +
            s.fallbacks_failed(),
        "Compiles that the auto engine passed to Triton.");
    add("claims_total", s.claims(), "Claims granted.");
    add("value_hits_total", s.value_hits(), "Values found.");
    add("builds_total", s.builds(), "Misses of `cubind cc`.");
    add("build_hits_total", s.build_hits(), "Hits of `cubind cc`.");
    add("build_seconds_total", s.build_milliseconds() / 1e3,
        "Time spent in builds.");
    add("build_saved_seconds_total", s.build_saved_milliseconds() / 1e3,
        "The wall time that the hits of builds saved.");
    add("builds_running", s.builds_running(), "Builds that hold a slot.");
    add("builds_waiting", s.builds_waiting(),
        "Builds that wait for a slot or for another's result.");
    families.push_back(ByCause("cubind_builds_unchanged_total",
                               s.builds_unchanged(),
                               "Commands that `cubind cc` ran unchanged."));
    families.push_back(ByCause("cubind_builds_not_stored_total",
                               s.builds_not_stored(),
                               "Builds whose results were not stored."));
    add("compile_seconds_total", s.compile_milliseconds() / 1e3,
        "Time spent compiling.");
    add("saved_seconds_total", s.saved_milliseconds() / 1e3,
        "The wall time that hits of all kinds saved their jobs.");
    add("waiting", s.waiting(), "Requests that wait for a compile.");
    add("workers", s.workers(), "Worker processes alive.");
    add("cache_bytes", s.cache_bytes(), "The size of the cache's entries.");
    add("cache_entries", s.cache_entries(), "Their number.");
    add("cache_errors_total", s.cache_errors(),
        "Failed reads and writes, and damage.");
    if (!s.remote_configured()) return families;
    add("remote_bypassed", s.remote_bypassed(),
        "1 while the shared tier is bypassed.");
    add("remote_backlog", s.remote_backlog(),
        "Uploads and releases that wait.");
    add("remote_errors_total", s.remote_errors(),
        "Failed calls to the shared tier.");
    add("remote_refused_total", s.remote_refused(),
        "Altered, unsigned or misfiled entries.");
    add("remote_uploads_total", s.remote_uploads(), "Entries uploaded.");
    add("remote_prefetches_total", s.remote_prefetches(),
        "Entries fetched before a job asked for them.");
    add("remote_sent_bytes_total", s.remote_bytes_sent(), "Bytes uploaded.");
    add("remote_received_bytes_total", s.remote_bytes_received(),
        "Bytes fetched.");
    return families;
  }

  const std::function<Stats()> stats_;
  mutable Mutex mutex_;
  mutable std::map<Series, double> highest_ ABSL_GUARDED_BY(mutex_);
};

// Triton's back ends choose their stages' names, so this bounds the label's
// values.
std::string StageLabel(const std::string& name) {
  for (const char* known : {"ttir", "glir", "ttgir", "layout", "llir", "ptx",
                            "cubin", "amdgcn", "hsaco"}) {
    if (name == known) return name;
  }
  return "other";
}

class PrometheusMetrics final : public Metrics {
 public:
  PrometheusMetrics(const std::string& address, std::function<Stats()> stats)
      : totals_(std::make_shared<Totals>(std::move(stats))),
        exposer_(std::in_place, address) {
    // Create every series now, because Prometheus computes no rate for a
    // series' first sample.
    for (const v1::Origin tier : {v1::ORIGIN_MEMORY, v1::ORIGIN_DISK,
                                  v1::ORIGIN_SEED, v1::ORIGIN_REMOTE}) {
      hits_by_tier_[tier] =
          &hits_.Add({{"tier", Label(v1::Origin_Name(tier), "ORIGIN_")}});
    }
    for (int kind = 1; kind <= v1::Failure::Kind_MAX; ++kind) ErrorsOf(kind);
    exposer_->RegisterCollectable(registry_);
    exposer_->RegisterCollectable(totals_);
  }

  void Observe(const v1::Event& event) override {
    if (WorkKindOf(event) != WorkKind::kKernel || !IsCounted(event)) return;
    if (const int kind = event.failure().kind()) ErrorsOf(kind).Increment();
    if (const auto tier = hits_by_tier_.find(event.origin());
        tier != hits_by_tier_.end()) {
      tier->second->Increment();
    }
    if (event.kind() != v1::WORK_KIND_UNSPECIFIED) return;
    request_time_.Observe(event.duration() / 1e6);
    if (event.origin() == v1::ORIGIN_COMPILED) {
      queue_wait_.Observe(event.waited() / 1e6);
    }
    for (const v1::Stage& stage : event.stages()) {
      stage_times_
          .Add({{"engine", Label(v1::Engine_Name(event.engine()), "ENGINE_")},
                {"stage", StageLabel(stage.name())}},
               buckets_)
          .Observe(stage.microseconds() / 1e6);
    }
  }

  int port() const override { return exposer_->GetListeningPorts().at(0); }

  void StopServing() override { exposer_.reset(); }

 private:
  prometheus::Counter& ErrorsOf(int kind) {
    return errors_.Add(
        {{"kind", Label(v1::Failure::Kind_Name(kind), "KIND_")}});
  }

  prometheus::Family<prometheus::Counter>& Counters(const char* name,
                                                    const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(
        *registry_);
  }
  prometheus::Family<prometheus::Histogram>& Histograms(const char* name,
                                                        const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(
        *registry_);
  }

  const prometheus::Histogram::BucketBoundaries buckets_ = {
      0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300};
  const std::shared_ptr<prometheus::Registry> registry_ =
      std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& hits_ =
      Counters("cubind_hits_total", "Requests answered from a cache.");
  prometheus::Family<prometheus::Counter>& errors_ =
      Counters("cubind_errors_total", "Requests answered with a failure.");
  prometheus::Family<prometheus::Histogram>& stage_times_ =
      Histograms("cubind_stage_seconds", "The stages of compiles.");
  prometheus::Histogram& request_time_ =
      Histograms("cubind_request_seconds", "From a request to its reply.")
          .Add({}, buckets_);
  prometheus::Histogram& queue_wait_ =
      Histograms("cubind_queue_wait_seconds", "From a miss to its compile.")
          .Add({}, buckets_);
  std::map<v1::Origin, prometheus::Counter*> hits_by_tier_;
  const std::shared_ptr<Totals> totals_;
  std::optional<prometheus::Exposer> exposer_;  // Last: it uses the rest.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metrics>> Metrics::Serve(
    const std::string& address, std::function<v1::StatsResponse()> stats) {
  ASSIGN_OR_RETURN(const std::string numeric, ResolveMetricsAddress(address));
  try {
    return std::make_unique<PrometheusMetrics>(numeric, std::move(stats));
  } catch (const std::exception&) {
    return absl::FailedPreconditionError(
        "cannot serve metrics at " + Quoted(address) +
        ": the port is taken, or that is not an IP:PORT of this machine");
  }
}

}  // namespace cubind
