#include "client/library/discovery/job_label.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "base/posix_file.h"
#include "client/library/discovery/settings.h"

namespace cubind::client {
namespace {

std::vector<std::string> FieldsOfFile(const std::string& path, char separator) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string text = file ? ReadUpTo(file.get(), 4096).value_or("") : "";
  std::vector<std::string> fields;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    fields.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

// Containers repeat their process ids, so this adds the time of its start.
std::string UniqueNameOfProcess(pid_t pid) {
  const std::string number = std::to_string(pid);
  const auto fields = FieldsOfFile("/proc/" + number + "/stat", ' ');
  // The start is the twentieth field after the name, which may have blanks.
  size_t start = fields.size();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].ends_with(')')) start = i + 20;
  }
  return number + '@' + (start < fields.size() ? fields[start] : "");
}

std::string LastPartOfPath(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

// The process that the plug-in has named for its helpers' sake, or 0.
pid_t NamedLeader(const std::string& host) {
  const std::string named = Variable("CUBIND_JOB_LEADER");
  pid_t pid = 0;
  if (named.starts_with(host + ':')) {
    std::from_chars(named.data() + host.size() + 1, named.data() + named.size(),
                    pid);
  }
  return pid;
}

std::vector<std::string> CommandOf(const std::string& process) {
  return FieldsOfFile("/proc/" + process + "/cmdline", '\0');
}

}  // namespace

JobLabel LabelOfThisJob() {
  utsname machine = {};
  uname(&machine);
  const bool is_rank = !RankOfThisProcess().empty();
  pid_t leader = NamedLeader(machine.nodename);
  // The leader of ranks is only their launcher.
  std::vector<std::string> command;
  if (leader != 0 && !is_rank) command = CommandOf(std::to_string(leader));
  if (command.empty()) command = CommandOf("self");
  if (leader == 0) leader = is_rank ? getppid() : getpid();
  JobLabel label = {.id = LastPartOfPath(Variable("CUBIND_TALLY")),
                    .name = NameOfJob(command),
                    .host = machine.nodename};
  if (label.id.empty())
    label.id = label.host + ':' + UniqueNameOfProcess(leader);
  return label;
}

std::string RankOfThisProcess() {
  // torchrun comes first, since it may run within one task of Slurm's.
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                           "PMI_RANK", "SLURM_PROCID"}) {
    if (std::string rank = Variable(name); !rank.empty()) return rank;
  }
  return "";
}

std::string NameOfJob(const std::vector<std::string>& command) {
  if (std::string name = Variable("CUBIND_JOB"); !name.empty()) return name;
  if (const std::string id = Variable("SLURM_JOB_ID"); !id.empty())
    return Variable("SLURM_JOB_NAME", "job") + ' ' + id;
  if (command.empty()) return "";
  std::string name = LastPartOfPath(command.front());
  const auto script =
      std::find_if(command.begin() + 1, command.end(), [](const auto& word) {
        return word.ends_with(".py") || word.ends_with(".sh");
      });
  if (script != command.end()) name += ' ' + LastPartOfPath(*script);
  return name;
}

}  // namespace cubind::client
