#include "client/direct.h"

#include <poll.h>

#include "client/paths.h"
#include "client/socket.h"

namespace cubind::client {
namespace {

constexpr size_t kReplyPiece = 64 << 10;

Status DirectIsFrozen() {
  return {CUBIND_ERROR_FROZEN, "cubind-direct gives no sign of life"};
}

}  // namespace

StatusOr<std::string> CompileDirectly(std::string_view request,
                                      Milliseconds timeout) {
  ASSIGN_OR_RETURN(const std::string tree, InstalledTree());
  ASSIGN_OR_RETURN(const auto socket,
                   Socket::ToProgram(tree + "/libexec/cubind/cubind-direct"));
  while (!request.empty()) {
    if (!socket->Wait(POLLOUT, timeout)) return DirectIsFrozen();
    ASSIGN_OR_RETURN(const size_t sent, socket->Send(request));
    request.remove_prefix(sent);
  }
  socket->FinishSending();

  std::string reply;
  std::string piece(kReplyPiece, '\0');
  while (socket->Wait(POLLIN, timeout)) {
    StatusOr<size_t> size = socket->Receive(piece);
    if (!size.ok()) return reply;  // Decoding tells whether that was all.
    reply.append(piece, 0, *size);
  }
  return DirectIsFrozen();
}

}  // namespace cubind::client
