// Finds out which job this process belongs to, for the daemon's figures.
#ifndef CUBIND_CLIENT_LIBRARY_DISCOVERY_JOB_LABEL_H_
#define CUBIND_CLIENT_LIBRARY_DISCOVERY_JOB_LABEL_H_

#include <string>
#include <vector>

namespace cubind::client {

// proto/service.proto explains it. The rank is left out, since a process may
// set that after it has made its client.
struct JobLabel {
  std::string id;
  std::string name;
  std::string host;
};

// A job is a `cubind run`, or else the ranks of one parent, or else a process.
// Under the plug-in, it includes the processes that these start.
JobLabel LabelOfThisJob();

// Empty if no launcher has given it one.
std::string RankOfThisProcess();

// The name that the environment gives, or else such as "python train.py". That
// has no other arguments, which may be secrets.
std::string NameOfJob(const std::vector<std::string>& command);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_DISCOVERY_JOB_LABEL_H_
