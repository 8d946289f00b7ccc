// Cases that launch kernels. Each word is the stem of a result of `cubind
// compile`, or a file of IR. kernels.py has the Triton kernels.
#include <thread>

#include "tests/programs/support.h"

namespace {

CUstream NewStream() {
  CUstream stream = nullptr;
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

cubind::Function FromCuda(const char* source) {
  return cubind::Function(cubind::Client().Compile(
      {CUBIND_INPUT_CU, source, cubind::DeviceArch()}));
}

// Runs what `launch` puts on a stream twice, through a graph.
template <typename Launch>
void ReplayTwice(Launch launch) {
  const CUstream stream = NewStream();
  CUgraph graph = nullptr;
  CUgraphExec runnable = nullptr;
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(stream);
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphInstantiate(&runnable, graph, 0));
  for (int i = 0; i < 2; ++i) CU(cuGraphLaunch(runnable, stream));
  CU(cuStreamSynchronize(stream));
}

void Saxpy(const Words& words) {
  const Floats x(4096, 0, 1), y(4096, 5);
  cubind::Function(FromFiles(words.at(0)))
      .Launch({32}, x.get(), y.address(), 3.0F, 4001);
  REQUIRE(y.Are([](size_t i) { return i < 4001 ? 3 * i + 5 : 5; }));
}

// Through MLIR's descriptors, a workgroup's memory and vectors.
void SumRows(const Words& words) {
  const Floats x(6 * 128, 0, 1), sums(6);
  cubind::Function(FromFiles(words.at(0)))
      .Launch({6}, x.get(), x.get(), 0, 6, 128, 128, 1, sums.get(), sums.get(),
              0, 6, 1);
  REQUIRE(sums.Are([](size_t row) { return row * 128 * 128 + 127 * 64; }));
}

void Scalars(const Words& words) {
  const Floats out(8);
  const cubind::Function function(FromFiles(words.at(0)));
  function.Launch({1}, out.get(), true, -3, -300, 4'000'000'000U,
                  -(int64_t{1} << 40), 0.5, 1.5, 1e10);
  const double expected[] = {1, -3, -300, 4e9, -0x1p40, 0.5, 1.5, 1e10};
  REQUIRE(out.Are([&](size_t i) { return expected[i]; }));
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "takes 9 arguments",
                [&] { function.Launch({1}, out.get()); }));
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "grid", [&] {
    function.Launch({{1, 65536}}, out.get(), 0, 0, 0, 0, 0, 0, 0, 0);
  }));
}

void ThreadsAndGraphs(const Words& words) {
  const cubind::Function saxpy(FromFiles(words.at(0)));
  const Floats x(4096, 1);
  std::vector<Floats> ys;
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; ++i) {
    // These threads have no context.
    threads.emplace_back([&, y = ys.emplace_back(4096).get(),
                          stream = i % 2 ? NewStream() : nullptr] {
      for (int turn = 0; turn < 500; ++turn)
        saxpy.Launch({32, stream}, x.get(), y, 1, 4096);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Floats& y : ys) REQUIRE(y.Are([](size_t) { return 500; }));

  ReplayTwice([&](CUstream stream) {
    saxpy.Launch({32, stream}, x.get(), ys[0].get(), 10, 4096);
    saxpy.Launch({0, stream}, x.get(), ys[0].get(), 10, 4096);
  });
  REQUIRE(ys[0].Are([](size_t) { return 520; }));
  NewContext();
  REQUIRE(Fails(CUBIND_ERROR_DRIVER, "another context",
                [&] { saxpy.Launch({1}, nullptr, nullptr, 1, 0); }));
}

void SharedMemoryAndClusters(const Words&) {
  const Floats out(32);
  const cubind::Function function = FromCuda(R"(
    struct Pair { float scale; int words; };
    __global__ void mark(float* out, Pair pair) {
      extern __shared__ float words[];
      unsigned rank;
      asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
      volatile float& last = words[pair.words - 1];
      last = rank * pair.scale;
      out[blockIdx.x] = last;
    })");
  const struct {
    float scale = 2;
    int words = 50'000;
  } pair;
  for (const uint32_t size : {4, 16}) {
    function.Launch(
        cubind::LaunchConfig(32).Block(1).Cluster(size).Shared(200'000),
        out.get(), pair);
    REQUIRE(out.Are([&](size_t i) { return 2 * (i % size); }));
  }
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "shared memory", [&] {
    function.Launch(cubind::LaunchConfig(1).Shared(1 << 20), out.get(), pair);
  }));
}

// Blocks of 32 by 64 from a tensor of 50 by 100, whose rows are 112 apart.
constexpr int kRows = 50, kColumns = 100, kStride = 112;
bool IsInside(size_t i) { return i % kStride < kColumns; }

void HostDescriptors(const Words& words) {
  const Floats x(kRows * kStride, 0, 1), y(kRows * kStride, -1);
  const cubind::Descriptor from(x.get(), "fp32", {kRows, kColumns},
                                {kStride, 1}, {32, 64});
  const cubind::Descriptor to(y.get(), "fp32", {kRows, kColumns}, {kStride, 1},
                              {32, 64});
  const cubind::Function function(FromFiles(words.at(0)));
  function.Launch({{2, 2}}, from, to, 2);
  REQUIRE(y.Are([](size_t i) { return IsInside(i) ? 2.0 * i : -1; }));
  const cubind::Descriptor other(y.get(), "fp32", {kRows, kColumns},
                                 {kStride, 1}, {64, 64});
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "[64,64]",
                [&] { function.Launch({1}, from, other, 2); }));
}

// Descriptors that a kernel makes itself live in scratch memory.
void DeviceDescriptors(const Words& words) {
  const Floats x(kRows * kStride, 0, 1);
  const cubind::Function function(FromFiles(words.at(0)));
  function.Launch({{2, 2}}, x.get(), kRows, kColumns, kStride);
  ReplayTwice([&](CUstream stream) {
    function.Launch({{2, 2}, stream}, x.get(), kRows, kColumns, kStride);
  });
  REQUIRE(x.Are([](size_t i) { return IsInside(i) ? 8 * i : i; }));
}

void TensorMapInCuda(const Words&) {
  const Floats x(kRows * kStride, 0, 1), out(8 * 8);
  cubind::Descriptor tensor(x.get(), "fp32", {kRows, kColumns}, {kStride, 1},
                            {8, 8});
  FromCuda(R"(
    struct alignas(128) Map { char bytes[128]; };
    __global__ void corner(const __grid_constant__ Map map, float* out) {
      alignas(128) __shared__ float tile[64];
      __shared__ unsigned long long barrier;
      const unsigned to = __cvta_generic_to_shared(tile), done = __cvta_generic_to_shared(&barrier);
      asm volatile(
          "mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
          "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;"
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%1], [%2, {96, 2}], [%0];"
          "{ .reg .pred p; wait: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra wait; }"
          :: "r"(done), "r"(to), "l"(&map) : "memory");
      for (int i = 0; i < 64; ++i) out[i] = tile[i];
    })")
      .Launch(cubind::LaunchConfig(1).Block(1), tensor.Encode(), out.get());
  REQUIRE(out.Are([](size_t i) {
    return i % 8 < 4 ? (2 + i / 8) * kStride + 96 + i % 8 : 0;
  }));
}

// Of ones, in tiles of 128 with 256 terms. It needs more than 48 KiB.
void Product(const Words& words) {
  const Floats ones(256 * 256, 1), out(256 * 256);
  cubind::Function(FromFiles(words.at(0)))
      .Launch({{2, 2}}, ones.get(), ones.get(), out.get(), 256, 1, 256, 256);
  REQUIRE(out.Are([](size_t) { return 256; }));
}

void Tune(const Words& words) {
  const int timing =
      words.at(0) == "graph" ? CUBIND_TIMING_GRAPH : CUBIND_TIMING_EVENTS;
  const cubind::Client client;
  std::vector<cubind::Request> candidates;
  for (const char* pause : {"90000", "oops", "20000", "0", "50000"}) {
    candidates
        .emplace_back(CUBIND_INPUT_CU,
                      "__global__ void k() { for (auto t = clock64(); "
                      "clock64() - t < PAUSE;); }",
                      cubind::DeviceArch())
        .NvrtcOption(std::string("-DPAUSE=") + pause);
  }
  int trials = 0;
  const auto trial = [&](size_t index, const cubind::Function& function,
                         void* stream) {
    ++trials;
    function.Launch(
        cubind::LaunchConfig(1, stream).Block(index == 3 ? 2048 : 1));
  };
  const cubind::Tuning first(client, "key", candidates, trial, NewStream(),
                             timing);
  REQUIRE(first.winner() == 2 && !first.was_cached());
  REQUIRE(first.failure(1).find("oops") != std::string::npos &&
          !first.failure(3).empty());
  REQUIRE(first.microseconds(2) > 0 &&
          first.microseconds(0) > first.microseconds(4));

  trials = 0;
  const cubind::Tuning again(cubind::Client(), "key", candidates, trial,
                             nullptr, timing);
  REQUIRE(again.winner() == 2 && again.was_cached() && trials == 0);
  again.function().Launch({1});
  REQUIRE(!cubind::Tuning(client, "other", candidates, trial, nullptr, timing)
               .was_cached());
  REQUIRE(Fails(CUBIND_ERROR_NO_CANDIDATE, "4: never", [&] {
    cubind::Tuning(
        client, "none", candidates,
        [](auto&&...) { throw std::runtime_error("never"); }, nullptr, timing);
  }));
  // A trial may launch nothing at all.
  REQUIRE(cubind::Tuning(
              client, "idle", candidates, [](auto&&...) {}, nullptr, timing)
              .microseconds(0) >= 0);
}

}  // namespace

int main(int argc, char** argv) {
  NewContext();
  return RunCase(argc, argv,
                 {{"saxpy", Saxpy},
                  {"sum_rows", SumRows},
                  {"scalars", Scalars},
                  {"threads_and_graphs", ThreadsAndGraphs},
                  {"shared_memory_and_clusters", SharedMemoryAndClusters},
                  {"host_descriptors", HostDescriptors},
                  {"device_descriptors", DeviceDescriptors},
                  {"tensor_map_in_cuda", TensorMapInCuda},
                  {"product", Product},
                  {"tune", Tune}});
}
