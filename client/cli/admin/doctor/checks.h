// The checks of `cubind doctor`.
#ifndef CUBIND_CLIENT_CLI_ADMIN_DOCTOR_CHECKS_H_
#define CUBIND_CLIENT_CLI_ADMIN_DOCTOR_CHECKS_H_

#include <set>
#include <string>
#include <string_view>

#include "client/cli/admin/daemon.h"
#include "proto/admin.pb.h"

namespace cubind::admin {

// Prints the result of each check, and remembers whether any failed.
class Findings {
 public:
  void Ok(std::string_view topic, std::string_view fact) {
    Print("ok", topic, fact, "");
  }
  // cubind works, but not as well as it could.
  void Warn(std::string_view topic, std::string_view fact,
            std::string_view remedy) {
    Print("warning", topic, fact, remedy);
  }
  void Fail(std::string_view topic, std::string_view fact,
            std::string_view remedy) {
    is_healthy_ = false;
    Print("PROBLEM", topic, fact, remedy);
  }

  bool is_healthy() const { return is_healthy_; }

 private:
  static void Print(std::string_view verdict, std::string_view topic,
                    std::string_view fact, std::string_view remedy);

  bool is_healthy_ = true;
};

// Compiles a small kernel with each engine, and compares each assembler that
// took part with the driver.
void CheckToolchains(Daemon& daemon, Findings& findings);

void CheckDisks(const v1::ExamineResponse& report, Findings& findings);

// Checks that jobs may load shared objects from their cache folders.
void CheckMounts(Findings& findings);

// Checks the shared tier and the central daemon. Returns the variables that it
// has reported as missing in the daemon.
std::set<std::string> CheckServers(const v1::ExamineResponse& report,
                                   Findings& findings);

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_DOCTOR_CHECKS_H_
