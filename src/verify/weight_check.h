// Compares every weight with its expected value, block by block.
#pragma once

#include <atomic>
#include <span>

#include "model/model.h"
#include "verify/finding.h"

namespace nnfold {

class WeightCheck {
 public:
  struct Channel {
    float gain = 1;   // The expected weights are the original ones times this.
    float level = 0;  // The size of the bias, in units of the actual weights' sum.
    float norm = 0;   // Out: the 2-norm of the weights.
    float slack = 0;  // Out: the 2-norm of errors that were accepted as underflow.
  };

  // `roundings` is how many fp32 operations may lie between an original weight and an actual one.
  WeightCheck(const Tensor& original, const Tensor& actual, int roundings, const Machine& machine);

  // A gain that is read from one weight has that weight's error too.
  void allow_measured_gains() { tolerance_ *= 2.125; }

  // From any thread, with its own `worker`.
  void compare(std::int64_t first, std::int64_t count, const float* original, const float* actual,
               int worker);
  [[nodiscard]] bool has_failed() const { return failed_; }
  [[nodiscard]] Finding finish() const;

  // Relatively, what one weight may be off by.
  [[nodiscard]] double tolerance() const { return tolerance_; }
  // Below this size, a weight may be off by as much as one of this size.
  [[nodiscard]] double floor() const { return floor_; }

  std::vector<Channel> channels;

 private:
  struct Worker {
    Deviation worst;
    std::vector<Deviation> underflows;
    std::vector<float> gains;
    std::vector<kernels::RowComparison> results;
  };

  [[nodiscard]] Deviation worst_weight(std::int64_t channel, const float* original, const float* actual,
                                       bool allow_flush) const;
  void compare_carefully(std::int64_t channel, const float* original, const float* actual, Worker& worker);

  const kernels::Kernels& kernels_;
  std::int64_t length_;
  Storage storage_;
  double tolerance_, floor_;
  std::vector<Worker> workers_;
  std::atomic<bool> failed_ = false;
};

// Whether two layers are the same up to how their parameters are printed and their weights stored.
Finding compare_layers(const Layer& a, const Layer& b, const Machine& machine);

}  // namespace nnfold
