#include "client/launch/function.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/cuda_version.h"
#include "client/library/discovery/tools.h"

namespace cubind::client {
namespace {

constexpr uint32_t kMaxPortableCluster = 8;

// Makes a context current in its scope.
class InContext {
 public:
  InContext(const Driver& driver, CUcontext context)
      : driver_(driver),
        is_pushed_(driver.CtxPushCurrent(context) == CUDA_SUCCESS) {}
  ~InContext() {
    CUcontext popped = nullptr;
    if (is_pushed_) driver_.CtxPopCurrent(&popped);
  }

 private:
  const Driver& driver_;
  const bool is_pushed_;
};

// Triton's scratch memory for one launch. It is allocated and freed in the
// stream's order, so no two launches share it and a graph can capture it.
class ScratchBuffers {
 public:
  ScratchBuffers(const Driver& driver, CUstream stream)
      : driver_(driver), stream_(stream) {}
  ~ScratchBuffers() {
    for (const CUdeviceptr buffer : buffers_) {
      if (buffer != 0) driver_.MemFreeAsync(buffer, stream_);
    }
  }

  Status Add(uint64_t bytes, PackedArguments& packed) {
    CUdeviceptr& buffer = buffers_[count_++];
    packed.AddInPlace(&buffer);
    if (bytes == 0) return {};
    return driver_.Check(driver_.MemAllocAsync(&buffer, bytes, stream_),
                         "allocating scratch memory");
  }

 private:
  const Driver& driver_;
  const CUstream stream_;
  std::array<CUdeviceptr, 2> buffers_ = {};
  size_t count_ = 0;
};

Status BadLaunch(const std::string& why) {
  return {CUBIND_ERROR_INVALID_ARGUMENT, why};
}

uint32_t AtLeast1(uint32_t extent) { return std::max(extent, 1U); }

}  // namespace

Function::Function(const Driver& driver, CUcontext context, LaunchInfo info)
    : driver_(driver),
      context_(context),
      info_(std::move(info)),
      owner_(getpid()) {}

Function::~Function() {
  if (module_ == nullptr || owner_ != getpid()) return;
  const InContext in_context(driver_, context_);
  driver_.ModuleUnload(module_);
}

StatusOr<std::unique_ptr<Function>> Function::Load(const Kernel& kernel,
                                                   const std::string& name) {
  ASSIGN_OR_RETURN(LaunchInfo info, ReadLaunchInfo(kernel, name));
  if (const int version = static_cast<int>(InstalledDriverVersion());
      !DriverLoads(version, info.cuda_version)) {
    return Status(CUBIND_ERROR_DRIVER_TOO_OLD,
                  info.name + " was assembled by " +
                      CudaRelease(info.cuda_version) +
                      ", and the driver is for " + CudaRelease(version) +
                      "; update the driver, or compile for this one");
  }
  ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  ASSIGN_OR_RETURN(const CUcontext context, driver->EnsureContext());
  std::unique_ptr<Function> function(
      new Function(*driver, context, std::move(info)));
  RETURN_IF_ERROR(function->LoadModule(kernel));
  return function;
}

Status Function::LoadModule(const Kernel& kernel) {
  ASSIGN_OR_RETURN(const CUdevice device, driver_.Device(-1));
  CUresult result = driver_.ModuleLoadData(&module_, kernel.binary.data());
  if (result == CUDA_SUCCESS) {
    result = driver_.ModuleGetFunction(&function_, module_, info_.name.c_str());
  }
  if (result != CUDA_SUCCESS) {
    return driver_.Describe(
        result, "loading " + info_.name + " (" + info_.arch + ", " +
                    CudaRelease(info_.cuda_version) + ") on " +
                    driver_.ArchOf(device) + " with a driver for " +
                    CudaRelease(static_cast<int>(InstalledDriverVersion())));
  }
  // A kernel gets more than 48 KiB only if it asks.
  int fixed = 0;
  driver_.FuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                           function_);
  max_shared_ =
      driver_.Attribute(device,
                        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
      fixed;
  if (info_.shared > max_shared_) {
    return {CUBIND_ERROR_OUT_OF_RESOURCES,
            info_.name + " needs " + std::to_string(info_.shared) +
                " bytes of shared memory, and the device has " +
                std::to_string(max_shared_)};
  }
  return driver_.Check(
      driver_.FuncSetAttribute(function_,
                               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(max_shared_)),
      "allowing large shared memory");
}

Status Function::Launch(const cubind_launch_config& config,
                        std::span<const cubind_argument> arguments) const {
  Status status = LaunchInContext(config, arguments);
  if (status.ok()) return status;
  // The context is checked only after a failure, to keep each launch fast.
  CUcontext current = context_;
  if (status.code() == CUBIND_ERROR_DRIVER) driver_.CtxGetCurrent(&current);
  if (current == nullptr) {
    const InContext in_context(driver_, context_);
    status = LaunchInContext(config, arguments);
    if (status.ok()) return status;
  }
  const bool is_elsewhere = current != nullptr && current != context_;
  return {status.code(),
          info_.name + ": " + status.message() +
              (is_elsewhere ? "; it was loaded into another context" : "")};
}

Status Function::LaunchInContext(
    const cubind_launch_config& config,
    std::span<const cubind_argument> arguments) const {
  PackedArguments packed(info_.slots);
  RETURN_IF_ERROR(info_.signature.Pack(driver_, arguments, packed));
  const auto& [x, y, z] = config.grid;
  if (x == 0 || y == 0 || z == 0) return {};
  if (x > INT32_MAX / info_.blocks_per_program || y > UINT16_MAX ||
      z > UINT16_MAX) {
    return BadLaunch("the grid is " + std::to_string(x) + " by " +
                     std::to_string(y) + " by " + std::to_string(z) +
                     ", but must be below 2^31 blocks long, and below 2^16 on "
                     "its other axes");
  }
  if (config.shared > max_shared_) {
    return BadLaunch(std::to_string(config.shared) +
                     " bytes of shared memory are more than the device's " +
                     std::to_string(max_shared_));
  }
  ScratchBuffers scratch(driver_, static_cast<CUstream>(config.stream));
  for (uint64_t bytes : info_.scratch_bytes) {
    if (__builtin_mul_overflow(
            bytes, uint64_t{x} * y * z * info_.blocks_per_program, &bytes)) {
      return BadLaunch("the grid needs more scratch memory than there can be");
    }
    RETURN_IF_ERROR(scratch.Add(bytes, packed));
  }
  return Submit(config, packed.slots());
}

Status Function::Submit(const cubind_launch_config& config,
                        void** slots) const {
  const auto block = [&](size_t axis) {
    if (config.block[axis] != 0) return config.block[axis];
    return config.block[0] != 0 ? 1 : info_.block[axis];
  };
  CUlaunchAttribute attributes[4];
  CUlaunchConfig launch = {
      .gridDimX = config.grid[0] * info_.blocks_per_program,
      .gridDimY = config.grid[1],
      .gridDimZ = config.grid[2],
      .blockDimX = block(0),
      .blockDimY = block(1),
      .blockDimZ = block(2),
      .sharedMemBytes = std::max(config.shared, info_.shared),
      .hStream = static_cast<CUstream>(config.stream),
      .attrs = attributes};
  const auto add = [&](CUlaunchAttributeID id, CUlaunchAttributeValue value) {
    attributes[launch.numAttrs++] = {.id = id, .value = value};
  };
  if (info_.is_cooperative)
    add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1});
  if (info_.is_dependent) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        {.programmaticStreamSerializationAllowed = 1});
  }
  const uint32_t x =
      config.cluster[0] != 0 ? config.cluster[0] : info_.blocks_per_program;
  const uint32_t y = AtLeast1(config.cluster[1]);
  const uint32_t z = AtLeast1(config.cluster[2]);
  if (x * y * z > 1) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {.clusterDim = {x, y, z}});
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        {.clusterSchedulingPolicyPreference =
             CU_CLUSTER_SCHEDULING_POLICY_SPREAD});
  }
  if (x * y * z > kMaxPortableCluster) {
    driver_.FuncSetAttribute(
        function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  }
  return driver_.Check(
      driver_.LaunchKernelEx(&launch, function_, slots, nullptr), "the launch");
}

}  // namespace cubind::client
