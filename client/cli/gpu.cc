#include "client/cli/gpu.h"

#include <cuda.h>
#include <dlfcn.h>

namespace cubind::cli {
namespace {

template <typename Function, typename... Arguments>
bool Succeeds(void* driver, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Function*>(dlsym(driver, name));
  return function != nullptr && function(arguments...) == CUDA_SUCCESS;
}

}  // namespace

std::string ArchOfFirstGpu() {
  // Never closed: the driver may have started threads.
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  CUdevice device = 0;
  const auto get = [&](CUdevice_attribute attribute, int* value) {
    return Succeeds<decltype(cuDeviceGetAttribute)>(
        driver, "cuDeviceGetAttribute", value, attribute, device);
  };
  int major = 0;
  int minor = 0;
  if (driver == nullptr || !Succeeds<decltype(cuInit)>(driver, "cuInit", 0) ||
      !Succeeds<decltype(cuDeviceGet)>(driver, "cuDeviceGet", &device, 0) ||
      !get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major) ||
      !get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor)) {
    return "";
  }
  return "sm_" + std::to_string(10 * major + minor) + (major >= 9 ? "a" : "");
}

}  // namespace cubind::cli
