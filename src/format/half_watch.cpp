#include "format/half_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/half.h"
#include "format/tensor_encoder.h"
#include "model/linear.h"

namespace nnfold {
namespace {

// Underflow costs each of n weights at most 2^-25, so 2^-25 * sqrt(n) in all. A norm of 2^-15 * sqrt(n)
// makes that no more than 2^-10 of it, which is what fp16 costs anyway.
constexpr double kTolerableShare = 0x1p-10;
// An error this far below the channel's bias vanishes when the sum is rounded to fp16.
constexpr double kShareOfBias = 0x1p-12;
// Weight decay leaves channels far below this. No fp16 weight after it can raise one to 2^-16.
constexpr double kDeadChannel = 0x1p-32;

struct ChannelLoss {
  double squares = 0, lost_squares = 0;

  void add(float value) {
    const double lost = static_cast<double>(value) - round_to_half(value);
    squares += static_cast<double>(value) * value;
    lost_squares += lost * lost;
  }
};

}  // namespace

HalfWatch::HalfWatch(const Layer& layer, const Tensor& tensor)
    : layer_(layer),
      tensor_(tensor),
      loud_squares_(static_cast<float>(tensor.channel_length()) * 0x1p-30F),
      channel_is_loud_(memory_size(tensor.channels())) {}

void HalfWatch::observe(const kernels::Half* values, std::int64_t first, std::int64_t count,
                        const kernels::Kernels& kernels) {
  if (!kernels.all_finite_f16(values, count)) all_finite_ = false;
  float squares = 0;
  const auto makes_loud = [&](kernels::Half value) {
    return (squares += widen_half(value) * widen_half(value)) >= loud_squares_;
  };
  const std::int64_t length = tensor_.row_length;
  if (tensor_.transposed) {
    constexpr std::int64_t kRowsToGlanceAt = 64;
    for (std::int64_t i = first; i < std::min(first + count, kRowsToGlanceAt * length); ++i) {
      squares = 0;
      if (makes_loud(values[i - first])) channel_is_loud_[i % length].store(true, std::memory_order_relaxed);
    }
    return;
  }
  for (std::int64_t row = first / length; row * length < first + count; ++row) {
    const std::int64_t begin = std::max<std::int64_t>(row * length - first, 0);
    const std::int64_t end = std::min((row + 1) * length - first, count);
    squares = 0;
    if (std::any_of(values + begin, values + end, makes_loud))
      channel_is_loud_[row].store(true, std::memory_order_relaxed);
  }
}

bool HalfWatch::overflows(const Machine& machine) const {
  constexpr std::int64_t kPiece = 1 << 15;
  std::atomic<bool> found = false;
  parallel_ranges(machine, tensor_.count, kPiece, [&](std::int64_t begin, std::int64_t end, int) {
    if (found) return;
    std::vector<float> values(end - begin);
    TensorEncoder(*machine.kernels).encode(tensor_, begin, end - begin, values.data());
    for (const float value : values) {
      if (std::isfinite(value) && std::isinf(round_to_half(value))) found = true;
    }
  });
  return found;
}

std::int64_t HalfWatch::first_underflowing_channel(const Machine& machine) const {
  std::vector<std::int64_t> quiet;
  for (std::int64_t channel = 0; channel < tensor_.channels(); ++channel) {
    if (!channel_is_loud_[channel]) quiet.push_back(channel);
  }
  if (quiet.empty()) return kNone;

  std::vector<ChannelLoss> losses(quiet.size());
  TensorEncoder encoder(*machine.kernels);
  std::vector<float> row(memory_size(tensor_.row_length));
  for (std::int64_t i = 0; i < (tensor_.transposed ? tensor_.rows() : std::ssize(quiet)); ++i) {
    encoder.encode(tensor_, (tensor_.transposed ? i : quiet[i]) * tensor_.row_length, tensor_.row_length,
                   row.data());
    if (tensor_.transposed) {
      for (std::size_t q = 0; q < quiet.size(); ++q) losses[q].add(row[quiet[q]]);
    } else {
      for (const float value : row) losses[i].add(value);
    }
  }

  const std::vector<double> bias_levels = bias_in_sums(layer_);
  const bool some_are_loud = std::ssize(quiet) < tensor_.channels();
  for (std::size_t q = 0; q < quiet.size(); ++q) {
    const double norm = std::sqrt(losses[q].squares);
    const double lost = std::sqrt(losses[q].lost_squares);
    const double bias_size = bias_levels.empty() ? 0 : bias_levels[quiet[q]];
    const bool dead = lost <= kShareOfBias * bias_size || (some_are_loud && norm <= kDeadChannel);
    if (lost > kTolerableShare * norm && !dead) return quiet[q];
  }
  return kNone;
}

std::string HalfWatch::damage(const Machine& machine) const {
  if (!all_finite_ && overflows(machine)) return "weights beyond 65504 would overflow";
  const std::int64_t channel = first_underflowing_channel(machine);
  return channel == kNone ? "" : fmt::format("channel {} would lose its digits to underflow", channel);
}

}  // namespace nnfold
