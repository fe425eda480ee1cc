// Finds out whether fp16 damages a tensor. While the tensor is written, a glance at each channel clears
// nearly all of them; only the rest are read again and measured.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "model/model.h"

namespace nnfold {

class HalfWatch {
 public:
  HalfWatch(const Layer& layer, const Tensor& tensor);

  // From any thread: elements [first, first + count) as they are written.
  void observe(const kernels::Half* values, std::int64_t first, std::int64_t count,
               const kernels::Kernels& kernels);
  // Once all was observed: why the tensor has to stay fp32, or nothing.
  [[nodiscard]] std::string damage(const Machine& machine) const;

 private:
  [[nodiscard]] bool overflows(const Machine& machine) const;
  [[nodiscard]] std::int64_t first_underflowing_channel(const Machine& machine) const;

  const Layer& layer_;
  const Tensor& tensor_;
  float loud_squares_;
  std::vector<std::atomic<bool>> channel_is_loud_;
  std::atomic<bool> all_finite_ = true;
};

}  // namespace nnfold
