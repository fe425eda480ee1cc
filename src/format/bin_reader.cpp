#include "format/bin_reader.h"

#include <set>

#include "base/error.h"
#include "format/foreign.h"

namespace nnfold {
namespace {

Storage storage_of_tag(std::uint32_t tag) {
  switch (tag) {
    case kFp32Tag:
    case kOtherFp32Tag: return Storage::Fp32;
    case kFp16Tag: return Storage::Fp16;
    case kInt8Tag: return Storage::Int8;
    default: return Storage::Table;
  }
}

// Gives custom layers their stated bytes as one tensor. Returns the advice for a .bin that does not fit,
// unless all of them are known to have no weights.
std::string add_custom_tensors(Model& model, const CustomBytes& custom_bytes) {
  std::set<std::string_view> unstated;
  bool any_stated = false;
  for (Layer& layer : model.layers) {
    if (layer.type != Type::Custom) continue;
    auto stated = custom_bytes.find(layer.name);
    if (stated == custom_bytes.end()) stated = custom_bytes.find(layer.custom_type);
    if (stated == custom_bytes.end()) {
      unstated.insert(layer.custom_type);
    } else if (stated->second > 0) {
      any_stated = true;
      layer.tensors = {{.storage = Storage::Opaque,
                        .written = Storage::Opaque,
                        .count = stated->second,
                        .row_length = stated->second}};
    }
  }
  if (unstated.empty()) return any_stated ? "; check --custom-bytes" : "";
  return fmt::format(
      "; the custom layers ({}) may have weights: state them with --custom-bytes TYPE=BYTES (or "
      "LAYER=BYTES), or with --treat TYPE=BUILTIN",
      fmt::join(unstated, ", "));
}

}  // namespace

void attach_weights(Model& model, NamedBytes bytes, const CustomBytes& custom_bytes) {
  refuse_foreign_weights(bytes.name, bytes.head(64));
  // Where tensors are tiny, a system call for each costs more than one copy of the file.
  if (bytes.size <= (256 << 10) + 1024 * std::ssize(model.layers)) bytes = copy_to_memory(bytes);
  const std::string custom_advice = add_custom_tensors(model, custom_bytes);
  const Layer* first_table = nullptr;
  const auto diagnosis = [&] {
    if (!custom_advice.empty()) return std::string(custom_advice);
    if (first_table == nullptr) return std::string("; it is truncated, or belongs to another .param");
    return fmt::format("; from {} on, it does not seem to belong to this .param", first_table->label());
  };

  std::int64_t at = 0;
  for (Layer& layer : model.layers) {
    for (Tensor& tensor : layer.tensors) {
      if (tensor.tagged && at + 4 <= bytes.size) {
        bytes.source->read(at, 4, &tensor.tag);
        tensor.storage = tensor.written = storage_of_tag(tensor.tag);
        if (tensor.storage == Storage::Table && first_table == nullptr) first_table = &layer;
      }
      if (tensor.file_bytes() > bytes.size - at) {
        fail("{}: does not fit the graph: it has {} bytes, but {} ({}:{}) needs {} at offset {}{}",
             bytes.name, bytes.size, layer.label(), model.name, layer.line, tensor.file_bytes(), at,
             diagnosis());
      }
      tensor.source = bytes.source;
      tensor.offset = at + (tensor.tagged ? 4 : 0);
      at += tensor.file_bytes();
    }
  }
  // Any four bytes pass as the tag of a table, so that is how misplaced bytes show.
  if (at < bytes.size && (!custom_advice.empty() || first_table != nullptr)) {
    fail("{}: does not fit the graph: {} of its {} bytes belong to no layer of {}{}", bytes.name,
         bytes.size - at, bytes.size, model.name, diagnosis());
  }
  if (at < bytes.size) {
    model.notes.push_back(fmt::format("{}: left out {} spare bytes at the end, which ncnn ignores",
                                      bytes.name, bytes.size - at));
  }
  model.has_weights = true;
}

}  // namespace nnfold
