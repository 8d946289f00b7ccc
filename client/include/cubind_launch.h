/* Loads, launches and tunes kernels through the CUDA driver. The rules at the
 * top of cubind.h hold here too.
 *
 * The driver is opened when it is first needed, so a program links and starts
 * without one. Streams are `CUstream` or `cudaStream_t`, passed as `void*`.
 */
#ifndef CUBIND_LAUNCH_H_
#define CUBIND_LAUNCH_H_

#include "cubind.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices ---- */

/* The driver's CUDA release, such as 12040 for 12.4; 0 if there is no driver.
 * It does not initialize CUDA, so a fork may follow. */
uint32_t cubind_driver_version(void);

enum { CUBIND_ARCH_SIZE = 16 };

/* Writes the target of a device, such as "sm_90a", to CUBIND_ARCH_SIZE bytes.
 * The `device` -1 is that of the current context, or else the first. */
cubind_error* cubind_device_arch(int device, char* arch);

/* ---- Tensor descriptors ---- */

/* A tensor in global memory, and the block of it that is copied at a time. */
typedef struct cubind_descriptor cubind_descriptor;

/* `element` is such as "fp16" or "i8". The arrays have `rank` entries, the
 * outermost first, and count elements. It fails unless the rank is 1 to 5, the
 * base and all strides but the last are multiples of 16 bytes, the last stride
 * is 1, and the block's extents are powers of two. It needs no driver. */
cubind_error* cubind_descriptor_new(const void* base, const char* element,
                                    size_t rank, const int64_t* shape,
                                    const int64_t* strides,
                                    const int64_t* block,
                                    cubind_descriptor** out);
/* Makes loads beyond the tensor give NaN instead of zero. For floats only. */
cubind_error* cubind_descriptor_pad_with_nan(cubind_descriptor* descriptor);
/* For a kernel that is not Triton's: writes the 128 bytes of a CUtensorMap.
 * `swizzle` is 0, 32, 64 or 128 bytes. */
cubind_error* cubind_descriptor_encode(const cubind_descriptor* descriptor,
                                       uint32_t swizzle, void* tensor_map);
void cubind_descriptor_free(cubind_descriptor* descriptor);

/* ---- Arguments ---- */

enum {
  /* `size` is that of what it points to, or 0 to leave that unchecked. */
  CUBIND_ARGUMENT_POINTER = 1,
  CUBIND_ARGUMENT_SIGNED = 2,
  /* It may use the top bit of a parameter of `size` bytes. */
  CUBIND_ARGUMENT_UNSIGNED = 3,
  /* A CUdeviceptr, which C cannot tell from an integer. It serves as either. */
  CUBIND_ARGUMENT_DEVICEPTR = 4,
  CUBIND_ARGUMENT_REAL = 5,
  /* The `size` bytes at `pointer`, such as a structure. */
  CUBIND_ARGUMENT_BYTES = 6,
  CUBIND_ARGUMENT_DESCRIPTOR = 7
};

typedef struct cubind_argument {
  int32_t kind;
  uint32_t size;
  union {
    const void* pointer;
    int64_t integer;
    double real;
  } value;
} cubind_argument;

static inline cubind_argument cubind_pointer(const void* address) {
  const cubind_argument argument = {CUBIND_ARGUMENT_POINTER, 0, {address}};
  return argument;
}
static inline cubind_argument cubind_integer(int64_t value) {
  cubind_argument argument = {CUBIND_ARGUMENT_SIGNED, 8, {0}};
  argument.value.integer = value;
  return argument;
}
static inline cubind_argument cubind_real(double value) {
  cubind_argument argument = {CUBIND_ARGUMENT_REAL, 8, {0}};
  argument.value.real = value;
  return argument;
}
static inline cubind_argument cubind_bytes(const void* data, uint32_t size) {
  const cubind_argument argument = {CUBIND_ARGUMENT_BYTES, size, {data}};
  return argument;
}
static inline cubind_argument cubind_tensor(const cubind_descriptor* tensor) {
  const cubind_argument argument = {CUBIND_ARGUMENT_DESCRIPTOR, 0, {tensor}};
  return argument;
}

/* ---- Launching ---- */

/* A kernel that is loaded into one context. */
typedef struct cubind_function cubind_function;

/* Loads into the current context. A thread that has none is given the first
 * device's primary one, as CUDA's runtime would do. `name` is one of the
 * metadata's `signatures`, or NULL for the metadata's `name`. */
cubind_error* cubind_load(const cubind_kernel* kernel, const char* name,
                          cubind_function** out);
/* The CUfunction. */
void* cubind_function_handle(const cubind_function* function);
/* Its launches must have finished, and no graph may still hold one. */
void cubind_function_free(cubind_function* function);

typedef struct cubind_launch_config {
  /* Triton's programs, or else blocks. Unused axes are 1. With 0 on any axis,
   * nothing is launched. */
  uint32_t grid[3];
  void* stream;
  /* Zeros stand for what the kernel was compiled for. Triton's kernels need
   * none of these. */
  uint32_t block[3];
  uint32_t cluster[3];
  uint32_t shared;
} cubind_launch_config;

/* Checks the arguments against the kernel's signature, and launches it.
 * Triton's scratch buffers are no arguments: they are allocated in the stream's
 * order. It never synchronizes, so it may be captured in a graph. */
cubind_error* cubind_launch(const cubind_function* function,
                            const cubind_launch_config* config,
                            const cubind_argument* arguments, size_t count);

/* ---- Tuning ---- */

typedef struct cubind_tuning cubind_tuning;

enum {
  /* Each launch between two events, with a cold L2 cache. */
  CUBIND_TIMING_EVENTS = 0,
  /* Many launches in one graph, with a warm cache: for very short kernels. */
  CUBIND_TIMING_GRAPH = 1
};

/* Launches `function`, the candidate at `index`, on `stream`. It is called many
 * times. The library takes an error that it returns, and skips the candidate.
 */
typedef cubind_error* (*cubind_trial)(void* context, size_t index,
                                      const cubind_function* function,
                                      void* stream);

/* Compiles the candidates at once, times those that work on the current device,
 * and has the daemon keep the winner. Whoever later asks with the same model of
 * GPU, `key` and candidates gets that one, and times nothing. */
cubind_error* cubind_tune(cubind_client* client, const char* key,
                          const cubind_request* const* candidates, size_t count,
                          int timing, cubind_trial trial, void* context,
                          void* stream, cubind_tuning** out);
size_t cubind_tuning_winner(const cubind_tuning* tuning);
const cubind_function* cubind_tuning_function(const cubind_tuning* tuning);
/* Whether the winner was known, so that nothing was timed. */
int cubind_tuning_was_cached(const cubind_tuning* tuning);
/* A candidate's median time; negative if it was not timed. */
double cubind_tuning_microseconds(const cubind_tuning* tuning, size_t index);
/* Why a candidate was skipped; empty if it was not. */
const char* cubind_tuning_failure(const cubind_tuning* tuning, size_t index);
void cubind_tuning_free(cubind_tuning* tuning);

#ifdef __cplusplus
}
#endif

#endif /* CUBIND_LAUNCH_H_ */
