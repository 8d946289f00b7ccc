#include "client/library/includes/headers.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/posix_file.h"
#include "base/tool_folders.h"
#include "base/unique_fd.h"
#include "client/library/includes/directives.h"
#include "client/library/includes/macro_table.h"

namespace cubind::client {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxHeaderMiB = 64;  // The daemon's limit.

// If options[i] is that option in any of NVRTC's spellings, returns its value,
// and leaves `i` at the option's last word.
std::optional<std::string> ValueOf(const std::vector<std::string>& options,
                                   size_t& i, const std::string& short_name,
                                   const std::string& long_name) {
  const std::string& word = options[i];
  if (word == short_name || word == long_name) {
    if (i + 1 == options.size()) return std::nullopt;
    return options[++i];
  }
  for (const std::string& start :
       {long_name + '=', short_name + '=', short_name + ' ', short_name}) {
    if (word.starts_with(start)) return word.substr(start.size());
  }
  return std::nullopt;
}

std::string DefinitionsIn(const std::vector<std::string>& options) {
  std::string text;
  for (size_t i = 0; i < options.size(); ++i) {
    auto macro = ValueOf(options, i, "-D", "--define-macro");
    if (!macro) continue;
    if (macro->find('=') == macro->npos) *macro += "=1";
    (*macro)[macro->find('=')] = ' ';
    text += "#define " + *macro + '\n';
  }
  return text;
}

std::string WithoutQuotes(std::string_view header_name) {
  return std::string(header_name.substr(1, header_name.size() - 2));
}

// A header that fails the compile only if it is really included.
std::string FailingHeader(const std::string& why) {
  return "#error \"" + why + "\"\n";
}

class HeaderGatherer {
 public:
  explicit HeaderGatherer(const HeaderSearch& search) : search_(search) {}

  StatusOr<CudaSource> From(const CudaSource& given, std::string macros) && {
    const File& source = Add(given.text, PathOf(""));
    Add(std::move(macros), {});
    for (const auto& [name, text] : given.headers) {
      given_[name] = &Add(text, PathOf(name));
      Name(*given_[name], name);
    }
    // A new file may define a macro that an earlier one includes.
    for (size_t followed = 0; followed < files_.size();) {
      while (followed < files_.size()) FollowWrittenNames(files_[followed++]);
      for (size_t i = 0; i < followed; ++i) FollowComputedNames(files_[i]);
      if (is_too_large()) {
        return Status(CUBIND_ERROR_LIMIT_EXCEEDED,
                      "its headers have more than " +
                          std::to_string(kMaxHeaderMiB) + " MiB");
      }
    }
    NameFiles();
    for (const File& file : files_) {
      if (file.name) result_.headers[*file.name] = Rewritten(file);
    }
    result_.text = Rewritten(source);
    return std::move(result_);
  }

 private:
  struct File {
    std::string text;
    fs::path path;  // Empty if the caller gave only the text.
    Directives directives;
    // The file for each of `directives.header_names`, or null.
    std::vector<File*> included;
    std::optional<std::string> name;
  };

  bool is_too_large() const { return bytes_read_ > kMaxHeaderMiB << 20; }

  fs::path PathOf(const std::string& name) const {
    return search_.paths.contains(name) ? search_.paths.at(name) : "";
  }

  File& Add(std::string text, fs::path path) {
    File& file = files_.emplace_back(File{std::move(text), std::move(path)});
    file.directives = FindDirectives(file.text);
    for (const Tokens& each : file.directives.definitions) macros_.Add(each);
    return file;
  }

  void FollowWrittenNames(File& file) {
    for (const std::string_view name : file.directives.header_names) {
      const bool is_next = std::ranges::count(file.directives.next_includes,
                                              file.included.size()) > 0;
      file.included.push_back(
          is_next ? &Add(FailingHeader("#include_next is not supported"), {})
                  : Find(name, file));
      if (!file.included.back()) fixed_[WithoutQuotes(name)].insert(nullptr);
    }
  }

  void FollowComputedNames(const File& file) {
    for (const Tokens& operand : file.directives.computed_names) {
      for (const std::string& name : macros_.HeaderNames(operand))
        fixed_[WithoutQuotes(name)].insert(Find(name, file));
    }
  }

  File* Find(std::string_view header_name, const File& includer) {
    const std::string spelled = WithoutQuotes(header_name);
    if (given_.contains(spelled)) return given_.at(spelled);
    if (fs::path(spelled).is_absolute()) return FileAt(spelled);
    if (header_name.starts_with('"') && !includer.path.empty()) {
      if (File* file = FileAt(includer.path.parent_path() / spelled))
        return file;
    }
    for (const std::string& folder : search_.folders) {
      if (File* file = FileAt(fs::path(folder) / spelled)) return file;
    }
    return nullptr;
  }

  File* FileAt(const fs::path& path) {
    const auto [known, is_new] = by_path_.emplace(path.native(), nullptr);
    std::error_code error;
    if (!is_new || is_too_large() || !fs::is_regular_file(path, error))
      return known->second;
    const fs::path real = fs::canonical(path, error);
    File*& first = by_real_path_[(error ? path : real).native()];
    if (first == nullptr) first = &Add(Read(path), path);
    // Through a link, a file seeks its quoted names in the link's folder.
    return known->second =
               HasSameNeighbours(*first, path) ? first : &Add(Read(path), path);
  }

  static bool HasSameNeighbours(const File& file, const fs::path& path) {
    if (path == file.path) return true;
    return std::ranges::all_of(
        file.directives.header_names, [&](std::string_view name) {
          std::error_code missing;
          const auto beside = [&](const fs::path& each) {
            return fs::canonical(each.parent_path() / WithoutQuotes(name),
                                 missing);
          };
          return !name.starts_with('"') || beside(file.path) == beside(path);
        });
  }

  std::string Read(const fs::path& path) {
    const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    auto text =
        fd ? ReadUpTo(fd.get(), (kMaxHeaderMiB << 20) + 1) : std::nullopt;
    if (!text) {
      const std::string cause = std::generic_category().message(errno);
      return FailingHeader("cannot read " + path.string() + ": " + cause);
    }
    bytes_read_ += text->size();
    return *std::move(text);
  }

  void Name(File& file, const std::string& name) {
    file.name = name;
    result_.headers[name];
  }

  // The spellings that cannot be rewritten get their files first.
  void NameFiles() {
    for (const auto& [spelled, files] : fixed_) {
      File* file = *files.begin();
      if (files.size() > 1) {
        result_.headers[spelled] = FailingHeader(
            "a macro names " + spelled +
            ", which is not the same file for all that include it");
      } else if (file != nullptr && !file->name) {
        Name(*file, spelled);
      } else if (file != nullptr && file->name != spelled) {
        result_.headers[spelled] = "#include \"" + *file->name + "\"\n";
      }
    }
    for (const File& includer : files_) {
      for (size_t i = 0; i < includer.included.size(); ++i) {
        File* file = includer.included[i];
        if (file == nullptr || file->name) continue;
        const std::string spelled =
            WithoutQuotes(includer.directives.header_names[i]);
        std::string name = spelled;
        for (int n = 2; fixed_.contains(name) || result_.headers.contains(name);
             ++n) {
          name = spelled + '~' + std::to_string(n);
        }
        Name(*file, name);
      }
    }
  }

  static std::string Rewritten(const File& file) {
    std::string text;
    const char* copied = file.text.data();
    for (size_t i = 0; i < file.included.size(); ++i) {
      const std::string_view written = file.directives.header_names[i];
      const File* header = file.included[i];
      if (header == nullptr || header->name == WithoutQuotes(written)) continue;
      text.append(copied, written.data()).append('"' + *header->name + '"');
      copied = written.data() + written.size();
    }
    return text.append(copied, file.text.data() + file.text.size());
  }

  const HeaderSearch& search_;
  std::deque<File> files_;  // Its elements never move.
  std::map<std::string, File*> given_;
  std::map<std::string, File*> by_path_;
  std::map<std::string, File*> by_real_path_;
  // The spellings that macros make or that lead nowhere, and what each means.
  std::map<std::string, std::set<File*>> fixed_;
  MacroTable macros_;
  size_t bytes_read_ = 0;
  CudaSource result_;
};

}  // namespace

std::vector<std::string> TakeIncludeFolders(std::vector<std::string>& options) {
  std::vector<std::string> folders;
  std::vector<std::string> others;
  for (size_t i = 0; i < options.size(); ++i) {
    if (const auto folder = ValueOf(options, i, "-I", "--include-path")) {
      std::error_code ignored;
      folders.push_back(fs::current_path(ignored) / *folder);
    } else {
      others.push_back(options[i]);
    }
  }
  options = std::move(others);
  return folders;
}

// Finds only CUDA's headers, because NVRTC cannot compile the host's.
std::vector<std::string> ToolkitHeaderFolders(
    const std::vector<std::string>& tool_folders) {
  std::vector<std::string> found;
  std::error_code ignored;
  for (const std::string& folder : tool_folders) {
    for (const char* place : kHeaderPlaces) {
      const fs::path path = folder + place;
      if (fs::exists(path / "cuda_fp16.h", ignored) ||
          fs::exists(path / "cuda/std", ignored) ||
          fs::exists(path / "crt/host_defines.h", ignored)) {
        found.push_back(path);
      }
    }
  }
  return found;
}

StatusOr<CudaSource> GatherHeaders(const CudaSource& source,
                                   const HeaderSearch& search,
                                   const std::vector<std::string>& options) {
  return HeaderGatherer(search).From(source, DefinitionsIn(options));
}

}  // namespace cubind::client
