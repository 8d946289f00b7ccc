// cubind_launch.h for C++17.
#ifndef CUBIND_LAUNCH_HPP_
#define CUBIND_LAUNCH_HPP_

#include <array>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cubind.hpp"
#include "cubind_launch.h"

namespace cubind {

inline std::string DeviceArch(int device = -1) {
  char arch[CUBIND_ARCH_SIZE];
  detail::Check(cubind_device_arch(device, arch));
  return arch;
}

class Descriptor {
 public:
  using Extents = std::vector<int64_t>;
  struct alignas(128) TensorMap {
    unsigned char bytes[128];
  };

  Descriptor(const void* base, const std::string& element, const Extents& shape,
             const Extents& strides, const Extents& block) {
    if (strides.size() != shape.size() || block.size() != shape.size()) {
      throw Error(CUBIND_ERROR_INVALID_ARGUMENT,
                  "invalid argument: a descriptor's shape, strides and block "
                  "must have the same rank");
    }
    handle_.reset(detail::Obtain<cubind_descriptor>(
        cubind_descriptor_new, base, element.c_str(), shape.size(),
        shape.data(), strides.data(), block.data()));
  }

  void PadWithNan() {
    detail::Check(cubind_descriptor_pad_with_nan(handle_.get()));
  }
  TensorMap Encode(uint32_t swizzle = 0) const {
    TensorMap map;
    detail::Check(cubind_descriptor_encode(get(), swizzle, &map));
    return map;
  }

  const cubind_descriptor* get() const { return handle_.get(); }

 private:
  detail::Owned<cubind_descriptor, cubind_descriptor_free> handle_;
};

namespace detail {

// Pointers to bytes, like those to void, may stand for any.
template <typename T, typename Pointee = std::remove_pointer_t<T>>
constexpr uint32_t PointeeSize() {
  if constexpr (std::is_arithmetic_v<Pointee>) {
    return sizeof(Pointee) > 1 ? sizeof(Pointee) : 0;
  } else {
    return 0;
  }
}

template <typename T>
cubind_argument ToArgument(const T& value) {
  if constexpr (std::is_same_v<T, cubind_argument>) {
    return value;
  } else if constexpr (std::is_same_v<T, Descriptor>) {
    return cubind_tensor(value.get());
  } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return {CUBIND_ARGUMENT_POINTER, PointeeSize<T>(), {value}};
  } else if constexpr (std::is_floating_point_v<T>) {
    return cubind_real(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    cubind_argument argument = cubind_integer(static_cast<int64_t>(value));
    argument.size = sizeof(T);
    if (std::is_unsigned_v<T>) argument.kind = CUBIND_ARGUMENT_UNSIGNED;
    if (std::is_same_v<T, unsigned long long>)
      argument.kind = CUBIND_ARGUMENT_DEVICEPTR;
    return argument;
  } else {
    static_assert(std::is_trivially_copyable_v<T>, "a kernel takes plain data");
    return cubind_bytes(&value, sizeof(T));
  }
}

}  // namespace detail

struct Extent {
  // NOLINTNEXTLINE: implicit, so that a number is a grid.
  Extent(uint32_t x, uint32_t y = 1, uint32_t z = 1) : xyz{x, y, z} {}
  uint32_t xyz[3];
};

struct LaunchConfig : cubind_launch_config {
  // NOLINTNEXTLINE: implicit
  LaunchConfig(Extent extent, void* on_stream = nullptr)
      : cubind_launch_config() {
    std::copy_n(extent.xyz, 3, grid);
    stream = on_stream;
  }

  LaunchConfig& Block(Extent extent) {
    std::copy_n(extent.xyz, 3, block);
    return *this;
  }
  LaunchConfig& Cluster(Extent extent) {
    std::copy_n(extent.xyz, 3, cluster);
    return *this;
  }
  LaunchConfig& Shared(uint32_t bytes) {
    shared = bytes;
    return *this;
  }
};

// Copies share one loaded kernel.
class Function {
 public:
  explicit Function(const Kernel& kernel, const char* name = nullptr)
      : handle_(
            detail::Obtain<cubind_function>(cubind_load, kernel.get(), name),
            cubind_function_free) {}
  explicit Function(std::shared_ptr<const cubind_function> handle)
      : handle_(std::move(handle)) {}

  // Takes pointers, numbers, descriptors and plain structures.
  template <typename... Values>
  void Launch(const LaunchConfig& config, const Values&... values) const {
    const std::array<cubind_argument, sizeof...(Values)> arguments = {
        detail::ToArgument(values)...};
    detail::Check(
        cubind_launch(get(), &config, arguments.data(), arguments.size()));
  }

  const cubind_function* get() const { return handle_.get(); }

 private:
  std::shared_ptr<const cubind_function> handle_;
};

class Tuning {
 public:
  // Calls `trial(index, function, stream)` to launch a candidate. If that
  // throws, the candidate is skipped.
  template <typename Trial>
  Tuning(const Client& client, const std::string& key,
         const std::vector<Request>& candidates, Trial trial,
         void* stream = nullptr, int timing = CUBIND_TIMING_EVENTS) {
    std::vector<const cubind_request*> handles;
    for (const Request& request : candidates) handles.push_back(request.get());
    handle_.reset(detail::Obtain<cubind_tuning>(
                      cubind_tune, client.get(), key.c_str(), handles.data(),
                      handles.size(), timing, &Try<Trial>, &trial, stream),
                  cubind_tuning_free);
  }

  size_t winner() const { return cubind_tuning_winner(handle_.get()); }
  Function function() const {
    return Function({handle_, cubind_tuning_function(handle_.get())});
  }
  bool was_cached() const {
    return cubind_tuning_was_cached(handle_.get()) != 0;
  }
  double microseconds(size_t index) const {
    return cubind_tuning_microseconds(handle_.get(), index);
  }
  std::string failure(size_t index) const {
    const char* why = cubind_tuning_failure(handle_.get(), index);
    return why != nullptr ? why : "";
  }

 private:
  // No exception may cross the library.
  template <typename Trial>
  static cubind_error* Try(void* trial, size_t index,
                           const cubind_function* function,
                           void* stream) noexcept {
    try {
      const Function borrowed({std::shared_ptr<void>(), function});
      (*static_cast<Trial*>(trial))(index, borrowed, stream);
      return nullptr;
    } catch (const std::exception& error) {
      return cubind_error_new(CUBIND_ERROR_INVALID_ARGUMENT, error.what());
    } catch (...) {
      return cubind_error_new(CUBIND_ERROR_INVALID_ARGUMENT, "the trial threw");
    }
  }

  std::shared_ptr<cubind_tuning> handle_;
};

}  // namespace cubind

#endif  // CUBIND_LAUNCH_HPP_
