// Small models in memory, written as the lines of a .param file.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "api/call.h"
#include "api/destination.h"
#include "model/synthetic.h"

namespace nnfold::test {

inline std::string param_text(const std::string& layers) {
  const auto count = std::count(layers.begin(), layers.end(), '\n');
  return fmt::format("7767517\n{} {}\n{}", count, 4 * count, layers);
}

// With seeded random weights.
inline Model make_model(const std::string& layers, std::uint64_t seed = 1) {
  const std::string text = param_text(layers);
  Model model = read_param(borrow_bytes("test.param", text.data(), text.size()));
  attach_synthetic_weights(model, seed);
  return model;
}

inline ModelBuffers to_buffers(Model model, WeightStorage storage = WeightStorage::Keep) {
  ModelBuffers buffers;
  BufferDestination destination(buffers);
  destination.write(model, storage, select_machine(), {});
  destination.commit();
  return buffers;
}

// The model refers to the buffers.
inline Model from_buffers(const ModelBuffers& buffers) {
  const Options options;
  return Call(options).load(buffers.source());
}

// Calls edit(values) and stores the result in the tensor's place.
template <class Edit>
void edit_tensor(Tensor& tensor, Edit edit) {
  std::vector<double> values = tensor.values();
  edit(values);
  tensor.gains.reset();
  tensor.computed = std::make_shared<const std::vector<double>>(std::move(values));
}

}  // namespace nnfold::test
