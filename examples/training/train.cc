// Fits Y = X W by gradient descent. It compiles a Triton kernel and two in CUDA
// C++ for the GPU that it finds, tunes the first, and launches them all.
#include <cuda.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "cubind_launch.hpp"

namespace {

constexpr int kSamples = 4096;
constexpr int kInputs = 256;
constexpr int kOutputs = 128;
constexpr int kSteps = 40;
constexpr float kRate = 0.2F / kSamples;

constexpr char kElementwise[] = R"(
extern "C" __global__ void residual(float* guess, const float* truth, float* loss, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  guess[i] -= truth[i];
  atomicAdd(loss, guess[i] * guess[i] / n);
}
extern "C" __global__ void descend(float* weights, const float* gradient, float rate) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  weights[i] -= rate * gradient[i];
})";
constexpr int kThreads = 128;  // Four warps, the default.

void Check(CUresult result) {
  if (result != CUDA_SUCCESS)
    throw std::runtime_error("CUDA error " + std::to_string(result));
}

// Normally distributed, or zeros.
float* OnDevice(size_t count, std::mt19937* random = nullptr) {
  std::vector<float> values(count);
  std::normal_distribution<float> normal;
  for (float& value : values) value = random != nullptr ? normal(*random) : 0;
  CUdeviceptr memory = 0;
  Check(cuMemAlloc(&memory, count * sizeof(float)));
  Check(cuMemcpyHtoD(memory, values.data(), count * sizeof(float)));
  return reinterpret_cast<float*>(memory);
}

// out = a b, where `a` has any strides.
struct Product {
  const float *a, *b;
  float* out;
  int a_row_stride, a_column_stride;
  int m, n, k;
};

// The fastest form of the Triton kernel for one product.
class Matmul {
 public:
  Matmul(const cubind::Client& client, const std::string& arch,
         const Product& product)
      : product_(product),
        tuning_(Tune(client, arch)),
        function_(tuning_.function()) {
    std::printf("%d x %d x %d: tiles of %d, %s\n", product.m, product.n,
                product.k, tiles_[tuning_.winner()],
                tuning_.was_cached() ? "as tuned before" : "tuned now");
  }

  void Launch() const { Launch(tuning_.winner(), function_, nullptr); }

 private:
  cubind::Tuning Tune(const cubind::Client& client, const std::string& arch) {
    std::vector<cubind::Request> candidates;
    for (const int tile : {32, 64}) {
      std::ifstream file(IR_FOLDER "/matmul." + std::to_string(tile / 32) +
                         ".source");
      const std::string ir(std::istreambuf_iterator<char>(file), {});
      for (const int warps : {2, 4, 8}) {
        candidates.emplace_back(CUBIND_INPUT_SOURCE, ir, arch)
            .Option("num_warps", warps);
        tiles_.push_back(tile);
      }
    }
    const std::string key = std::to_string(product_.m) + " " +
                            std::to_string(product_.n) + " " +
                            std::to_string(product_.k);
    return {client, key, candidates,
            [&](size_t index, const cubind::Function& function, void* stream) {
              Launch(index, function, stream);
            }};
  }

  void Launch(size_t candidate, const cubind::Function& function,
              void* stream) const {
    const Product& p = product_;
    const cubind::Extent grid(p.m / tiles_[candidate], p.n / tiles_[candidate]);
    function.Launch({grid, stream}, p.a, p.b, p.out, p.a_row_stride,
                    p.a_column_stride, p.n, p.k);
  }

  Product product_;
  std::vector<int> tiles_;  // By candidate.
  cubind::Tuning tuning_;
  cubind::Function function_;
};

void Train(const cubind::Client& client) {
  const std::string arch = cubind::DeviceArch(0);
  CUcontext context = nullptr;
  Check(cuDevicePrimaryCtxRetain(&context, 0));
  Check(cuCtxSetCurrent(context));
  // This compiles in the background, while the products are tuned.
  const cubind::Future elementwise =
      client.CompileAsync({CUBIND_INPUT_CU, kElementwise, arch});

  std::mt19937 random(1);
  const float* x = OnDevice(kSamples * kInputs, &random);
  const float* ideal = OnDevice(kInputs * kOutputs, &random);
  float* y = OnDevice(kSamples * kOutputs);
  float* guess = OnDevice(kSamples * kOutputs);
  float* weights = OnDevice(kInputs * kOutputs);
  float* gradient = OnDevice(kInputs * kOutputs);
  float* losses = OnDevice(kSteps);

  const Matmul truth(client, arch,
                     {x, ideal, y, kInputs, 1, kSamples, kOutputs, kInputs});
  const Matmul forward(
      client, arch,
      {x, weights, guess, kInputs, 1, kSamples, kOutputs, kInputs});
  const Matmul backward(
      client, arch,
      {x, guess, gradient, 1, kInputs, kInputs, kOutputs, kSamples});
  const cubind::Kernel both = elementwise.Get();
  const cubind::Function residual(both, "residual");
  const cubind::Function descend(both, "descend");

  truth.Launch();
  for (int step = 0; step < kSteps; ++step) {
    forward.Launch();
    residual.Launch({kSamples * kOutputs / kThreads}, guess, y, losses + step,
                    kSamples * kOutputs);
    backward.Launch();
    descend.Launch({kInputs * kOutputs / kThreads}, weights, gradient, kRate);
  }
  float history[kSteps];
  Check(cuMemcpyDtoH(history, reinterpret_cast<CUdeviceptr>(losses),
                     sizeof history));
  for (int step = 0; step < kSteps; step += 5)
    std::printf("step %d: loss %g\n", step, history[step]);
}

}  // namespace

int main() {
  try {
    Train(cubind::Client());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
