#include <sys/wait.h>

#include <cstdlib>
#include <random>
#include <string>

#include "client/cli/commands.h"
#include "client/cli/common/messages.h"
#include "client/cli/run/child.h"
#include "client/cli/run/launcher_variables.h"
#include "client/cli/run/tally.h"
#include "client/library/calls/daemon_variables.h"
#include "client/library/discovery/job_label.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"

namespace cubind::cli {
namespace {

// Holds a sitecustomize.py, which every Python runs as it starts.
constexpr char kBootFolder[] = "/share/cubind/python/cubind/_boot";

Status TurnPluginOn() {
  const std::string engine = client::Variable("CUBIND_ENGINE", "triton");
  if (!kEngines.contains(engine)) {
    return WrongUsage("CUBIND_ENGINE is '" + engine +
                      "', but must be triton, native or auto");
  }
  ASSIGN_OR_RETURN(const std::string tree, client::InstalledTree());
  if (tree.find(':') != std::string::npos) {
    return WrongUsage("PYTHONPATH cannot name " + tree +
                      "; install cubind in a folder without a colon");
  }
  const std::string rest = client::Variable("PYTHONPATH");
  const std::string path =
      tree + kBootFolder + (rest.empty() ? "" : ":") + rest;
  setenv("PYTHONPATH", path.c_str(), 1);
  setenv("CUBIND_ENABLE", "1", 1);
  return {};
}

// The path is made absolute, because the job may change its directory.
Status StartRecording(const std::string& folder) {
  if (folder.empty()) return {};
  ASSIGN_OR_RETURN(const std::string path, client::RecordDirectory(folder));
  setenv("CUBIND_RECORD", path.c_str(), 1);
  return {};
}

// The library adds this to the keys of the job's values, so that the job finds
// only those that it has made itself.
std::string NewRunId() {
  std::random_device random;
  std::string id;
  for (int i = 0; i < 4; ++i) id += std::to_string(random());
  return id;
}

Status StartVerifying(const Tally& tally) {
  if (tally.folder().empty()) {
    return WrongUsage(
        "--verify needs a temporary folder; set TMPDIR to one that can be "
        "written");
  }
  setenv("CUBIND_VERIFY", "1", 1);
  return {};
}

void WarnOfOtherSettings() {
  StatusOr<client::Settings> settings = client::ResolveSettings({});
  if (!settings.ok()) return;  // The job's own calls will report that.
  if (const Status status = client::CheckDaemonVariables(*settings);
      !status.ok())
    PrintError("warning: " + status.message());
}

}  // namespace

StatusOr<int> RunJob(const Flags& flags) {
  RETURN_IF_ERROR(TurnPluginOn());
  RETURN_IF_ERROR(SetLauncherVariables());
  if (!flags.strict.empty()) setenv("CUBIND_STRICT", flags.strict.c_str(), 1);
  RETURN_IF_ERROR(StartRecording(flags.record_dir.empty()
                                     ? client::Variable("CUBIND_RECORD")
                                     : flags.record_dir));
  WarnOfOtherSettings();
  const Tally tally;
  setenv("CUBIND_TALLY", tally.folder().c_str(), 1);
  setenv("CUBIND_JOB", client::NameOfJob(flags.arguments).c_str(), 1);
  if (flags.is_fresh) setenv("CUBIND_FRESH_RUN", NewRunId().c_str(), 1);
  if (flags.verifies) RETURN_IF_ERROR(StartVerifying(tally));
  const int wait_status = RunChild(flags.arguments);

  const Tally::Summary summary = tally.Summarize(flags.verifies);
  for (const std::string& line : summary.lines) PrintError(line);
  return wait_status == 0 && summary.has_failure ? W_EXITCODE(1, 0)
                                                 : wait_status;
}

}  // namespace cubind::cli
