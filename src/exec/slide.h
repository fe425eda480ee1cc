#pragma once

#include "shape/geometry.h"

namespace nnfold {

using Extents = std::array<std::int64_t, 3>;

inline std::int64_t volume(const Extents& e) { return e[0] * e[1] * e[2]; }
inline Extents coordinates(std::int64_t index, const Extents& e) {
  return {index % e[0], index / e[0] % e[1], index / (e[0] * e[1])};
}

// A window slides over `positions` and touches `cells`: a convolution's output and input, or the reverse.
struct Slide {
  Slide(const Linear& described, const Shape& input)
      : linear(described), sweeps(convolution_sweeps(described, input)) {
    for (int i = 0; i < 3; ++i) {
      positions[i] = sweeps[i].output;
      cells[i] = sweeps[i].input;
      kernel[i] = linear.window.axes[i].kernel;
    }
    if (linear.kind == Linear::Kind::Deconvolution) std::swap(positions, cells);
  }

  [[nodiscard]] std::int64_t coordinate(int axis, std::int64_t position, std::int64_t tap) const {
    return position * linear.window.axes[axis].stride + tap * linear.window.axes[axis].dilation -
           sweeps[axis].before;
  }

  // [tap][position]: the cell that is touched, or kNone in the padding.
  [[nodiscard]] std::vector<std::int32_t> touched(Range range) const {
    std::vector<std::int32_t> table(memory_size(volume(kernel) * range.size));
    for (std::int64_t n = 0; n < range.size; ++n) {
      const Extents at = coordinates(range.begin + n, positions);
      std::int64_t slot = n;
      for (std::int64_t k = 0; k < kernel[2]; ++k) {
        for (std::int64_t j = 0; j < kernel[1]; ++j) {
          for (std::int64_t i = 0; i < kernel[0]; ++i, slot += range.size) {
            const std::int64_t x = coordinate(0, at[0], i), y = coordinate(1, at[1], j),
                               z = coordinate(2, at[2], k);
            const bool inside = x >= 0 && x < cells[0] && y >= 0 && y < cells[1] && z >= 0 && z < cells[2];
            table[slot] = inside ? static_cast<std::int32_t>((z * cells[1] + y) * cells[0] + x) : kNone;
          }
        }
      }
    }
    return table;
  }

  Linear linear;
  Sweeps sweeps;
  Extents positions{}, cells{}, kernel{};
};

}  // namespace nnfold
