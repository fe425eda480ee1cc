#include "api/destination.h"

#include "api/call.h"
#include "base/error.h"
#include "model/tensor_layout.h"
#include "passes/linear_edit.h"

namespace nnfold {
namespace {

// Only weights are narrowed: biases and constants are small, and floats that ncnn quantises would round
// otherwise.
void choose_storage(Model& model, WeightStorage storage) {
  for (Layer& layer : model.layers) {
    if (storage == WeightStorage::Keep || layer.type == Type::Custom ||
        std::none_of(layer.tensors.begin(), layer.tensors.end(), [](const Tensor& t) { return t.tagged; }))
      continue;
    const std::vector<TensorSpec> specs = tensor_layout(layer);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      Tensor& tensor = layer.tensors[i];
      if (!tensor.tagged || !tensor.is_float()) continue;
      if (storage == WeightStorage::Fp32) tensor.written = Storage::Fp32;
      if (storage == WeightStorage::Fp16 && specs[i].role == Role::Weights) tensor.written = Storage::Fp16;
    }
  }
}

std::vector<DamagedTensor> write_settled(const Model& model, ByteSink& sink, const Machine& machine,
                                         const Progress& progress, const ReadBack& check) {
  if (std::none_of(model.layers.begin(), model.layers.end(), has_input_shifts))
    return write_weights(model, sink, machine, progress, check);
  Model settled = model;
  for (Layer& layer : settled.layers) settle_input_shifts(layer, machine);
  return write_weights(settled, sink, machine, progress, check);
}

// Returns whether the output replaces the input.
bool check_output_paths(const ModelSource& input, const std::string& param, const std::string& stated_bin) {
  if (param.empty()) fail("no output was given");
  const std::string bin = weights_path(param, stated_bin);
  if (same_file(param, bin)) fail("{}: the new .param and .bin cannot be one file", param);
  if (input.param_data != nullptr) return false;
  const std::string input_bin = input.random_weights ? "" : bin_path_of(input);
  const auto is_input_bin = [&](const std::string& path) {
    return !input_bin.empty() && same_file(path, input_bin);
  };
  if (is_input_bin(param)) fail("{}: the new .param would overwrite the input's weights", param);
  if (same_file(bin, input.param_path)) fail("{}: the new weights would overwrite the input's .param", bin);
  const bool replaces_param = same_file(param, input.param_path);
  if (stated_bin.empty() && !input_bin.empty() && replaces_param != is_input_bin(bin)) {
    fail("{}: writing this and {} would replace only half of the input model; choose another name", param,
         bin);
  }
  return replaces_param || is_input_bin(bin);
}

}  // namespace

std::vector<std::string> Destination::write(Model& model, WeightStorage storage, const Machine& machine,
                                            const Progress& progress, const ReadBack& check) {
  choose_storage(model, storage);
  param().assign(write_param(model));
  std::vector<std::string> widened;
  for (auto damaged = write_settled(model, bin(), machine, progress, check); !damaged.empty();
       damaged = write_settled(model, bin(), machine, progress, check)) {
    for (const DamagedTensor& entry : damaged) {
      model.layers[entry.layer].tensors[entry.tensor].written = Storage::Fp32;
      widened.push_back(fmt::format("{}: {}", model.layers[entry.layer].label(), entry.cause));
    }
  }
  return widened;
}

FileDestination::FileDestination(const ModelSource& input, const std::string& param_path,
                                 const std::string& bin_path, bool survive_kill)
    : options_{.sync = check_output_paths(input, param_path, bin_path), .survive_kill = survive_kill},
      param_(param_path, survive_kill),
      bin_(weights_path(param_path, bin_path), survive_kill) {}

void FileDestination::commit() { publish(std::array{&bin_, &param_}, options_); }

}  // namespace nnfold
