#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/admin/doctor/checks.h"
#include "client/cli/admin/output.h"

namespace cubind::admin {
namespace {

constexpr std::string_view kTier = "remote tier";
constexpr std::string_view kRestart =
    "run `cubind stop`, or set it for the service and restart that";
constexpr std::string_view kValuesStay =
    "tuning results, graphs, builds and launchers stay on this machine";
// With slower round trips, the daemon soon starts to bypass the shared tier.
constexpr uint64_t kSlowMicroseconds = 10'000;

std::string_view RemedyFor(std::string_view trouble) {
  constexpr std::pair<std::string_view, std::string_view> kRemedies[] = {
      {"WRONGPASS", "correct the user in CUBIND_REMOTE, or the password"},
      {"NOAUTH", "set CUBIND_REMOTE_PASSWORD_FILE"},
      {"NOPERM",
       "allow the commands that docs/reference/cluster.md lists, or set "
       "CUBIND_REMOTE_READ_ONLY=1"},
      {"OOM ",
       "set the server's maxmemory-policy to allkeys-lru, or raise its "
       "maxmemory"},
      {"READONLY",
       "name the master in CUBIND_REMOTE, or set CUBIND_REMOTE_READ_ONLY=1"},
      {"CLUSTERDOWN", "bring the cluster's missing shard back"},
      {"certificate",
       "check CUBIND_REMOTE_TLS_CA_FILE, and that the certificate has the "
       "host's name"},
  };
  for (const auto& [sign, remedy] : kRemedies) {
    if (absl::StrContains(trouble, sign)) return remedy;
  }
  return "start the server, or correct the host, the port and the scheme in "
         "CUBIND_REMOTE";
}

void CheckRemote(const v1::RemoteCheckup& tier, Findings& findings) {
  if (!tier.trouble().empty()) {
    return findings.Fail(kTier, tier.url() + ": " + tier.trouble(),
                         RemedyFor(tier.trouble()));
  }
  const std::string fact = absl::StrCat(
      tier.url(), " answers in ", TimeSpan(tier.round_trip_microseconds()),
      tier.read_only() ? "; this node only reads" : "",
      tier.bypassed() ? "; it is bypassed for now" : "");
  if (tier.bypassed() || tier.round_trip_microseconds() > kSlowMicroseconds) {
    findings.Warn(
        kTier, fact,
        "move it nearer or relieve it, or raise CUBIND_REMOTE_TIMEOUT");
  } else {
    findings.Ok(kTier, fact);
  }
  if (tier.eviction_policy() == "noeviction") {
    findings.Warn(kTier, "it evicts nothing, so it will fill up",
                  "set its maxmemory, and its maxmemory-policy to allkeys-lru");
  }
  if (tier.shares_values()) {
    findings.Ok(kTier,
                "entries are signed, and your tenant's values cross machines");
  } else if (tier.signs()) {
    findings.Warn(
        kTier, absl::StrCat("you have no tenant, so ", kValuesStay),
        "set CUBIND_TENANT for the daemon, or a tenant in your grant");
  } else {
    findings.Warn(kTier,
                  absl::StrCat("entries are unsigned, so whoever can write to "
                               "it chooses your kernels, and ",
                               kValuesStay),
                  "give every daemon the same CUBIND_REMOTE_KEY_FILE, and a "
                  "CUBIND_TENANT");
  }
}

void CheckUpstream(const v1::UpstreamCheckup& upstream, Findings& findings) {
  if (!upstream.trouble().empty()) {
    findings.Fail("upstream", upstream.trouble(),
                  "check CUBIND_UPSTREAM, CUBIND_UPSTREAM_TLS_CA_FILE and "
                  "CUBIND_UPSTREAM_TOKEN_FILE");
  } else if (upstream.has_same_tools()) {
    findings.Ok("upstream", upstream.address() + " compiles for this daemon");
  } else {
    findings.Warn("upstream",
                  upstream.address() +
                      " has other tools, so its kernels are not kept here",
                  "install the same build of cubind on both");
  }
}

}  // namespace

std::set<std::string> CheckServers(const v1::ExamineResponse& report,
                                   Findings& findings) {
  std::set<std::string> missing;
  // A daemon reads its variables only as it starts, and another job may have
  // started it.
  const auto check_is_unset = [&](std::string_view topic,
                                  const char* variable) {
    if (client::Variable(variable).empty()) return true;
    findings.Fail(
        topic,
        absl::StrCat(variable,
                     " is set, but the daemon was started without it"),
        kRestart);
    missing.insert(variable);
    return false;
  };
  if (report.has_remote()) {
    CheckRemote(report.remote(), findings);
  } else if (check_is_unset(kTier, "CUBIND_REMOTE")) {
    findings.Ok(kTier, "none is configured");
  }
  if (report.has_upstream()) {
    CheckUpstream(report.upstream(), findings);
  } else {
    check_is_unset("upstream", "CUBIND_UPSTREAM");
  }
  if (report.seeds().empty()) check_is_unset("seed", "CUBIND_SEED_DIRS");
  return missing;
}

}  // namespace cubind::admin
