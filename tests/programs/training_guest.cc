// The training example in the child of a process that has used both the library
// and a Protobuf of its own. Its argument is a file of IR.
#include <google/protobuf/wrappers.pb.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/support.h"

#define main TrainAlone
#include "examples/training/train.cc"
#undef main

namespace {

void UseProtobuf() {
  google::protobuf::StringValue sent, received;
  sent.set_value("ours");
  REQUIRE(received.ParseFromString(sent.SerializeAsString()) &&
          received.value() == "ours");
}

}  // namespace

int main(int, char** argv) {
  UseProtobuf();
  const cubind::Client client;
  const cubind::Request request(CUBIND_INPUT_TTIR, Slurp(argv[1]), "sm_80");
  client.CompileAsync(request).Get();
  if (fork() == 0) {
    REQUIRE(client.Compile(request).origin() == CUBIND_ORIGIN_MEMORY);
    UseProtobuf();
    std::printf("Protobuf %d\n", GOOGLE_PROTOBUF_VERSION);
    if (cubind_driver_version() != 0) Train(client);
    std::fflush(stdout);
    std::_Exit(0);
  }
  int status = -1;
  wait(&status);
  return status != 0;
}
