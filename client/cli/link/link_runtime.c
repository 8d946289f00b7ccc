/* Loads and launches embedded cubins. It needs a driver for CUDA 12.0. */
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define CUBIND_EXTERN extern "C"
#else
#define CUBIND_EXTERN
#endif

#define CUBIND_TRY(call)                         \
  do {                                           \
    const CUresult failure = (call);             \
    if (failure != CUDA_SUCCESS) return failure; \
  } while (0)

/* A library, unlike a module, serves every context. */
struct cubind_image {
  const unsigned char* cubin;
  CUlibrary library;
};

struct cubind_variant {
  struct cubind_image* image;
  const char* name;
  unsigned block[3];
  unsigned shared;
  unsigned blocks_per_program;
  int is_cooperative;
  int is_dependent;
  uint64_t scratch_bytes[2];
  CUkernel kernel;
  uint64_t prepared_devices; /* A bit for each of the first 64. */
};

static pthread_mutex_t cubind_mutex = PTHREAD_MUTEX_INITIALIZER;

static CUresult cubind_find_device(CUdevice* device, int* capability) {
  int major, minor;
  CUBIND_TRY(cuCtxGetDevice(device));
  CUBIND_TRY(cuDeviceGetAttribute(
      &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *device));
  CUBIND_TRY(cuDeviceGetAttribute(
      &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *device));
  *capability = 10 * major + minor;
  return CUDA_SUCCESS;
}

static CUresult cubind_prepare(struct cubind_variant* variant,
                               CUdevice device) {
  struct cubind_image* image = variant->image;
  const uint64_t bit = device < 64 ? (uint64_t)1 << device : 0;
  if (variant->prepared_devices & bit) return CUDA_SUCCESS;
  if (image->library == NULL) {
    CUBIND_TRY(cuLibraryLoadData(&image->library, image->cubin, NULL, NULL, 0,
                                 NULL, NULL, 0));
  }
  if (variant->kernel == NULL) {
    CUBIND_TRY(
        cuLibraryGetKernel(&variant->kernel, image->library, variant->name));
  }
  CUBIND_TRY(
      cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                           (int)variant->shared, variant->kernel, device));
  if (variant->blocks_per_program > 8) {
    CUBIND_TRY(cuKernelSetAttribute(
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, variant->kernel,
        device));
  }
  variant->prepared_devices |= bit;
  return CUDA_SUCCESS;
}

static CUresult cubind_submit(const struct cubind_variant* variant,
                              CUstream stream, const unsigned* grid,
                              void** parameters) {
  CUlaunchAttribute attributes[3];
  CUlaunchConfig config = {grid[0] * variant->blocks_per_program,
                           grid[1],
                           grid[2],
                           variant->block[0],
                           variant->block[1],
                           variant->block[2],
                           variant->shared,
                           stream,
                           attributes,
                           0};
  memset(attributes, 0, sizeof attributes);
  if (variant->is_cooperative) {
    attributes[config.numAttrs].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attributes[config.numAttrs++].value.cooperative = 1;
  }
  if (variant->is_dependent) {
    attributes[config.numAttrs].id =
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[config.numAttrs++].value.programmaticStreamSerializationAllowed =
        1;
  }
  if (variant->blocks_per_program > 1) {
    CUlaunchAttribute* cluster = &attributes[config.numAttrs++];
    cluster->id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster->value.clusterDim.x = variant->blocks_per_program;
    cluster->value.clusterDim.y = cluster->value.clusterDim.z = 1;
  }
  return cuLaunchKernelEx(&config, (CUfunction)variant->kernel, parameters,
                          NULL);
}

/* The last two of `parameters` point to `scratch`. */
static CUresult cubind_run(struct cubind_variant* variant, CUdevice device,
                           CUstream stream, const unsigned* grid,
                           void** parameters, CUdeviceptr* scratch) {
  const uint64_t blocks =
      (uint64_t)grid[0] * grid[1] * grid[2] * variant->blocks_per_program;
  CUresult result;
  int i;
  if (blocks == 0) return CUDA_SUCCESS;
  pthread_mutex_lock(&cubind_mutex);
  result = cubind_prepare(variant, device);
  pthread_mutex_unlock(&cubind_mutex);
  for (i = 0; i < 2 && result == CUDA_SUCCESS; ++i) {
    const uint64_t bytes = blocks * variant->scratch_bytes[i];
    if (bytes != 0) result = cuMemAllocAsync(&scratch[i], bytes, stream);
  }
  if (result == CUDA_SUCCESS)
    result = cubind_submit(variant, stream, grid, parameters);
  for (i = 0; i < 2; ++i) {
    if (scratch[i] != 0) cuMemFreeAsync(scratch[i], stream);
  }
  return result;
}
