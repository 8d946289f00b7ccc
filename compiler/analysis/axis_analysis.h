// Finds the pattern of every value in a kernel.
//
// Patterns decide only how memory is addressed; arithmetic is always lowered as
// written. They rest on one assumption: an offset of 32 bits or more that does
// not overflow in the first 256 programs, or turns of a loop, does not overflow
// in later ones.
#ifndef CUBIND_COMPILER_ANALYSIS_AXIS_ANALYSIS_H_
#define CUBIND_COMPILER_ANALYSIS_AXIS_ANALYSIS_H_

#include <optional>

#include "compiler/analysis/access.h"
#include "compiler/analysis/pattern.h"
#include "llvm/ADT/DenseMap.h"
#include "mlir/IR/Operation.h"

namespace cubind {

class AxisAnalysis {
 public:
  explicit AxisAnalysis(mlir::Operation* kernel);

  Pattern Of(mlir::Value value) const;

  // Empty unless `op` is a load, a store or an atomic.
  std::optional<Access> AccessOf(mlir::Operation* op) const;

 private:
  void Visit(mlir::Operation* op);
  void Assign(mlir::Value slot, const Pattern& incoming);
  // For an operation with one result.
  Pattern Infer(mlir::Operation* op) const;
  // The index bits along which all operands of `op` are the same.
  Bits UniformOperands(mlir::Operation* op) const;

  llvm::DenseMap<mlir::Value, Pattern> patterns_;
  bool first_pass_ = true;
  bool changed_ = false;
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_ANALYSIS_AXIS_ANALYSIS_H_
