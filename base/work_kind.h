// The kinds of work that a job waits for. proto/service.proto describes them.
#ifndef CUBIND_BASE_WORK_KIND_H_
#define CUBIND_BASE_WORK_KIND_H_

#include <array>
#include <cstddef>

namespace cubind {

enum class WorkKind { kBuild = 1, kKernel, kGraph, kTrace, kTuning, kLauncher };

struct NamedKind {
  WorkKind kind;
  const char* name;  // In JSON and in metrics.
};

// The kinds that have figures, in the order in which they are shown.
inline constexpr auto kCountedKinds = std::to_array<NamedKind>({
    {WorkKind::kKernel, "kernel"},
    {WorkKind::kGraph, "graph"},
    {WorkKind::kTuning, "tuning"},
    {WorkKind::kBuild, "build"},
    {WorkKind::kLauncher, "launcher"},
});

// A figure for each kind. A trace shares that of graphs.
template <typename T>
class ByKind {
 public:
  T& operator[](WorkKind kind) { return figures_[IndexOf(kind)]; }
  const T& operator[](WorkKind kind) const { return figures_[IndexOf(kind)]; }

  T Sum() const {
    T sum = {};
    for (const T& figure : figures_) sum += figure;
    return sum;
  }

  ByKind& operator+=(const ByKind& other) {
    for (size_t i = 0; i < figures_.size(); ++i)
      figures_[i] += other.figures_[i];
    return *this;
  }

 private:
  static size_t IndexOf(WorkKind kind) {
    return static_cast<size_t>(kind == WorkKind::kTrace ? WorkKind::kGraph
                                                        : kind);
  }

  std::array<T, static_cast<size_t>(WorkKind::kLauncher) + 1> figures_ = {};
};

}  // namespace cubind

#endif  // CUBIND_BASE_WORK_KIND_H_
