#include "client/cli/compile/options.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>

#include "client/cli/common/files.h"
#include "nlohmann/json.hpp"

namespace cubind::cli {
namespace {

using Json = nlohmann::json;
using Libraries = std::map<std::string, fs::path>;

constexpr char kInvalidOption[] = "invalid option";

// Triton writes the paths of its own libraries into every kernel's metadata.
// They are ignored, because they are only defaults, and may not exist here.
bool IsTritonsOwn(const std::string& name, const std::string& path) {
  if (name != "libdevice") {
    return path.ends_with("/backends/amd/lib/" + name + ".bc");
  }
  return path.empty() || path.ends_with("/backends/nvidia/lib/libdevice.10.bc");
}

Problem At(Problem problem, std::string_view text, size_t offset) {
  std::string_view before = text.substr(0, offset);
  if (before.starts_with("\xEF\xBB\xBF")) before.remove_prefix(3);
  problem.line = 1 + std::ranges::count(before, '\n');
  problem.column = before.size() - (before.rfind('\n') + 1) + 1;
  return problem;
}

ProblemOr<Json> ParseObject(const fs::path& file, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return Problem{file, kInvalidOption,
                   "the file is binary or UTF-16; save it as UTF-8"};
  }
  try {
    Json object = Json::parse(text);
    if (object.is_object()) return object;
    return Problem{file, kInvalidOption, "the file is not a JSON object"};
  } catch (const Json::parse_error& error) {
    // "[json.exception.parse_error.101] parse error at line 1, column 2: WHY"
    const std::string what = error.what();
    return At({file, kInvalidOption,
               "not valid JSON" + what.substr(what.find(':'), 300)},
              text, error.byte - 1);
  } catch (const Json::out_of_range&) {
    return Problem{file, kInvalidOption,
                   "the file holds a number that is too large"};
  }
}

// A value that is not JSON is a string, so that the shell needs no more quotes.
std::string ToJson(const std::string& typed) {
  if (typed == "True") return "true";
  if (typed == "False") return "false";
  if (typed == "None") return "null";
  if (Json::accept(typed)) return typed;
  return Json(typed).dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Triton accepts extern_libs as an object, but writes it as a list of pairs.
std::optional<Libraries> ParseLibraries(const Json& value,
                                        const fs::path& base) {
  if (!value.is_null() && !value.is_structured()) return std::nullopt;
  Libraries libraries;
  for (const auto& [key, element] : value.items()) {
    const bool is_pair = value.is_array();
    if (is_pair && !(element.is_array() && element.size() == 2 &&
                     element[0].is_string())) {
      return std::nullopt;
    }
    const std::string name = is_pair ? element[0].get<std::string>() : key;
    const auto* path =
        (is_pair ? element[1] : element).get_ptr<const std::string*>();
    if (path == nullptr) return std::nullopt;
    if (!IsTritonsOwn(name, *path)) libraries[name] = base / *path;
  }
  return libraries;
}

}  // namespace

Problem Options::Locate(const Problem& error) const {
  // "num_warps must be ...", "backend_name=hip is ..." or "ptx_options: ...".
  const std::string& cause = error.cause;
  const std::string name = cause.substr(
      0, std::min(cause.find(" must "), cause.find_first_of("=:")));
  const size_t offset = file_text.find('"' + name + '"');
  if (offset == std::string::npos || flags_as_json.contains(name)) return error;
  return At({file, error.kind, cause + " (for " + error.file.string() + ")"},
            file_text, offset);
}

ProblemOr<Options> ReadOptions(const Input& input, const CompileFlags& flags) {
  Options options = {.file = input.OptionsPath()};
  Json given = Json::object();
  std::error_code ignored;
  if (options.file != input.path &&
      fs::exists(fs::symlink_status(options.file, ignored))) {
    StatusOr<std::string> text = ReadInput(options.file, kMaxJsonMiB);
    if (!text.ok()) return Unreadable(options.file, text.status());
    options.file_text = *std::move(text);
    ASSIGN_OR_RETURN(given, ParseObject(options.file, options.file_text));
  }
  for (const auto& [name, typed] : flags.options) {
    options.flags_as_json[name] = ToJson(typed);
    given[name] = Json::parse(options.flags_as_json[name]);
  }

  options.arch = flags.arch;
  if (options.arch.empty() && !given["arch"].is_null()) {
    if (!given["arch"].is_string()) {
      return options.Locate({input.path, kInvalidOption,
                             "arch must be a string, such as \"sm_90a\""});
    }
    options.arch = given["arch"];
  }
  options.sets_fp_fusion = !given["enable_fp_fusion"].is_null();
  auto libraries =
      ParseLibraries(given["extern_libs"], flags.options.contains("extern_libs")
                                               ? fs::path()
                                               : options.file.parent_path());
  if (!libraries) {
    return options.Locate(
        {input.path, kInvalidOption,
         "extern_libs must map the names of libraries to their paths"});
  }
  options.libraries = *std::move(libraries);
  return options;
}

}  // namespace cubind::cli
