#include "client/library/discovery/job_label.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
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

}  // namespace

JobLabel LabelOfThisJob() {
  utsname machine = {};
  uname(&machine);
  JobLabel label = {.id = LastPartOfPath(Variable("CUBIND_TALLY")),
                    .name = NameOfJob(FieldsOfFile("/proc/self/cmdline", '\0')),
                    .host = machine.nodename};
  if (label.id.empty()) {
    const pid_t leader = RankOfThisProcess().empty() ? getpid() : getppid();
    label.id = label.host + ':' + UniqueNameOfProcess(leader);
  }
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
