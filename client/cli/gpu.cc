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

// Never closed: the driver may have started threads.
void* OpenDriver() { return dlopen("libcuda.so.1", RTLD_NOW); }

}  // namespace

int DriverVersion() {
  void* driver = OpenDriver();
  int version = 0;
  return driver != nullptr && Succeeds<decltype(cuDriverGetVersion)>(
                                  driver, "cuDriverGetVersion", &version)
             ? version
             : 0;
}

std::string ArchOfFirstGpu() {
  void* driver = OpenDriver();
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
