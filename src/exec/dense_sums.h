#pragma once

#include "exec/weighted_sums.h"

namespace nnfold {

// Sums for which the input is lowered to a matrix per group, packed in panels for the matrix kernel.
class DenseSums : public WeightedSums {
 protected:
  struct Panel {
    float* data;
    std::int64_t group_stride, depth_stride, column_stride;

    [[nodiscard]] float& at(std::int64_t group, std::int64_t k, std::int64_t column) const {
      return data[group * group_stride + k * depth_stride + column * column_stride];
    }
  };

  DenseSums(const Machine& machine, std::int64_t outputs, std::int64_t groups, std::int64_t depth,
            std::int64_t columns);

  // Writes those columns of every group's matrix.
  virtual void lower(Range columns, const Panel& panel) const = 0;

 private:
  [[nodiscard]] std::int64_t chunk_columns() const override;
  [[nodiscard]] std::int64_t slice_granule() const override { return panel_width_; }
  void pack(const Machine& machine) override;
  void accumulate(Range outputs, const float* weights, Range columns, Scratch& scratch) override;
  [[nodiscard]] Panel panel_at(std::int64_t column) const;

  std::int64_t groups_, depth_;
  bool by_dots_;
  std::int64_t panel_width_;
  Scratch memory_;
  float* packed_ = nullptr;
};

}  // namespace nnfold
