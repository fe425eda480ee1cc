// Convolutions and deconvolutions of 1 to 3 dimensions as weighted sums.
#include <cmath>

#include "exec/dense_sums.h"

namespace nnfold {
namespace {

using Extents = std::array<std::int64_t, 3>;

std::int64_t volume(const Extents& e) { return e[0] * e[1] * e[2]; }
Extents coordinates(std::int64_t index, const Extents& e) {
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

class ConvolutionSums : public DenseSums {
 public:
  ConvolutionSums(const Slide& slide, const float* input, float pad_value, const Machine& machine)
      : DenseSums(machine, slide.linear.outputs, slide.linear.groups, slide.linear.row_length,
                  volume(slide.positions)),
        slide_(slide),
        input_(input),
        pad_value_(pad_value) {}

 private:
  void lower(Range columns, const Panel& panel) const override {
    const std::vector<std::int32_t> table = slide_.touched(columns);
    const std::int64_t taps = volume(slide_.kernel), plane = volume(slide_.cells),
                       channels = slide_.linear.inputs();
    const std::int64_t per_group = slide_.linear.inputs_per_group();
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int32_t* cells = &table[tap * columns.size];
      const bool is_run = panel.column_stride == 1 && cells[0] != kNone &&
                          std::adjacent_find(cells, cells + columns.size,
                                             [](int a, int b) { return b != a + 1; }) == cells + columns.size;
      for (std::int64_t c = 0, group = 0, k = 0; c < channels; ++c) {
        const float* from = input_ + c * plane;
        float* to = &panel.at(group, k * taps + tap, 0);
        if (is_run) {
          std::copy_n(from + cells[0], columns.size, to);
        } else {
          for (std::int64_t n = 0; n < columns.size; ++n)
            to[n * panel.column_stride] = cells[n] != kNone ? from[cells[n]] : pad_value_;
        }
        if (++k == per_group) k = 0, ++group;
      }
    }
  }

  Slide slide_;
  const float* input_;
  float pad_value_;
};

class DeformableSums : public DenseSums {
 public:
  DeformableSums(const Slide& slide, std::span<const Array> inputs, const Machine& machine)
      : DenseSums(machine, slide.linear.outputs, 1, slide.linear.row_length, volume(slide.positions)),
        slide_(slide),
        inputs_(inputs) {}

 private:
  [[nodiscard]] float sample(const float* plane, float x, float y) const {
    const std::int64_t w = slide_.cells[0], h = slide_.cells[1];
    if (!(x > -1 && y > -1 && x < static_cast<float>(w) && y < static_cast<float>(h))) return 0;
    const auto left = static_cast<std::int64_t>(std::floor(x)),
               top = static_cast<std::int64_t>(std::floor(y));
    float sum = 0;
    for (std::int64_t j = std::max<std::int64_t>(top, 0); j < std::min(top + 2, h); ++j) {
      for (std::int64_t i = std::max<std::int64_t>(left, 0); i < std::min(left + 2, w); ++i) {
        sum += plane[j * w + i] * (1 - std::fabs(x - static_cast<float>(i))) *
               (1 - std::fabs(y - static_cast<float>(j)));
      }
    }
    return sum;
  }

  void lower(Range columns, const Panel& panel) const override {
    const std::int64_t taps = volume(slide_.kernel);
    for (std::int64_t i = 0; i < columns.size * taps; ++i) {
      const std::int64_t n = i / taps, tap = i % taps, position = columns.begin + n;
      const Extents at = coordinates(position, slide_.positions), offset = coordinates(tap, slide_.kernel);
      const float y = static_cast<float>(slide_.coordinate(1, at[1], offset[1])) +
                      inputs_[1][2 * tap * columns_ + position];
      const float x = static_cast<float>(slide_.coordinate(0, at[0], offset[0])) +
                      inputs_[1][(2 * tap + 1) * columns_ + position];
      const float mask = inputs_.size() > 2 ? inputs_[2][tap * columns_ + position] : 1;
      for (std::int64_t c = 0; c < slide_.linear.inputs(); ++c)
        panel.at(0, c * taps + tap, n) = mask * sample(&inputs_[0][c * volume(slide_.cells)], x, y);
    }
  }

  Slide slide_;
  std::span<const Array> inputs_;
};

// One input plane per output. The plane is copied with its padding and with each row split into its stride's
// phases, after which every tap is a fixed offset from consecutive outputs.
class DepthwiseSums : public WeightedSums {
 public:
  DepthwiseSums(const Slide& slide, const float* input, float pad_value, const Machine& machine)
      : WeightedSums(machine, volume(slide.positions)), slide_(slide), input_(input), pad_value_(pad_value) {
    sums = Array(Shape{slide.linear.outputs, columns_});
  }

 private:
  static constexpr std::int64_t kFewPositions = 16;  // Copying a plane does not pay for these.

  void pack(const Machine& /*machine*/) override {
    if (columns_ <= kFewPositions) {
      table_ = slide_.touched({0, columns_});
      return;
    }
    const auto& axes = slide_.linear.window.axes;
    for (int i = 0; i < 3; ++i)
      padded_[i] = std::max(slide_.cells[i] + slide_.sweeps[i].before,
                            (slide_.positions[i] - 1) * axes[i].stride + axes[i].reach());
    phase_length_ = (padded_[0] + axes[0].stride - 1) / axes[0].stride;
    padded_[0] = phase_length_ * axes[0].stride;
    for (std::int64_t tap = 0; tap < volume(slide_.kernel); ++tap) {
      const Extents k = coordinates(tap, slide_.kernel);
      offsets_.push_back(place(k[0] * axes[0].dilation, k[1] * axes[1].dilation, k[2] * axes[2].dilation));
    }
    for (std::int64_t x = 0; x < slide_.cells[0]; ++x)
      row_places_.push_back(place(x + slide_.sweeps[0].before, 0, 0));
  }

  [[nodiscard]] std::size_t place(std::int64_t x, std::int64_t y, std::int64_t z) const {
    const std::int64_t stride = slide_.linear.window.axes[0].stride;
    return static_cast<std::size_t>((z * padded_[1] + y) * padded_[0] + x % stride * phase_length_ +
                                    x / stride);
  }

  // The inner loop runs over the outputs, whose sums do not wait for each other.
  void sum_few(Range outputs, const float* weights) const {
    constexpr std::int64_t kInCache = 128;
    const std::int64_t taps = slide_.linear.row_length, per_group = slide_.linear.outputs_per_group();
    std::array<const float*, kInCache> planes{};
    for (std::int64_t done = 0; done < outputs.size; done += kInCache, weights += kInCache * taps) {
      const std::int64_t first = outputs.begin + done, count = std::min(kInCache, outputs.size - done);
      for (std::int64_t i = 0; i < count; ++i) planes[i] = plane_of(first + i, per_group);
      for (std::int64_t n = 0; n < columns_; ++n) {
        std::array<float, kInCache> held{};
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          const std::int32_t cell = table_[tap * columns_ + n];
          for (std::int64_t i = 0; i < count; ++i)
            held[i] += weights[i * taps + tap] * (cell != kNone ? planes[i][cell] : pad_value_);
        }
        for (std::int64_t i = 0; i < count; ++i) sums[(first + i) * columns_ + n] = held[i];
      }
    }
  }

  [[nodiscard]] const float* plane_of(std::int64_t output, std::int64_t per_group) const {
    return input_ + (per_group == 1 ? output : output / per_group) * volume(slide_.cells);
  }

  void sum_plane(const float* plane, const float* weights, float* to, float* copy) const {
    const auto& axes = slide_.linear.window.axes;
    const std::int64_t w = slide_.cells[0];
    for (std::int64_t z = 0; z < slide_.cells[2]; ++z) {
      for (std::int64_t y = 0; y < slide_.cells[1]; ++y, plane += w) {
        float* row =
            copy + ((z + slide_.sweeps[2].before) * padded_[1] + y + slide_.sweeps[1].before) * padded_[0];
        if (axes[0].stride == 1) std::copy_n(plane, w, row + row_places_[0]);
        for (std::int64_t x = 0; axes[0].stride > 1 && x < w; ++x) row[row_places_[x]] = plane[x];
      }
    }
    for (std::int64_t z = 0; z < slide_.positions[2]; ++z) {
      for (std::int64_t y = 0; y < slide_.positions[1]; ++y, to += slide_.positions[0]) {
        kernels_.weighted_sum_f32(copy + (z * axes[2].stride * padded_[1] + y * axes[1].stride) * padded_[0],
                                  offsets_.data(), weights, offsets_.size(), to, slide_.positions[0]);
      }
    }
  }

  void accumulate(Range outputs, const float* weights, Range /*columns*/, Scratch& scratch) override {
    if (!table_.empty()) return sum_few(outputs, weights);
    const std::int64_t copy_size = Shape{padded_[0], padded_[1], padded_[2]}.count();
    auto* copy = scratch.get<float>(std::min<std::int64_t>(copy_size, INT64_MAX / 8));
    std::fill_n(copy, copy_size, pad_value_);
    const std::int64_t per_group = slide_.linear.outputs_per_group();
    for (std::int64_t o = outputs.begin; o < outputs.begin + outputs.size;
         ++o, weights += slide_.linear.row_length) {
      sum_plane(plane_of(o, per_group), weights, &sums[o * columns_], copy);
    }
  }

  Slide slide_;
  const float* input_;
  float pad_value_;
  std::vector<std::int32_t> table_;
  Extents padded_{};
  std::int64_t phase_length_ = 0;
  std::vector<std::size_t> offsets_, row_places_;
};

// The weights of one output are an [input][tap] matrix, so they are the kernel's right operand as they lie.
class DeconvolutionSums : public WeightedSums {
 public:
  DeconvolutionSums(const Slide& slide, const float* input, const Machine& machine)
      : WeightedSums(machine, volume(slide.positions)), slide_(slide), input_(input) {
    sums = Array(Shape{slide.linear.outputs, volume(slide.cells)}, 0);
  }

 private:
  [[nodiscard]] std::int64_t chunk_columns() const override {
    return std::clamp<std::int64_t>((1 << 16) / slide_.linear.inputs_per_group() / 24 * 24, 96, 1536);
  }

  void pack(const Machine& /*machine*/) override {
    table_ = slide_.touched(chunk_);
    const std::int64_t channels = slide_.linear.inputs();
    by_position_ = memory_.get<float>(chunk_.size * channels);
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t n = 0; n < chunk_.size; ++n)
        by_position_[n * channels + c] = input_[c * columns_ + chunk_.begin + n];
    }
  }

  void accumulate(Range outputs, const float* weights, Range /*columns*/, Scratch& scratch) override {
    const Linear& linear = slide_.linear;
    const auto taps = static_cast<std::size_t>(volume(slide_.kernel));
    const auto positions = static_cast<std::size_t>(chunk_.size);
    const std::size_t width = (taps + kernels_.lanes - 1) / kernels_.lanes * kernels_.lanes;
    auto* products = scratch.get<float>(chunk_.size * static_cast<std::int64_t>(width));
    for (std::int64_t o = outputs.begin; o < outputs.begin + outputs.size;
         ++o, weights += linear.row_length) {
      kernels_.multiply_f32({.a = by_position_ + o / linear.outputs_per_group() * linear.inputs_per_group(),
                             .a_stride = static_cast<std::size_t>(linear.inputs()),
                             .b = weights,
                             .b_stride = taps,
                             .c = products,
                             .c_stride = width,
                             .m = positions,
                             .n = width,
                             .k = static_cast<std::size_t>(linear.inputs_per_group())});
      float* plane = &sums[o * volume(slide_.cells)];
      const std::int32_t* cell = table_.data();
      for (std::size_t tap = 0; tap < taps; ++tap) {
        for (std::size_t n = 0; n < positions; ++n, ++cell) {
          if (*cell != kNone) plane[*cell] += products[n * width + tap];
        }
      }
    }
  }

  Slide slide_;
  const float* input_;
  std::vector<std::int32_t> table_;
  Scratch memory_;
  float* by_position_ = nullptr;
};

}  // namespace

std::unique_ptr<WeightedSums> window_sums(const Linear& linear, std::span<const Array> inputs,
                                          float pad_value, const Machine& machine) {
  const Slide slide(linear, inputs[0].shape());
  if (linear.kind == Linear::Kind::Deconvolution)
    return std::make_unique<DeconvolutionSums>(slide, inputs[0].data(), machine);
  if (linear.kind == Linear::Kind::Deformable)
    return std::make_unique<DeformableSums>(slide, inputs, machine);
  if (linear.groups > 1 && linear.inputs_per_group() == 1)
    return std::make_unique<DepthwiseSums>(slide, inputs[0].data(), pad_value, machine);
  return std::make_unique<ConvolutionSums>(slide, inputs[0].data(), pad_value, machine);
}

}  // namespace nnfold
