#include "format/param_file.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"
#include "base/limits.h"
#include "format/foreign.h"
#include "format/param_value.h"
#include "model/activation.h"
#include "model/name_index.h"
#include "model/tensor_layout.h"

namespace nnfold {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }

// Found while looking ahead, so it is not about the layer that is being read.
struct LineError : Error {
  using Error::Error;
};

// ncnn reads a stream of words; lines matter only to messages and to where a value ends.
class Words {
 public:
  explicit Words(std::string_view text) : unread_(text) {}

  // The rest of the line, from the next word on; empty at the end of the file.
  std::string_view& rest() {
    for (;;) {
      while (!line_.empty() && is_blank(line_[0])) line_.remove_prefix(1);
      if (!line_.empty() || unread_.empty()) return line_;
      next_line();
    }
  }

  std::string_view take(const char* what) {
    const std::string_view line = rest();
    if (line.empty()) fail("the file ends where {} should follow; it is truncated", what);
    const std::string_view word =
        line.substr(0, std::find_if(line.begin(), line.end(), is_blank) - line.begin());
    if (word.size() > limits::kNameBytes)
      fail("{} is longer than the {} bytes that ncnn reads", what, limits::kNameBytes);
    line_.remove_prefix(word.size());
    return word;
  }

  int take_count(const char* what, std::int64_t least, std::int64_t most) {
    const std::string_view word = take(what);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error == std::errc::invalid_argument || end != word.data() + word.size())
      fail("expected {}, found '{}'", what, word);
    if (error != std::errc() || value < least || value > most) {
      fail("{} is {}, outside the limits of {} to {}", what, word, least, most);
    }
    return static_cast<int>(value);
  }

  bool at_pair() {
    const std::string_view line = rest();
    const std::size_t sign = line.starts_with('-') || line.starts_with('+') ? 1 : 0;
    return line.size() > sign && line[sign] >= '0' && line[sign] <= '9';
  }

  void skip_line() { line_ = {}; }
  [[nodiscard]] int line_number() const { return line_number_; }

 private:
  void next_line() {
    ++line_number_;
    std::size_t end = 0;
    for (; end < unread_.size() && unread_[end] != '\n' && unread_[end] != '\r'; ++end) {
      if (unread_[end] == '\0') throw LineError("the text holds a NUL byte; the file is damaged");
    }
    if (end > limits::kLineBytes)
      throw LineError(fmt::format("the line exceeds the limit of {} bytes", limits::kLineBytes));
    line_ = unread_.substr(0, end);
    unread_.remove_prefix(std::min(unread_.size(), end + (unread_.substr(end, 2) == "\r\n" ? 2 : 1)));
  }

  std::string_view unread_;
  std::string_view line_;
  int line_number_ = 0;
};

void check_blob_count(const char* what, int count, int least, int most) {
  if (count < least) fail("it has {} {}, but needs {}", count, what, least);
  if (count > most) fail("it has {} {}, but takes at most {}", count, what, most);
}

// Converters leave layers with more blobs than their type uses, and ncnn loads them. They pass as custom
// layers.
void set_aside_if_overloaded(Layer& layer) {
  const TypeInfo& info = type_info(layer.type);
  if (std::ssize(layer.bottoms) <= info.most_bottoms && std::ssize(layer.tops) <= info.most_tops) return;
  if (layer.type == Type::Input || !tensor_layout(layer).empty()) return;
  layer.custom_type = std::string(layer.type_name());
  layer.type = Type::Custom;
}

// What ncnn refuses at load, or would read out of bounds.
void check_layer(const Layer& layer) {
  const Params& p = layer.params;
  const TypeInfo& info = type_info(layer.type);
  check_blob_count("bottoms", static_cast<int>(layer.bottoms.size()), info.least_bottoms, info.most_bottoms);
  check_blob_count("tops", static_cast<int>(layer.tops.size()), info.least_tops, info.most_tops);
  const bool old_softmax = layer.type == Type::Softmax && p.flag(0) && !p.flag(1);
  const bool old_reduction = layer.type == Type::Reduction && !p.integers(3).empty() && !p.flag(5);
  if (old_softmax || old_reduction) {
    fail("its axis is from an old converter and ncnn refuses it (parameter {} is 0); convert the model again",
         old_softmax ? 1 : 5);
  }
  const Activation activation = fused_activation(layer);
  if (std::ssize(p.integers(kActivationParamsId)) < activation.param_count()) {
    fail("its activation {} needs {} values in parameter {}", activation.name(), activation.param_count(),
         kActivationParamsId);
  }
}

class ParamReader {
 public:
  ParamReader(const std::string& name, std::string_view text, const Treatments& treatments)
      : words_(text), size_(std::ssize(text)), treatments_(treatments), model_{.name = name} {}

  Model read() && {
    try {
      read_file();
    } catch (const Error& error) {
      if (!inside_layer_ || dynamic_cast<const LineError*>(&error) != nullptr)
        fail("{}:{}: {}", model_.name, words_.line_number(), error.what());
      fail("{}: {}", model_.place(model_.layers.back()), error.what());
    }
    return std::move(model_);
  }

 private:
  void read_file() {
    if (words_.take("the magic number") != kParamMagic) fail("the magic number has to be {}", kParamMagic);
    const int layers = words_.take_count("the layer count", 1, limits::kLayers);
    const int blobs = words_.take_count("the blob count", 1, 8 * limits::kLayers);
    const auto plausible = static_cast<std::size_t>(std::min<std::int64_t>(layers, size_ / 16));
    model_.layers.reserve(plausible);
    model_.blobs.reserve(plausible);
    for (int i = 0; i < layers; ++i) {
      if (words_.rest().empty()) {
        fail(
            "the file ends after {} of the {} layers that it announces; it is truncated, or its layer count "
            "is too high",
            i, layers);
      }
      read_layer();
    }
    if (model_.blobs.empty()) fail("none of its layers has a blob");
    note_left_out(layers);
    if (blobs < std::ssize(model_.blobs)) {
      model_.notes.push_back(
          fmt::format("{} announces {} blobs but has {}, which makes ncnn write out of bounds", model_.name,
                      blobs, model_.blobs.size()));
    }
  }

  void read_layer() {
    const std::string_view type_name = words_.take("a layer type");
    if (type_name == "pnnx.Input")
      fail("this is pnnx IR; use the .ncnn.param and .ncnn.bin that pnnx writes beside it");
    Layer& layer =
        model_.layers.emplace_back(Layer{.type = type_named(type_name), .line = words_.line_number()});
    if (layer.type == Type::Custom) {
      layer.custom_type = type_name;
      if (const auto found = treatments_.find(type_name); found != treatments_.end())
        layer.type = found->second;
    }
    layer.name = words_.take("a layer name");
    inside_layer_ = true;
    const int bottoms = words_.take_count("the bottom count", 0, limits::kBlobsPerLayer);
    const int tops = words_.take_count("the top count", 0, limits::kBlobsPerLayer);
    const auto id = static_cast<LayerId>(model_.layers.size() - 1);
    for (int i = 0; i < bottoms; ++i) {
      const std::string_view name = words_.take("a blob name");
      const BlobId known = names_.find(name);
      layer.bottoms.push_back(known != kNone ? known : add_blob(name, kNone));
      model_.blobs[layer.bottoms.back()].consumers.push_back(id);
    }
    for (int i = 0; i < tops; ++i) layer.tops.push_back(add_blob(words_.take("a blob name"), id));
    if (words_.at_pair()) {
      layer.params.reserve(
          std::min<std::size_t>(kParamIds, std::count(words_.rest().begin(), words_.rest().end(), '=')));
    }
    while (words_.at_pair()) layer.params.set(take_param(words_.rest()));
    set_aside_if_overloaded(layer);
    check_layer(layer);
    const std::vector<TensorSpec> specs = tensor_layout(layer);
    layer.tensors.reserve(specs.size());
    for (const TensorSpec& spec : specs) layer.tensors.push_back(spec.unloaded());
    inside_layer_ = false;
  }

  BlobId add_blob(std::string_view name, LayerId producer) {
    const auto blob = static_cast<BlobId>(model_.blobs.size());
    model_.blobs.push_back({.name = std::string(name), .producer = producer});
    if (!names_.add(name, blob)) model_.shadowed_blobs.push_back(blob);
    return blob;
  }

  void note_left_out(int layers) {
    if (words_.rest().empty()) return;
    const int first = words_.line_number();
    const std::string opening(words_.rest().substr(0, 60));
    int lines = 0;
    for (; !words_.rest().empty(); words_.skip_line()) ++lines;
    model_.notes.push_back(
        fmt::format("{}:{}: left out {} line{} after the {} counted layers, as ncnn does: {}", model_.name,
                    first, lines, lines == 1 ? "" : "s", layers, opening));
  }

  Words words_;
  std::int64_t size_;
  const Treatments& treatments_;
  Model model_;
  NameIndex names_;
  bool inside_layer_ = false;
};

void append_padded(std::string& text, std::string_view word) {
  constexpr std::size_t kColumn = 24;
  text.append(word).append(kColumn - std::min(kColumn, word.size()) + 1, ' ');
}

}  // namespace

Model read_param(const NamedBytes& bytes, const Treatments& treatments) {
  refuse_foreign_graph(bytes.name, bytes.head(4096));
  if (bytes.size > limits::kParamFileBytes)
    fail("{}: exceeds the limit of {} bytes", bytes.name, limits::kParamFileBytes);
  const std::string text = bytes.head(bytes.size);
  return ParamReader(bytes.name, without_bom(text), treatments).read();
}

std::string write_param(const Model& model) {
  std::string text = fmt::format("{}\n{} {}\n", kParamMagic, model.layers.size(), model.blobs.size());
  text.reserve(128 * model.layers.size());
  for (const Layer& layer : model.layers) {
    append_padded(text, layer.type_name());
    append_padded(text, layer.name);
    text.append(fmt::to_string(layer.bottoms.size())).append(" ").append(fmt::to_string(layer.tops.size()));
    for (const BlobId blob : layer.bottoms) text.append(" ").append(model.blobs[blob].name);
    for (const BlobId blob : layer.tops) text.append(" ").append(model.blobs[blob].name);
    for (const Param& param : layer.params.items()) text.append(" ").append(param.spelling);
    text += '\n';
  }
  return text;
}

}  // namespace nnfold
