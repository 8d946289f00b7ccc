// What the C++ programs of the black-box tests share.

#ifndef CUBIND_TESTS_PROGRAMS_SUPPORT_H_
#define CUBIND_TESTS_PROGRAMS_SUPPORT_H_

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "cubind_launch.hpp"

#define REQUIRE(condition)                                             \
  do {                                                                 \
    if (!(condition)) {                                                \
      std::fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
      std::_Exit(1);                                                   \
    }                                                                  \
  } while (false)
#define CU(call) REQUIRE((call) == CUDA_SUCCESS)

inline std::string Slurp(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  REQUIRE(file.is_open());
  return {std::istreambuf_iterator<char>(file), {}};
}

inline cubind::Kernel FromFiles(const std::string& stem) {
  return {Slurp(stem + ".cubin"), Slurp(stem + ".json")};
}

// Whether `action` fails with this code, and with `words` in its message.
template <typename Action>
bool Fails(int code, const std::string& words, Action action) {
  try {
    action();
  } catch (const cubind::Error& error) {
    const bool fits =
        error.code() == code &&
        std::string(error.what()).find(words) != std::string::npos;
    if (!fits) std::fprintf(stderr, "%s\n", error.what());
    return fits;
  }
  return false;
}

// A context that is not the primary one, so that nothing works by accident.
inline CUcontext NewContext() {
  CUcontext context = nullptr;
  CU(cuInit(0));
  CU(cuCtxCreate(&context, nullptr, 0, 0));
  return context;
}

// Floats on the device: `first`, `first + step` and so on.
class Floats {
 public:
  explicit Floats(size_t count, float first = 0, float step = 0)
      : count_(count) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = first + step * i;
    CU(cuMemAlloc(&address_, count * sizeof(float)));
    CU(cuMemcpyHtoD(address_, values.data(), count * sizeof(float)));
    CU(cuCtxSynchronize());
  }

  CUdeviceptr address() const { return address_; }
  float* get() const { return reinterpret_cast<float*>(address_); }

  template <typename Expected>
  bool Are(Expected expected) const {
    std::vector<float> values(count_);
    CU(cuCtxSynchronize());
    CU(cuMemcpyDtoH(values.data(), address_, count_ * sizeof(float)));
    for (size_t i = 0; i < count_; ++i) {
      if (values[i] == static_cast<float>(expected(i))) continue;
      std::fprintf(stderr, "element %zu is %g\n", i, values[i]);
      return false;
    }
    return true;
  }

 private:
  size_t count_;
  CUdeviceptr address_ = 0;
};

// Runs the case that the first argument names, on the other arguments.
using Words = std::vector<std::string>;
inline int RunCase(int argc, char** argv,
                   const std::map<std::string, void (*)(const Words&)>& cases) {
  try {
    cases.at(argc > 1 ? argv[1] : "")({argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

#endif  // CUBIND_TESTS_PROGRAMS_SUPPORT_H_
