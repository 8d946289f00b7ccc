#include "client/cli/tally.h"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <set>
#include <sstream>
#include <system_error>

#include "client/settings.h"

namespace cubind::cli {
namespace {

namespace fs = std::filesystem;

std::string Count(size_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace

Tally::Tally() {
  for (const std::string& place :
       {client::Variable("TMPDIR"), std::string("/tmp"),
        std::string("/dev/shm")}) {
    std::string folder = place + "/cubind-run-XXXXXX";
    if (place.starts_with('/') && mkdtemp(folder.data()) != nullptr) {
      folder_ = folder;
      return;
    }
  }
}

Tally::~Tally() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

std::string Tally::Summary() const {
  if (folder_.empty())
    return "no summary, since no temporary folder can be made";
  std::set<std::string> kernels;
  size_t hits = 0;
  size_t graphs = 0;
  double seconds = 0;
  std::ifstream events(folder_ / "events");
  std::string kind;
  std::string name;
  for (uint64_t microseconds = 0; events >> kind >> name >> microseconds;) {
    seconds += static_cast<double>(microseconds) / 1e6;
    if (kind == "graph") {
      ++graphs;
    } else {
      kernels.insert(name);
      hits += kind == "hit" ? 1 : 0;
    }
  }
  std::ostringstream line;
  line << Count(kernels.size(), "kernel") << ", " << Count(hits, "hit") << ", ";
  if (graphs != 0) line << Count(graphs, "graph") << " reused, ";
  line << std::fixed << std::setprecision(1) << seconds
       << " s of compile time saved";
  return line.str();
}

}  // namespace cubind::cli
