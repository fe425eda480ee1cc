#include "exec/depthwise_sums.h"

namespace nnfold {
namespace {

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

}  // namespace

std::unique_ptr<WeightedSums> depthwise_sums(const Slide& slide, const float* input, float pad_value,
                                             const Machine& machine) {
  return std::make_unique<DepthwiseSums>(slide, input, pad_value, machine);
}

}  // namespace nnfold
