#include "client/launch/timer.h"

#include <algorithm>

namespace cubind::client {
namespace {

constexpr char kTiming[] = "timing";
constexpr double kBudgetMicroseconds = 20'000;
constexpr int kFewRepeats = 5;
constexpr int kMaxRepeats = 200;

}  // namespace

Timer::~Timer() {
  for (const CUevent event : events_) driver_.EventDestroy(event);
  if (flush_buffer_ != 0) driver_.MemFreeAsync(flush_buffer_, stream_);
}

StatusOr<double> Timer::WithEvents(const Launch& launch) {
  ASSIGN_OR_RETURN(const int repeats, Repeats(launch));
  return Median(launch, repeats, /*flushes_cache=*/true);
}

StatusOr<double> Timer::WithGraph(const Launch& launch) {
  ASSIGN_OR_RETURN(const int repeats, Repeats(launch));
  ASSIGN_OR_RETURN(const CUgraphExec graph, Capture(launch, repeats));
  StatusOr<double> all = Median(
      [&](CUstream stream) {
        return driver_.Check(driver_.GraphLaunch(graph, stream), kTiming);
      },
      kFewRepeats, /*flushes_cache=*/false);
  driver_.GraphExecDestroy(graph);
  RETURN_IF_ERROR(all.status());
  return *all / repeats;
}

StatusOr<int> Timer::Repeats(const Launch& launch) {
  ASSIGN_OR_RETURN(const double estimate,
                   Median(launch, kFewRepeats, /*flushes_cache=*/false));
  // Events can be too coarse to see a short kernel at all.
  const double longer = std::max(estimate, kBudgetMicroseconds / kMaxRepeats);
  return std::max(static_cast<int>(kBudgetMicroseconds / longer), kFewRepeats);
}

StatusOr<double> Timer::Median(const Launch& launch, int repeats,
                               bool flushes_cache) {
  ASSIGN_OR_RETURN(std::vector<double> times,
                   Times(launch, repeats, flushes_cache));
  std::ranges::sort(times);
  return times[repeats / 2];
}

StatusOr<std::vector<double>> Timer::Times(const Launch& launch, int repeats,
                                           bool flushes_cache) {
  while (std::ssize(events_) < 2 * repeats) {
    CUevent event = nullptr;
    RETURN_IF_ERROR(
        driver_.Check(driver_.EventCreate(&event, CU_EVENT_DEFAULT), kTiming));
    events_.push_back(event);
  }
  for (int i = 0; i < repeats; ++i) {
    if (flushes_cache) FlushCache();
    driver_.EventRecord(events_[2 * i], stream_);
    RETURN_IF_ERROR(launch(stream_));
    driver_.EventRecord(events_[2 * i + 1], stream_);
  }
  RETURN_IF_ERROR(
      driver_.Check(driver_.StreamSynchronize(stream_), "running it"));
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    float milliseconds = 0;
    RETURN_IF_ERROR(
        driver_.Check(driver_.EventElapsedTime(&milliseconds, events_[2 * i],
                                               events_[2 * i + 1]),
                      kTiming));
    times.push_back(1000.0 * milliseconds);
  }
  return times;
}

// This uses its own stream, because the default one cannot be captured.
StatusOr<CUgraphExec> Timer::Capture(const Launch& launch, int repeats) {
  constexpr char kCapturing[] = "capturing a graph";
  CUstream stream = nullptr;
  RETURN_IF_ERROR(driver_.Check(
      driver_.StreamCreate(&stream, CU_STREAM_NON_BLOCKING), kCapturing));
  Status status = driver_.Check(
      driver_.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
      kCapturing);
  for (int i = 0; i < repeats && status.ok(); ++i) status = launch(stream);
  CUgraph graph = nullptr;
  CUgraphExec runnable = nullptr;
  CUresult result = driver_.StreamEndCapture(stream, &graph);
  if (result == CUDA_SUCCESS) {
    if (status.ok())
      result = driver_.GraphInstantiateWithFlags(&runnable, graph, 0);
    driver_.GraphDestroy(graph);
  }
  driver_.StreamDestroy(stream);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(driver_.Check(result, kCapturing));
  return runnable;
}

// If the device has no memory for the buffer, the L2 cache is not flushed.
void Timer::FlushCache() {
  CUdevice device = 0;
  driver_.CtxGetDevice(&device);
  const size_t bytes =
      2 * size_t(driver_.Attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  if (flush_buffer_ != 0 ||
      driver_.MemAllocAsync(&flush_buffer_, bytes, stream_) == CUDA_SUCCESS) {
    driver_.MemsetD8Async(flush_buffer_, 0, bytes, stream_);
  }
}

}  // namespace cubind::client
