#include "server/identity.h"

#include "absl/strings/str_cat.h"
#include "server/failure.h"

namespace cubind {

absl::Status Identity::Needs(Role needed, std::string_view deed) const {
  if (role >= needed) return absl::OkStatus();
  const auto name_of = [](Role of) { return kRoleNames[static_cast<int>(of)]; };
  return absl::PermissionDeniedError(
      absl::StrCat(deed, " needs the role ", name_of(needed), ", but ",
                   name.empty() ? "this caller" : Quoted(name), " has ",
                   role == Role::kNone ? "" : "only ", name_of(role)));
}

}  // namespace cubind
