#ifndef CUBIND_BASE_EXEC_ARRAY_H_
#define CUBIND_BASE_EXEC_ARRAY_H_

#include <span>
#include <string>
#include <vector>

namespace cubind {

// Null-terminated pointers into `words`, as exec takes them.
inline std::vector<char*> ExecArray(std::span<const std::string> words) {
  std::vector<char*> array;
  array.reserve(words.size() + 1);
  for (const std::string& word : words) {
    array.push_back(const_cast<char*>(word.c_str()));
  }
  array.push_back(nullptr);
  return array;
}

}  // namespace cubind

#endif  // CUBIND_BASE_EXEC_ARRAY_H_
