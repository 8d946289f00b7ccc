#include "compiler/analysis/hints.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/index_maps.h"
#include "compiler/ir/dialect.h"

namespace cubind {
namespace {

// For each axis, the log of the power of two that divides the hint's value.
llvm::SmallVector<int> Logs(mlir::Attribute hint, size_t axes) {
  llvm::SmallVector<llvm::APInt> values;
  if (auto one = llvm::dyn_cast_or_null<mlir::IntegerAttr>(hint)) {
    values.push_back(one.getValue());
  } else if (auto many =
                 llvm::dyn_cast_or_null<mlir::DenseIntElementsAttr>(hint);
             many && static_cast<size_t>(many.size()) == axes) {
    llvm::append_range(values, many);
  }
  if (values.size() != axes) return {};
  return llvm::map_to_vector(values, [](const llvm::APInt& value) {
    return value.isZero() ? 0 : static_cast<int>(value.countr_zero());
  });
}

// Gives the first `count` of the bits `axis` the steps `unit`, 2 * `unit`...
void SetSteps(AxisInfo& info, Bits axis, int count, int64_t unit) {
  for (const auto [nth, bit] : llvm::enumerate(Positions(axis))) {
    // What was inferred is true, even if the hint is not.
    if (static_cast<int>(nth) >= count || info.exact & Bit(bit)) continue;
    info.steps[bit] = unit << nth;
    info.exact |= Bit(bit);
  }
}

// A hint of divisibility speaks of the first element of each contiguous run.
// Returns how much of it holds for the runs that `info` knows of.
int UsableAlignment(const AxisInfo& info, Bits axis, int log, int64_t unit) {
  int64_t run = unit;
  for (const int bit : Positions(axis)) {
    if (!(info.exact & Bit(bit))) return std::min(log, Log2(run));
    if (info.steps[bit] != run) break;
    run *= 2;
  }
  return log;
}

}  // namespace

bool HasHints(mlir::Operation* op) {
  return op->hasAttr("tt.divisibility") || op->hasAttr("tt.contiguity") ||
         op->hasAttr("tt.constancy");
}

void ApplyHints(mlir::DictionaryAttr attributes, mlir::Type type,
                AxisInfo& info) {
  if (!attributes || attributes.empty() || info.constant()) return;
  const llvm::SmallVector<Bits> axes = AxesOf(type);
  const int64_t unit = llvm::isa<tt::PointerType>(getElementTypeOrSelf(type))
                           ? tt::ElementBytes(tt::PointeesOf(type))
                           : 1;
  const auto hint = [&](llvm::StringRef name) {
    return Logs(attributes.get(name), axes.size());
  };
  for (const auto [axis, log] : llvm::zip(axes, hint("tt.contiguity"))) {
    SetSteps(info, axis, log, unit);
  }
  // Triton aligns a vector by the hint for the vector's own axis. Where no axis
  // is contiguous yet, any may become that.
  std::optional<int> least;
  std::optional<int> of_contiguous;
  for (const auto [axis, log] : llvm::zip(axes, hint("tt.divisibility"))) {
    const int usable = UsableAlignment(info, axis, log, unit);
    least = std::min(least.value_or(usable), usable);
    if (info.exact & LowestBit(axis) && info.steps[Log2(axis)] == unit) {
      of_contiguous = std::min(of_contiguous.value_or(usable), usable);
    }
  }
  info.alignment =
      std::max(info.alignment, of_contiguous.value_or(least.value_or(0)));
  info.Normalize();
}

}  // namespace cubind
