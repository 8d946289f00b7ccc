#ifndef CUBIND_CLIENT_CLI_GPU_H_
#define CUBIND_CLIENT_CLI_GPU_H_

#include <string>

namespace cubind::cli {

// The arch that Triton would choose for the first visible GPU, such as
// "sm_90a"; empty if there is no driver or no GPU.
std::string ArchOfFirstGpu();

// The CUDA release that the driver supports: 13000 is 13.0. 0 without a driver.
int DriverVersion();

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_GPU_H_
