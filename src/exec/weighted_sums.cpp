#include "exec/weighted_sums.h"

#include "exec/dense_sums.h"
#include "exec/op.h"

namespace nnfold {
namespace {

std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

class MatrixSums : public DenseSums {
 public:
  MatrixSums(std::int64_t outputs, const MatrixView& input, const Machine& machine)
      : DenseSums(machine, outputs, 1, input.depth, input.columns), input_(input) {}

 private:
  void lower(Range columns, const Panel& panel) const override {
    for (std::int64_t n = 0; n < columns.size; ++n) {
      const float* from = input_.data + (columns.begin + n) * input_.column_stride;
      for (std::int64_t k = 0; k < input_.depth; ++k) panel.at(0, k, n) = from[k * input_.depth_stride];
    }
  }

  MatrixView input_;
};

}  // namespace

void WeightedSums::compute(const Tensor& weights, const WeightReader& read, const Machine& machine) {
  const std::int64_t outputs = weights.channels();
  const std::int64_t length = weights.channel_length();
  const Machine team =
      machine.for_work(outputs * length / 16 * std::min<std::int64_t>(columns_ + 8, 1 << 20));
  // Where each weight is used many times, blocks are whole register tiles of 6 or 8 rows.
  std::int64_t block = weights.channels_per_block();
  if (columns_ > 8)
    block = std::min(round_up(block, length > (1 << 16) ? 1 : 24),
                     round_up(outputs / (2 * team.threads) + 1, 24));
  block = std::min(block, outputs);
  const std::int64_t blocks = (outputs + block - 1) / block;

  std::vector<std::array<Scratch, 2>> scratch(team.threads);
  for (std::int64_t first = 0; first < columns_; first += chunk_columns()) {
    prepare({first, std::min(chunk_columns(), columns_ - first)}, team);
    const std::int64_t wanted =
        team.threads > 1 && slice_granule() > 0 ? (4 * team.threads + blocks - 1) / blocks : 1;
    const std::int64_t slice =
        wanted > 1 ? round_up(std::max<std::int64_t>(chunk_.size / wanted, 64), slice_granule())
                   : chunk_.size;
    const std::int64_t slices = (chunk_.size + slice - 1) / slice;
    parallel_for(team, blocks * slices, [&](std::int64_t task, int worker) {
      const std::int64_t row = task / slices * block;
      const std::int64_t column = task % slices * slice;
      const Range rows{row, std::min(block, outputs - row)};
      auto* values = scratch[worker][0].get<float>(block * length + kWeightSlack);
      read(rows.begin, rows.size, values);
      std::fill_n(values + rows.size * length, kWeightSlack, 0.0F);
      accumulate(rows, values, {first + column, std::min(slice, chunk_.size - column)}, scratch[worker][1]);
    });
  }
}

DenseSums::DenseSums(const Machine& machine, std::int64_t outputs, std::int64_t groups, std::int64_t depth,
                     std::int64_t columns)
    : WeightedSums(machine, columns),
      groups_(groups),
      depth_(depth),
      // A few columns would leave most lanes idle, so they become dot products.
      by_dots_(columns < static_cast<std::int64_t>(kernels_.lanes) &&
               depth >= static_cast<std::int64_t>(kernels_.lanes)),
      panel_width_(by_dots_ ? columns
                            : std::min(round_up(columns, static_cast<std::int64_t>(kernels_.lanes)),
                                       2 * static_cast<std::int64_t>(kernels_.lanes))) {
  sums = Array(Shape{outputs, columns});
}

std::int64_t DenseSums::chunk_columns() const {
  return round_up(std::max<std::int64_t>(128, (1 << 19) / (groups_ * depth_)), panel_width_);
}

DenseSums::Panel DenseSums::panel_at(std::int64_t column) const {
  return {packed_ + (column - chunk_.begin) * groups_ * depth_, depth_ * panel_width_,
          by_dots_ ? 1 : panel_width_, by_dots_ ? depth_ : 1};
}

void DenseSums::pack(const Machine& machine) {
  packed_ = memory_.get<float>(round_up(chunk_.size, panel_width_) * groups_ * depth_);
  const std::int64_t step = round_up((1 << 14) / (groups_ * depth_) + 1, panel_width_);
  parallel_ranges(machine, chunk_.size, step, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t at = begin; at < end; at += panel_width_) {
      const Range columns{chunk_.begin + at, std::min(panel_width_, end - at)};
      const Panel panel = panel_at(columns.begin);
      if (columns.size < panel_width_) std::fill_n(panel.data, groups_ * panel.group_stride, 0.0F);
      lower(columns, panel);
    }
  });
}

void DenseSums::accumulate(Range outputs, const float* weights, Range columns, Scratch& /*scratch*/) {
  const std::int64_t per_group = sums.shape()[0] / groups_;
  const auto kernel = by_dots_ ? kernels_.multiply_transposed_f32 : kernels_.multiply_f32;
  const auto size = [](std::int64_t n) { return static_cast<std::size_t>(n); };
  for (std::int64_t row = outputs.begin, stop = row + outputs.size; row < stop;) {
    const std::int64_t group = row / per_group;
    const std::int64_t rows = std::min(stop, (group + 1) * per_group) - row;
    for (std::int64_t at = columns.begin, end = at + columns.size; at < end; at += panel_width_) {
      kernel({.a = weights + (row - outputs.begin) * depth_,
              .a_stride = size(depth_),
              .b = &panel_at(at).at(group, 0, 0),
              .b_stride = size(by_dots_ ? depth_ : panel_width_),
              .c = &sums[row * columns_ + at],
              .c_stride = size(columns_),
              .m = size(rows),
              .n = size(std::min(panel_width_, end - at)),
              .k = size(depth_)});
    }
    row += rows;
  }
}

std::unique_ptr<WeightedSums> matrix_sums(std::int64_t outputs, const MatrixView& input,
                                          const Machine& machine) {
  return std::make_unique<MatrixSums>(outputs, input, machine);
}

Array multiply(const Tensor& weights, const MatrixView& input, const Machine& machine, bool half_weights) {
  MatrixSums product(weights.channels(), input, machine);
  const auto read = [&](std::int64_t first, std::int64_t count, float* to) {
    weights.read_channels(first, count, to, *machine.kernels);
    if (half_weights)
      round_all_to_half({to, static_cast<std::size_t>(count * input.depth)}, *machine.kernels);
  };
  product.compute(weights, read, machine);
  return product.sums;
}

Tensor borrow_matrix(const float* data, std::int64_t rows, std::int64_t columns, bool transposed) {
  return {.count = rows * columns,
          .row_length = columns,
          .transposed = transposed,
          .source = std::make_shared<BorrowedBytes>(data)};
}

}  // namespace nnfold
