#include "client/cc/roots.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

using Replacements = std::vector<std::pair<std::string, std::string>>;

std::string Placeholder(size_t index) {
  return absl::StrCat("\1", index, "\1");
}

std::string SlashAndStem(const std::string& path) {
  return "/" + std::filesystem::path(path).stem().native();
}

bool IsPlainInPath(char c) {
  return absl::ascii_isalnum(c) || absl::StrContains("/._-+@", c);
}

// Compilers must spell a root just as the command does, with nothing to resolve
// or to escape. They treat their own folders, under /usr, differently.
bool CanBeRoot(const std::string& folder) {
  std::error_code error;
  return folder.starts_with('/') && !folder.ends_with('/') &&
         std::ranges::all_of(folder, IsPlainInPath) &&
         !IsWithin(folder, "/usr") &&
         std::filesystem::weakly_canonical(folder, error).native() == folder;
}

}  // namespace

bool IsWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == path.npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

Roots::Roots(const Command& command)
    : working_directory_(Resolved(".")),
      allows_any_paths_(command.allows_any_paths) {
  Words named = command.include_folders;
  Words files = command.forced_includes;
  files.push_back(command.source);
  for (const std::string& path : files) named.push_back(FolderOf(path));
  Append(named, command.library_folders);
  if (command.is_nvcc) {
    nvcc_folder_ = FolderOf(command.compiler);
    // A root around the checkout would keep other checkouts from sharing.
    const std::string toolkit = FolderOf(nvcc_folder_);
    if (!IsWithin(command.source, toolkit)) named.push_back(toolkit);
  }
  std::erase_if(named, [](const auto& each) { return !CanBeRoot(each); });
  if (command.has_temporary_source) {
    // Such a folder is a root even if its path has links.
    std::erase_if(files, [](const std::string& path) {
      return !path.starts_with('/') ||
             !std::ranges::all_of(path, IsPlainInPath);
    });
    temporary_files_ = files;
    for (const std::string& path : files)
      named.insert(named.begin(), FolderOf(path));
  }
  for (const std::string& folder : named) {
    const auto encloses = [&](const std::string& other) {
      return other != folder && IsWithin(folder, other);
    };
    if (!IsUnderRoot(folder) && std::ranges::none_of(named, encloses))
      folders_.push_back(folder);
  }
}

size_t Roots::IndexOf(const std::string& path) const {
  const auto has = [&](const auto& folder) { return IsWithin(path, folder); };
  return std::ranges::find_if(folders_, has) - folders_.begin();
}

size_t Roots::IndexOfName(const std::string& path) const {
  if (!allows_any_paths_) return temporary_files_.size();
  const auto names = [&](const std::string& file) {
    return path == file || path == file + ".gch" || path == file + ".pch";
  };
  return std::ranges::find_if(temporary_files_, names) -
         temporary_files_.begin();
}

Replacements Roots::Meanings() const {
  Replacements meanings;
  for (const std::string& folder : folders_)
    meanings.emplace_back(Placeholder(meanings.size()), folder);
  for (const std::string& file : temporary_files_)
    meanings.emplace_back(Placeholder(meanings.size()), SlashAndStem(file));
  return meanings;
}

std::string Roots::Abstract(const std::string& path) const {
  if (const size_t name = IndexOfName(path); name < temporary_files_.size()) {
    // Its place below the root stays, since it finds headers beside itself.
    const size_t slash = path.rfind('/');
    return Abstract(path.substr(0, slash)) +
           Placeholder(folders_.size() + name) +
           path.substr(slash + SlashAndStem(temporary_files_[name]).size());
  }
  const size_t index = IndexOf(path);
  if (index == folders_.size()) return path;
  return Placeholder(index) + path.substr(folders_[index].size());
}

std::string Roots::AbstractAll(std::string_view text) const {
  std::string abstract;
  while (!text.empty()) {
    // A color's escape sequence ends in a letter, which is no part of a path.
    size_t end =
        text.starts_with("\33[") ? text.find_first_not_of("0123456789;", 2) : 0;
    if (end == 0 && IsPlainInPath(text[0]))
      end = std::ranges::find_if_not(text, IsPlainInPath) - text.begin() - 1;
    const size_t length = std::min(end, text.size() - 1) + 1;
    abstract += Abstract(std::string(text.substr(0, length)));
    text.remove_prefix(length);
  }
  return abstract;
}

std::string Roots::Concrete(std::string_view text) const {
  if (!absl::StrContains(text, '\1')) return std::string(text);
  if (text == kWorkingDirectory) {
    // Debug information prefers PWD, which may lead through links.
    const std::string spelled = Variable("PWD");
    if (spelled == working_directory_ ||
        Resolved(spelled) != working_directory_)
      return working_directory_;
    return absl::StrCat(working_directory_, " as ", spelled);
  }
  return absl::StrReplaceAll(text, Meanings());
}

std::string Roots::Shorten(std::string_view text) const {
  Replacements replacements = Meanings();
  for (size_t i = 0; i < folders_.size(); ++i)
    replacements[i].second = "..." + folders_[i].substr(folders_[i].rfind('/'));
  replacements.emplace_back(kWorkingDirectory, ".");
  return absl::StrReplaceAll(text, replacements);
}

std::string Roots::DescribeTarget(const std::string& path,
                                  const std::string& real) const {
  if (real == path || std::ranges::count(temporary_files_, path) != 0)
    return "";
  if (path.starts_with('/')) return Abstract(real);
  const std::string spelled =
      (std::filesystem::path(working_directory_) / path).lexically_normal();
  return absl::StripSuffix(spelled, "/") == real ? "" : Abstract(real);
}

void Roots::PinUnlessNvccsOwn(const std::string& path) {
  if (nvcc_folder_.empty() || !IsWithin(path, nvcc_folder_)) PinRootOf(path);
}

void Roots::PinRootOf(const std::string& path, Reason reason) {
  const size_t index = IndexOf(path);
  if (index == folders_.size()) return;
  if (reason == kForOutput && allows_any_paths_) return;
  if (reason == kForInput ||
      std::ranges::count(temporary_files_, folders_[index], FolderOf) == 0)
    pins_.insert(Placeholder(index));
}

void Roots::PinNameOf(const std::string& path) {
  if (const size_t name = IndexOfName(path); name < temporary_files_.size())
    pins_.insert(Placeholder(folders_.size() + name));
}

void Roots::PinThoseIn(std::string_view text, Reason reason) {
  for (const std::string& folder : folders_) {
    if (absl::StrContains(text, folder)) PinRootOf(folder, reason);
  }
}

void Roots::PinWorkingDirectory(Reason reason) {
  if (reason == kForInput || (temporary_files_.empty() && !allows_any_paths_))
    pins_.insert(kWorkingDirectory);
}

void Roots::PinAll(Reason reason) {
  for (const std::string& folder : folders_) PinRootOf(folder, reason);
}

}  // namespace cubind::cc
