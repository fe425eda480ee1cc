#include "verify/weight_check.h"

#include "base/half.h"
#include "format/param_defaults.h"
#include "model/linear.h"

namespace nnfold {
namespace {

// What underflow may cost a channel: of its own norm, of its bias, or else of the loudest channel's norm.
constexpr double kUnderflowShare = 0x1p-8;
constexpr double kUnderflowShareOfBias = 0x1p-11;
constexpr double kUnderflowShareOfLoudest = 0x1p-9;
// A gain this far below its shift cannot be learnt by running the layer, and cannot show in any output.
constexpr double kInvisibleShareOfBias = 0x1p-60;

Finding compare_tensors(const Layer& layer, const Tensor& a, const Tensor& b, const Machine& machine) {
  if (same_bytes(a, b, machine)) return {};
  if (a.count != b.count || !a.is_float() || !b.is_float()) return Finding::differs("");
  WeightCheck check(a, b, 0, machine);
  const std::vector<double> levels = &a == layer.tensors.data() ? bias_in_sums(layer) : std::vector<double>();
  for (std::size_t o = 0; o < levels.size(); ++o) check.channels[o].level = static_cast<float>(levels[o]);
  const std::int64_t block = a.channels_per_block();
  std::vector<Scratch> scratch(machine.threads);
  parallel_ranges(machine, a.channels(), block, [&](std::int64_t begin, std::int64_t end, int worker) {
    if (check.has_failed()) return;
    auto* original = scratch[worker].get<float>(2 * block * a.channel_length());
    float* actual = original + block * a.channel_length();
    a.read_channels(begin, end - begin, original, *machine.kernels);
    b.read_channels(begin, end - begin, actual, *machine.kernels);
    check.compare(begin, end - begin, original, actual, worker);
  });
  Finding finding = check.finish();
  finding.method = Finding::Method::Storage;
  return finding;
}

}  // namespace

WeightCheck::WeightCheck(const Tensor& original, const Tensor& actual, int roundings, const Machine& machine)
    : channels(memory_size(original.channels())),
      kernels_(*machine.kernels),
      length_(original.channel_length()),
      storage_(original.storage == Storage::Fp16 ? Storage::Fp16 : actual.storage),
      tolerance_(roundings * kFp32Unit + (storage_ == Storage::Fp16 ? kFp16Unit : kFp32Unit)),
      floor_(storage_ == Storage::Fp16 ? kHalfSmallestNormal : 2 * kZeroedBelow / tolerance_),
      workers_(machine.threads) {}

// Some tools write zero for whatever is subnormal in fp16.
Deviation WeightCheck::worst_weight(std::int64_t channel, const float* original, const float* actual,
                                    bool allow_flush) const {
  Deviation worst{.what = "weight", .channel = channel, .storage = storage_};
  for (std::int64_t i = 0; i < length_; ++i) {
    const double expected = static_cast<double>(original[i]) * channels[channel].gain;
    const bool flushed = allow_flush && (actual[i] == 0 || original[i] == 0) &&
                         std::fabs(actual[i] - expected) <= floor_ * (1 + tolerance_);
    const double bound = tolerance_ * (std::fabs(expected) + floor_);
    const double share = flushed ? 0 : Deviation::share_of(expected, actual[i], bound);
    if (share > worst.share) worst = {"weight", channel, i, expected, actual[i], bound, share, storage_};
  }
  return worst;
}

void WeightCheck::compare_carefully(std::int64_t channel, const float* original, const float* actual,
                                    Worker& worker) {
  Channel& facts = channels[channel];
  double squares = 0, lost_squares = 0;
  for (std::int64_t i = 0; i < length_; ++i) {
    const double expected = static_cast<double>(original[i]) * facts.gain;
    if (!std::isfinite(expected) || !std::isfinite(actual[i])) continue;
    squares += expected * expected;
    lost_squares += (actual[i] - expected) * (actual[i] - expected);
  }
  const double norm = std::sqrt(squares), lost = std::sqrt(lost_squares);
  facts.norm = static_cast<float>(norm);
  facts.slack = static_cast<float>(lost);
  const Deviation worst = worst_weight(channel, original, actual, storage_ == Storage::Fp16);
  if (std::isfinite(worst.share) && lost <= kInvisibleShareOfBias * facts.level) return;
  worker.worst.keep_worse(worst);
  if (storage_ == Storage::Fp16 && lost > kUnderflowShare * norm &&
      lost > kUnderflowShareOfBias * facts.level) {
    worker.underflows.push_back({"norm of the weights", channel, 0, norm, norm - lost});
  }
}

void WeightCheck::compare(std::int64_t first, std::int64_t count, const float* original, const float* actual,
                          int worker_id) {
  Worker& worker = workers_[worker_id];
  worker.gains.resize(count);
  worker.results.resize(count);
  for (std::int64_t i = 0; i < count; ++i) worker.gains[i] = channels[first + i].gain;
  kernels_.compare_rows_f32(original, actual, count, length_, worker.gains.data(), static_cast<float>(floor_),
                            worker.results.data());

  // Rows above this lose less to fp16 underflow than they may; below 1e-30, squares lose their own digits.
  const auto loud_squares =
      static_cast<float>(storage_ == Storage::Fp16 ? static_cast<double>(length_) * 0x1p-32 : 1e-30);
  const auto safe_ratio = static_cast<float>(tolerance_ * 0.999);
  std::int64_t worst_row = kNone;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto [ratio, squares] = worker.results[i];
    const bool all_zero = squares == 0 && ratio < 1e-12F;
    if (!(ratio <= safe_ratio && (all_zero || squares >= loud_squares) && std::isfinite(squares))) {
      compare_carefully(first + i, original + i * length_, actual + i * length_, worker);
      continue;
    }
    channels[first + i].norm = std::sqrt(squares);
    if (worst_row == kNone || ratio > worker.results[worst_row].worst_ratio) worst_row = i;
  }
  // Only a row that may set a record is measured exactly.
  if (worst_row != kNone && (!worker.worst.exists() || worker.results[worst_row].worst_ratio >
                                                           1.125 * worker.worst.share * tolerance_)) {
    worker.worst.keep_worse(
        worst_weight(first + worst_row, original + worst_row * length_, actual + worst_row * length_, false));
  }
  if (worker.worst.share > 1) failed_ = true;
}

Finding WeightCheck::finish() const {
  Finding finding{.method = Finding::Method::Executed};
  double loudest = 0;
  for (const Channel& channel : channels) loudest = std::max<double>(loudest, channel.norm);
  for (const Worker& worker : workers_) {
    finding.add(worker.worst);
    for (Deviation underflow : worker.underflows) {
      underflow.bound = kUnderflowShareOfLoudest * loudest;
      underflow.share = Deviation::share_of(underflow.expected, underflow.actual, underflow.bound);
      if (underflow.share > 1) finding.add(underflow);
      ++finding.underflowed_channels;
    }
  }
  return finding;
}

Finding compare_layers(const Layer& a, const Layer& b, const Machine& machine) {
  const bool same_type = a.type == b.type && (a.type != Type::Custom || a.custom_type == b.custom_type);
  if (!same_type || a.tops.size() != b.tops.size() || a.tensors.size() != b.tensors.size() ||
      !same_effective_params(a, b)) {
    return Finding::differs("");
  }
  Finding finding;
  // The small tensors come last in a layer, and are the cheapest to tell apart.
  for (std::size_t i = a.tensors.size(); i-- > 0;) {
    Finding part = compare_tensors(a, a.tensors[i], b.tensors[i], machine);
    if (!part.agrees()) return part;
    finding.add(part);
  }
  return finding;
}

}  // namespace nnfold
