/* Stands in for the CUDA driver of one device with a simulated clock. A launch
 * takes as many microseconds as its grid is wide. */
#include <cuda.h>
#include <stdlib.h>

static double now;

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function,
                          void** parameters, void** extra) {
  now += config->gridDimX / 1000.0;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  *event = calloc(1, sizeof now);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  free(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *(double*)event = now;
  return CUDA_SUCCESS;
}

/* The library asks for this version, whatever cuda.h maps the name to. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds = *(double*)end - *(double*)start;
  return CUDA_SUCCESS;
}
