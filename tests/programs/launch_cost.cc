// Times a launch through the library beside a bare cuLaunchKernel. Its argument
// is examples/vector_add.ttir.
#include <algorithm>
#include <chrono>

#include "tests/programs/support.h"

namespace {

// Fewer than the driver can queue, so that no launch waits for the GPU.
constexpr int kLaunches = 200;
constexpr int kRounds = 1001;

template <typename Launch>
double NanosecondsEach(Launch launch) {
  CU(cuCtxSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kLaunches; ++i) launch();
  const std::chrono::duration<double, std::nano> time =
      std::chrono::steady_clock::now() - start;
  return time.count() / kLaunches;
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

int main(int, char** argv) {
  NewContext();
  const cubind::Function function(cubind::Client().Compile(
      {CUBIND_INPUT_TTIR, Slurp(argv[1]), cubind::DeviceArch()}));
  CUstream stream = nullptr;
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  float* x = Floats(1024).get();
  int size = 1024;
  void* no_scratch = nullptr;
  void* parameters[] = {&x, &x, &x, &size, &no_scratch, &no_scratch};
  const auto handle =
      static_cast<CUfunction>(cubind_function_handle(function.get()));

  std::vector<double> bare, ours;
  for (int round = 0; round < kRounds; ++round) {
    bare.push_back(NanosecondsEach([&] {
      CU(cuLaunchKernel(handle, 1, 1, 1, 128, 1, 1, 0, stream, parameters,
                        nullptr));
    }));
    ours.push_back(
        NanosecondsEach([&] { function.Launch({1, stream}, x, x, x, size); }));
  }
  std::printf(
      "| cuLaunchKernel, ns | cubind::Function::Launch, ns | Ratio |\n| --- | "
      "--- | --- |\n");
  std::printf("| %.0f | %.0f | %.3f |\n", Median(bare), Median(ours),
              Median(ours) / Median(bare));
}
