#ifndef CUBIND_SERVER_DIAGNOSTICS_METRICS_METRICS_H_
#define CUBIND_SERVER_DIAGNOSTICS_METRICS_METRICS_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/admin.pb.h"

namespace cubind {

// Serves Prometheus's /metrics. docs/reference/observing.md lists them. The
// only labels that come from clients are the causes in `StatsResponse`.
// Thread-safe.
class Metrics {
 public:
  // `stats` is called for each scrape, until this is destroyed.
  static absl::StatusOr<std::unique_ptr<Metrics>> Serve(
      const std::string& address, std::function<v1::StatsResponse()> stats);

  virtual ~Metrics() = default;

  virtual void Observe(const v1::Event& event) = 0;

  virtual int port() const = 0;

  // Frees the port. Observe may still be called.
  virtual void StopServing() = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_METRICS_METRICS_H_
