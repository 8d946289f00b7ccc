#include "base/tool_folders.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <locale>
#include <ranges>
#include <system_error>

namespace cubind {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

constexpr int kOldestNvrtc = 12;
constexpr int kNewestNvrtc = 14;

Folders Listed(const char* variable) {
  const char* value = std::getenv(variable);
  Folders folders;
  for (const auto part :
       std::views::split(std::string_view(value ? value : ""), ':')) {
    folders.emplace_back(part.begin(), part.end());
  }
  return folders;
}

// The highest name first, which is the newest release.
Folders Within(const fs::path& folder, std::string_view prefix) {
  Folders found;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; it != end;
       it.increment(error)) {
    if (it->path().filename().native().starts_with(prefix))
      found.push_back(*it);
  }
  std::ranges::sort(found, std::greater());
  return found;
}

// A folder named bin stands for the installation that holds it.
Folders InstallationsOnPath() {
  Folders folders = Listed("PATH");
  for (fs::path& folder : folders) {
    folder = (folder / "").parent_path();
    if (folder.filename() == "bin") folder = folder.parent_path();
  }
  return folders;
}

Folders SitePackages(const std::string& tree) {
  Folders prefixes = {tree};
  for (const fs::path& python : Listed("CUBIND_TRITON_PYTHON")) {
    prefixes.push_back(python.parent_path().parent_path());
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    std::ranges::copy(Listed(variable), std::back_inserter(prefixes));
  }
  std::ranges::copy(InstallationsOnPath(), std::back_inserter(prefixes));
  Folders sites;
  for (const fs::path& prefix : prefixes) {
    if (!prefix.is_absolute()) continue;
    for (const fs::path& python : Within(prefix / "lib", "python3")) {
      sites.push_back(python / "site-packages");
      sites.push_back(python / "dist-packages");
    }
  }
  return sites;
}

}  // namespace

std::vector<std::string> ToolFolders(const std::string& tree) {
  std::vector<std::string> all;
  const auto add = [&](const Folders& folders) {
    for (const fs::path& folder : folders) {
      if (folder.is_absolute() && std::ranges::count(all, folder.native()) == 0)
        all.push_back(folder);
    }
  };
  for (const char* name : {"CUBIND_TOOL_FOLDERS", "CUDA_HOME", "CUDA_PATH"}) {
    add(Listed(name));
  }
  const Folders sites = SitePackages(tree);
  for (const fs::path& site : sites) {
    // CUDA 13's packages share a folder, and CUDA 12's have one each.
    for (const char* package : {"cu1", "cuda_"})
      add(Within(site / "nvidia", package));
  }
  add(Listed("CONDA_PREFIX"));
  for (const fs::path& site : sites)
    add(Within(site / "triton/backends", "nvidia"));
  add(InstallationsOnPath());
  return all;
}

std::string ProgramIn(const std::string& folder, std::string_view name) {
  for (const char* place : {"/bin", ""}) {
    const fs::path path = fs::path(folder + place) / name;
    std::error_code ignored;
    if (access(path.c_str(), X_OK) == 0 && !fs::is_directory(path, ignored))
      return path;
  }
  return "";
}

// NVRTC loads a second library, whose name alone tells the minor release.
std::optional<NvrtcFiles> NvrtcAt(const std::string& library) {
  std::error_code missing;
  const fs::path real = fs::canonical(library, missing);
  int major = 0;
  if (std::sscanf(real.filename().c_str(), "libnvrtc.so.%2d", &major) != 1) {
    return std::nullopt;
  }
  for (int minor = 9; minor >= 0; --minor) {
    const fs::path builtins =
        real.parent_path() / ("libnvrtc-builtins.so." + std::to_string(major) +
                              '.' + std::to_string(minor));
    if (fs::exists(builtins, missing))
      return NvrtcFiles{builtins, real, 1000 * major + 10 * minor};
  }
  return std::nullopt;
}

std::vector<NvrtcFiles> NvrtcsIn(const std::string& folder) {
  std::vector<NvrtcFiles> found;
  for (int major = kNewestNvrtc; major >= kOldestNvrtc; --major) {
    for (const char* place : {"/lib64", "/lib", "/lib/x86_64-linux-gnu", ""}) {
      if (const auto files = NvrtcAt(folder + place + "/libnvrtc.so." +
                                     std::to_string(major))) {
        found.push_back(*files);
        break;
      }
    }
  }
  return found;
}

std::string VariableFor(std::string_view tool) {
  std::string name = "TRITON_";
  for (const char letter : tool)
    name += std::toupper(letter, std::locale::classic());
  return name + "_PATH";
}

std::string WhereItWasSought(std::string_view tool, std::string_view package,
                             const std::vector<std::string>& tried) {
  std::string text = "Set " + VariableFor(tool) + ", or install " +
                     std::string(package) +
                     " with pip. It was sought in the configured folders, "
                     "CUDA_HOME, CUDA_PATH, NVIDIA's pip and conda packages, "
                     "Triton's folder and PATH, which came to:";
  for (const std::string& folder : tried) text += "\n  " + folder;
  return tried.empty() ? text + " nothing" : text;
}

}  // namespace cubind
