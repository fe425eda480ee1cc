// Convolutions and deconvolutions of 1 to 3 dimensions as weighted sums.
#include <cmath>

#include "exec/dense_sums.h"
#include "exec/depthwise_sums.h"

namespace nnfold {
namespace {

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
    return depthwise_sums(slide, inputs[0].data(), pad_value, machine);
  return std::make_unique<ConvolutionSums>(slide, inputs[0].data(), pad_value, machine);
}

}  // namespace nnfold
