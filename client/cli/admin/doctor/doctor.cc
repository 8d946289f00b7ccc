#include <iostream>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/version.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/doctor/checks.h"
#include "client/cli/admin/output.h"
#include "client/library/calls/daemon_variables.h"

namespace cubind::admin {
namespace {

std::string_view RemedyFor(const absl::Status& status,
                           const client::Settings& settings) {
  if (absl::IsPermissionDenied(status)) {
    return "ask the daemon's operator for a grant, or set CUBIND_TOKEN_FILE";
  }
  return settings.named_address
             ? "start or restart that daemon, or correct CUBIND_ADDRESS; "
               "without it, cubind starts its own"
             : "mend what the message names; CUBIND_RUNTIME_DIR moves the "
               "socket and the log";
}

void CheckVariables(const client::Settings& settings,
                    const std::set<std::string>& already_reported,
                    Findings& findings) {
  for (const std::string& name : client::VariablesThatDaemonIgnores(settings)) {
    if (already_reported.contains(name)) continue;
    findings.Warn("settings", "the daemon was started without your " + name,
                  "run `cubind stop`, or restart the service");
  }
}

void CheckDaemon(Daemon& daemon, Findings& findings) {
  v1::HandshakeRequest hello;
  hello.set_protocol(v1::PROTOCOL_CURRENT);
  const auto info =
      daemon.Call<v1::HandshakeResponse>("Compiler/Handshake", hello);
  if (!info.ok()) {
    return findings.Fail("socket", info.status().message(),
                         RemedyFor(info.status(), daemon.settings()));
  }
  const std::string fact =
      absl::StrCat("cubind ", info->version(), ", process ", info->pid(),
                   ", answers at ", daemon.settings().address.text);
  if (info->version() == kVersion) {
    findings.Ok("socket", fact);
  } else {
    findings.Warn("socket", absl::StrCat(fact, "; this command is ", kVersion),
                  "run `cubind stop`, or restart the service");
  }

  const auto report =
      daemon.Call<v1::ExamineResponse>("Admin/Examine", v1::ExamineRequest());
  if (!report.ok()) {
    CheckVariables(daemon.settings(), {}, findings);
    return findings.Warn(
        "daemon", report.status().message(),
        "for the other checks, run this as a user who may compile");
  }
  CheckToolchains(daemon, findings);
  if (report->sandbox_gaps().empty()) {
    findings.Ok("sandbox", "Landlock and seccomp confine the workers");
  } else {
    findings.Warn("sandbox", report->sandbox_gaps(),
                  "to share a daemon between users, leave CUBIND_SANDBOX on, "
                  "and use Linux 6.12 or later with Landlock");
  }
  CheckDisks(*report, findings);
  const std::set<std::string> reported = CheckServers(*report, findings);
  CheckVariables(daemon.settings(), reported, findings);
}

}  // namespace

void Findings::Print(std::string_view verdict, std::string_view topic,
                     std::string_view fact, std::string_view remedy) {
  std::cout << absl::StrFormat("%-8s %-12s %s\n", verdict, topic,
                               Printable(fact));
  if (!remedy.empty())
    std::cout << absl::StrFormat("%21s fix: %s\n", "", remedy);
  std::cout.flush();
}

bool Doctor() {
  Findings findings;
  if (absl::StatusOr<Daemon> daemon = Daemon::Find(); daemon.ok()) {
    CheckDaemon(*daemon, findings);
  } else {
    findings.Fail("socket", daemon.status().message(),
                  "correct or unset that variable");
  }
  CheckMounts(findings);
  return findings.is_healthy();
}

}  // namespace cubind::admin
