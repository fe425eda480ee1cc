// The sums of weights times input, [outputs][positions], with the weights arriving in blocks of whole
// outputs. So no tensor is ever held whole, and a caller can look at each block while it is in cache.
#pragma once

#include <functional>
#include <memory>

#include "exec/array.h"
#include "shape/geometry.h"

namespace nnfold {

// A block of weights has to be readable this far past its end.
inline constexpr std::int64_t kWeightSlack = kernels::kMostLanes;

// Reads the weights of outputs [first, first + count).
using WeightReader = std::function<void(std::int64_t first, std::int64_t count, float* to)>;

class WeightedSums {
 public:
  virtual ~WeightedSums() = default;

  // Streams all weights, once for each chunk of the input.
  void compute(const Tensor& weights, const WeightReader& read, const Machine& machine);

  // For callers that stream the weights themselves: prepare_all() once, then add() for each block, from any
  // thread.
  void prepare_all(const Machine& machine) { prepare({0, columns_}, machine); }
  void add(Range outputs, const float* weights, Scratch& scratch) {
    accumulate(outputs, weights, chunk_, scratch);
  }

  Array sums;

 protected:
  WeightedSums(const Machine& machine, std::int64_t columns)
      : kernels_(*machine.kernels), columns_(columns) {}

  void prepare(Range chunk, const Machine& machine) {
    chunk_ = chunk;
    pack(machine);
  }
  [[nodiscard]] virtual std::int64_t chunk_columns() const { return columns_; }
  // Threads may share an output if they take multiples of this many columns; 0 if they may not.
  [[nodiscard]] virtual std::int64_t slice_granule() const { return 0; }
  virtual void pack(const Machine& machine) = 0;
  virtual void accumulate(Range outputs, const float* weights, Range columns, Scratch& scratch) = 0;

  const kernels::Kernels& kernels_;
  std::int64_t columns_;
  Range chunk_;
};

// A matrix of `depth` rows anywhere in memory.
struct MatrixView {
  const float* data;
  std::int64_t depth, columns;
  std::int64_t depth_stride, column_stride;
};

// The arrays must outlive the result.
std::unique_ptr<WeightedSums> matrix_sums(std::int64_t outputs, const MatrixView& input,
                                          const Machine& machine);
// `inputs` are the data and, for DeformableConv2D, its offsets and mask.
std::unique_ptr<WeightedSums> window_sums(const Linear& linear, std::span<const Array> inputs,
                                          float pad_value, const Machine& machine);

// weights * input as [outputs][columns], for weights in a tensor or in memory.
Array multiply(const Tensor& weights, const MatrixView& input, const Machine& machine,
               bool half_weights = false);
Tensor borrow_matrix(const float* data, std::int64_t rows, std::int64_t columns, bool transposed = false);

}  // namespace nnfold
