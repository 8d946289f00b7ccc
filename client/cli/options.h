// One kernel's options: from flags, else from the JSON file beside it. The
// daemon checks them, and fills in the defaults.
#ifndef CUBIND_CLIENT_CLI_OPTIONS_H_
#define CUBIND_CLIENT_CLI_OPTIONS_H_

#include <filesystem>
#include <map>
#include <string>

#include "client/cli/flags.h"
#include "client/cli/plan.h"
#include "client/cli/problem.h"

namespace cubind::cli {

struct Options {
  std::filesystem::path file;
  std::string file_text;  // Empty if there is no file.
  std::map<std::string, std::string> flags_as_json;

  // What the command itself must know, wherever it came from.
  std::string arch;
  bool sets_fp_fusion = false;
  std::map<std::string, std::filesystem::path> libraries;

  // A daemon's complaint about an option starts with the option's name. If that
  // option came from the file, this gives the complaint its place there.
  Problem Locate(const Problem& complaint) const;
};

ProblemOr<Options> ReadOptions(const Input& input, const CompileFlags& flags);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_OPTIONS_H_
