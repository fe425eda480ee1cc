// A fragment that is one linear layer among per-channel layers, and what running those layers reveals.
#pragma once

#include "exec/linear_run.h"
#include "verify/region.h"

namespace nnfold {

struct LinearForm {
  // Nothing if the fragment is anything else.
  static std::optional<LinearForm> of(const Region& region, int side);

  std::vector<const Step*> constants;
  std::vector<const Step*> before;  // A chain from an input to the linear layer.
  const Step* step = nullptr;
  Linear linear;
  std::vector<const Step*> affine;  // The chain of affine layers right after it.
  std::vector<const Step*> tail;    // All after those.
  ValueId goal = kNone;

  [[nodiscard]] ValueId tail_input() const { return affine.empty() ? step->out[0] : affine.back()->out[0]; }
  // The LayerNorm or RMSNorm, if that is all that comes before.
  [[nodiscard]] const Layer* norm() const;
  // The fused activation or the tail, if that is all of them and one activation at most.
  [[nodiscard]] std::optional<Activation> sole_activation() const;
};

// Whether the layer computes gain * x + shift of its one input that is no constant.
bool is_affine_step(const Region& region, const Step& step);
void run_steps(std::span<const Step* const> steps, std::vector<Array>& values, const Machine& machine);

// Per element of a blob: y = gain * x + shift, and the sum of the sizes of the terms that made the shift.
struct LearntAffine {
  explicit LearntAffine(std::int64_t size) : elements(memory_size(size)) {}

  struct Element {
    double gain = 1, shift = 0, terms = 0;
  };

  // Appends a function that is known to be affine. Returns false if it changes the shape.
  bool learn(const Shape& shape, const std::function<Array(Array)>& function);
  bool learn(const Shape& shape, const Region& region, std::span<const Step* const> steps,
             std::vector<Array>& values, const Machine& machine);

  std::vector<Element> elements;
};

}  // namespace nnfold
