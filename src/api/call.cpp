#include "api/call.h"

#include "base/error.h"
#include "exec/run_layer.h"
#include "kernels/dispatch.h"
#include "model/synthetic.h"
#include "passes/driver.h"

namespace nnfold {
namespace {

Shape stated_shape(const std::string& blob, const std::vector<int>& numbers) {
  const std::vector<Extent> extents(numbers.begin(), numbers.end());
  if (extents.empty() || extents.size() > Shape::kMostAxes ||
      !std::all_of(extents.begin(), extents.end(), known) || Shape::innermost_first(extents).oversized()) {
    fail("the shape of '{}' has to be W, W,H, W,H,C or W,H,D,C, with positive numbers of a possible size",
         blob);
  }
  return Shape::innermost_first(extents);
}

Result failure(Status status, const char* message, bool with_json) {
  Result result;
  result.status = status;
  result.message = message;
  if (with_json) result.json = failure_json(status == Status::Unchecked, message);
  return result;
}

}  // namespace

Call::Call(const Options& given) : options(given), machine(select_machine(given.isa, given.threads)) {
  for (const auto& [blob, numbers] : given.shapes) shapes[blob] = stated_shape(blob, numbers);
  for (const auto& [custom, built_in] : given.treat) {
    if (type_named(built_in) == Type::Custom)
      fail("--treat {}={}: ncnn has no layer type '{}'", custom, built_in, built_in);
    if (type_named(custom) != Type::Custom)
      fail("--treat {}={}: '{}' is itself built in", custom, built_in, custom);
    treatments[custom] = type_named(built_in);
  }
  for (const auto& [name, bytes] : given.custom_bytes) {
    if (bytes < 0 || bytes % 4 != 0)
      fail("--custom-bytes {}={}: ncnn keeps tensors in multiples of 4 bytes", name, bytes);
    custom_bytes[name] = bytes;
  }
}

std::string bin_path_of(const ModelSource& source) {
  return weights_path(source.param_path, source.bin_path);
}

Model Call::load_graph(const ModelSource& source) const {
  if (source.param_data == nullptr && source.param_path.empty()) fail("no model was given");
  if (source.param_data == nullptr) return read_param(open_bytes(source.param_path), treatments);
  std::string_view text(static_cast<const char*>(source.param_data), source.param_size);
  if (text.ends_with('\0')) text.remove_suffix(1);  // As ncnn's load_param_mem wants it.
  return read_param(borrow_bytes("(param in memory)", text.data(), text.size()), treatments);
}

Model Call::load(const ModelSource& source) const {
  Model model = load_graph(source);
  if (source.random_weights) {
    attach_synthetic_weights(model, options.seed);
  } else if (source.param_data != nullptr) {
    attach_weights(model,
                   borrow_bytes("(weights in memory)", source.bin_data,
                                source.bin_data != nullptr ? source.bin_size : 0),
                   custom_bytes);
  } else {
    attach_weights(model, open_bytes(bin_path_of(source)), custom_bytes);
  }
  return model;
}

Model Call::load(const NamedBytes& param, const NamedBytes& bin) const {
  Model model = read_param(param, treatments);
  attach_weights(model, bin, custom_bytes);
  return model;
}

Progress Call::progress(const char* stage) const {
  if (!options.progress) return {};
  return [this, stage](std::int64_t done, std::int64_t total) {
    options.progress(stage, static_cast<double>(done) / static_cast<double>(total));
  };
}

Result guarded(const Options& options, const std::function<Result(const Call&)>& body) noexcept {
  try {
    return body(Call(options));
  } catch (const Unrunnable& error) {
    return failure(Status::Unchecked, error.what(), options.json);
  } catch (const std::bad_alloc&) {
    return failure(Status::Failed, "out of memory", false);
  } catch (const std::exception& error) {
    return failure(Status::Failed, error.what(), options.json);
  } catch (...) {
    return failure(Status::Failed, "a callback threw an exception", options.json);
  }
}

ModelSource ModelSource::files(const std::string& param_path, const std::string& bin_path) {
  ModelSource source;
  source.param_path = param_path;
  source.bin_path = bin_path;
  return source;
}

ModelSource ModelSource::memory(const void* param, std::size_t param_size, const void* bin,
                                std::size_t bin_size) {
  ModelSource source;
  source.param_data = param;
  source.param_size = param_size;
  source.bin_data = bin;
  source.bin_size = bin_size;
  return source;
}

std::vector<PassName> pass_names() {
  std::vector<PassName> names;
  for (const PassInfo& pass : passes()) names.push_back({std::string(pass.name), std::string(pass.summary)});
  return names;
}

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const kernels::Kernels* table : kernels::supported()) names.emplace_back(table->name);
  return names;
}

const char* version() { return NNFOLD_VERSION; }

}  // namespace nnfold
