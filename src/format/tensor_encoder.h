// Turns any range of a tensor into the values that the file will hold: read, widen, multiply, narrow.
#pragma once

#include "model/tensor.h"

namespace nnfold {

// One per thread.
class TensorEncoder {
 public:
  explicit TensorEncoder(const kernels::Kernels& kernels) : kernels_(kernels) {}

  // Elements [first, first + count) with their gains applied.
  void encode(const Tensor& tensor, std::int64_t first, std::int64_t count, float* to);
  void encode(const Tensor& tensor, std::int64_t first, std::int64_t count, kernels::Half* to);
  // The same as ncnn will load them: in the storage that is to be written, then widened.
  void as_stored(const Tensor& tensor, std::int64_t first, std::int64_t count, float* to);

 private:
  template <class To>
  void encode_pieces(const Tensor& tensor, std::int64_t first, std::int64_t count, To* to);
  template <class From, class To>
  void scale(const Tensor& tensor, std::int64_t first, std::int64_t count, const From* from, To* to);

  const kernels::Kernels& kernels_;
  Scratch input_, gains_, halves_;
};

}  // namespace nnfold
