// Cases for the C++ interface that need no GPU. The first word is a file of IR.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "tests/programs/support.h"

namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

cubind::Request Numbered(const Words& words, int number) {
  cubind::Request request(CUBIND_INPUT_TTIR, Slurp(words.at(0)), "sm_80");
  request.Option("maxnreg", 255 - number);
  return request;
}

// The second word is an assembler that never finishes.
cubind::Request Endless(const Words& words, int number) {
  cubind::Request request = Numbered(words, number);
  cubind_request_set_ptxas(request.get(), words.at(1).c_str());
  return request;
}

void Batch(const Words& words) {
  const cubind::Client client;
  std::vector<cubind::Request> requests;
  for (int i = 0; i < 300; ++i) requests.push_back(Numbered(words, i % 10));
  requests[7].Option("num_warps", 3);
  const std::vector<cubind::Future> futures = client.CompileBatch(requests);
  REQUIRE(Fails(CUBIND_ERROR_INVALID_OPTION, "num_warps",
                [&] { futures[7].Get(); }));
  for (int i = 8; i < 300; ++i) {
    const std::string option = "\"maxnreg\":" + std::to_string(255 - i % 10);
    REQUIRE(futures[i].Get().metadata().find(option) != std::string::npos);
  }

  const cubind_request* handles[] = {requests[0].get(), requests[7].get(),
                                     nullptr};
  cubind_kernel* kernels[3];
  cubind_error* errors[3];
  REQUIRE(cubind_compile_batch(client.get(), handles, 3, kernels, errors) ==
          nullptr);
  REQUIRE(!errors[0] &&
          cubind::Kernel(kernels[0]).origin() == CUBIND_ORIGIN_MEMORY);
  REQUIRE(!kernels[1] &&
          cubind_error_code(errors[1]) == CUBIND_ERROR_INVALID_OPTION);
  REQUIRE(!kernels[2] &&
          cubind_error_code(errors[2]) == CUBIND_ERROR_INVALID_ARGUMENT);
  for (cubind_error* error : errors) cubind_error_free(error);
}

void Deadlines(const Words& words) {
  const cubind::Client client;
  REQUIRE(Fails(CUBIND_ERROR_DEADLINE, "300 ms",
                [&] { client.Compile(Endless(words, 0).Timeout(300ms)); }));
  // The last is overdue while all the threads are still taken.
  std::vector<cubind::Future> futures;
  for (int i = 0; i < 70; ++i)
    futures.push_back(client.CompileAsync(Endless(words, 0)));
  const cubind::Future last =
      client.CompileAsync(Numbered(words, 1).Timeout(50ms));
  REQUIRE(Fails(CUBIND_ERROR_DEADLINE, "50 ms", [&] { last.Get(); }));
  futures.clear();
  REQUIRE(!client.Compile(Numbered(words, 1).Timeout(100s)).binary().empty());
}

void Cancelling(const Words& words) {
  auto client = std::make_unique<cubind::Client>();
  const cubind::Future done = client->CompileAsync(Numbered(words, 0));
  REQUIRE(done.WaitFor(100s));
  done.Cancel();
  REQUIRE(!done.Get().binary().empty());

  const cubind::Future endless = client->CompileAsync(Endless(words, 0));
  REQUIRE(!endless.WaitFor(100ms));
  std::thread canceller([&] { endless.Cancel(); });
  REQUIRE(Fails(CUBIND_ERROR_CANCELLED, "", [&] { endless.Get(); }));
  canceller.join();

  const cubind::Future orphan = client->CompileAsync(Endless(words, 1));
  client.reset();
  REQUIRE(Fails(CUBIND_ERROR_CANCELLED, "", [&] { orphan.Get(); }));
}

void Forking(const Words& words) {
  auto client = std::make_unique<cubind::Client>();
  const cubind::Future done = client->CompileAsync(Numbered(words, 0));
  REQUIRE(done.WaitFor(100s));
  auto endless =
      std::make_unique<cubind::Future>(client->CompileAsync(Endless(words, 0)));
  if (fork() == 0) {
    REQUIRE(!done.Get().binary().empty());
    REQUIRE(Fails(CUBIND_ERROR_CANCELLED, "fork", [&] { endless->Get(); }));
    REQUIRE(!client->CompileAsync(Numbered(words, 1)).Get().binary().empty());
    endless.reset();
    client.reset();
    std::_Exit(0);
  }
  int status = -1;
  wait(&status);
  REQUIRE(status == 0 && !endless->WaitFor(0ms));
}

void NoDriver(const Words& words) {
  REQUIRE(cubind_driver_version() == 0);
  REQUIRE(
      Fails(CUBIND_ERROR_NO_GPU, "libcuda.so.1", [] { cubind::DeviceArch(); }));
  const cubind::Kernel kernel = cubind::Client().Compile(Numbered(words, 0));
  REQUIRE(Fails(CUBIND_ERROR_NO_GPU, "no CUDA driver",
                [&] { cubind::Function{kernel}; }));
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "only: vector_add",
                [&] { cubind::Function(kernel, "other"); }));
  const std::string metadata(kernel.metadata());
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "truncated", [&] {
    cubind::Function({kernel.binary().substr(0, 999), metadata});
  }));
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "malformed", [&] {
    cubind::Function({kernel.binary(), metadata.substr(0, 99)});
  }));
  REQUIRE(Fails(CUBIND_ERROR_INVALID_ARGUMENT, "same rank", [&] {
    cubind::Descriptor(&kernel, "fp32", {8, 8}, {8, 1}, {8});
  }));
}

// With a driver for CUDA 12.4.
void OldDriver(const Words& words) {
  cubind::Request request = Numbered(words, 0);
  cubind_request_set_driver_version(request.get(), 0);
  const cubind::Kernel kernel = cubind::Client().Compile(request);
  REQUIRE(Fails(CUBIND_ERROR_DRIVER_TOO_OLD,
                "by CUDA 13.0, and the driver is for CUDA 12.4",
                [&] { cubind::Function{kernel}; }));
}

void Direct(const Words& words) {
  const cubind::Client client;
  const cubind::Kernel first = client.Compile(Numbered(words, 0).Emit("ptx"));
  REQUIRE(first.origin() == CUBIND_ORIGIN_DIRECT && !first.text("ptx").empty());
  std::puts(cubind_kernel_warning(first.get(), 0, nullptr, nullptr));
  const cubind::Kernel second = client.Compile(Numbered(words, 0));
  REQUIRE(second.binary() == first.binary() &&
          cubind_kernel_warning_count(second.get()) == 0);
  REQUIRE(Fails(CUBIND_ERROR_INVALID_IR, "line 1", [&] {
    client.Compile({CUBIND_INPUT_TTIR, "nonsense", "sm_80"});
  }));
  REQUIRE(Fails(CUBIND_ERROR_DEADLINE, "",
                [&] { client.Compile(Endless(words, 0).Timeout(1s)); }));
}

}  // namespace

int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {{"batch", Batch},
                  {"deadlines", Deadlines},
                  {"cancelling", Cancelling},
                  {"forking", Forking},
                  {"no_driver", NoDriver},
                  {"old_driver", OldDriver},
                  {"direct", Direct}});
}
