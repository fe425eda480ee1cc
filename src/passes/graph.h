// The model as rewrites see it. Only these methods rewire it, and they keep the promises about names and
// order.
#pragma once

#include <unordered_set>

#include "model/model.h"
#include "shape/model_shapes.h"

namespace nnfold {

// Names for blobs whose values change. None was ever used by the original model.
class FreshNames {
 public:
  explicit FreshNames(const Model& original) : original_(original) {}
  // A name that was made here is kept.
  std::string after(const std::string& name);

 private:
  const Model& original_;
  std::unordered_set<std::string> taken_, made_;
};

class Graph {
 public:
  // `pinned` blobs keep their names, values and readers.
  Graph(Model model, ModelShapes shapes, const std::unordered_set<std::string>& pinned, FreshNames& names);
  [[nodiscard]] Model finish() &&;
  // If nothing was changed.
  [[nodiscard]] std::pair<Model, ModelShapes> release() && { return {std::move(model_), std::move(shapes_)}; }

  [[nodiscard]] int layer_slots() const { return static_cast<int>(model_.layers.size()); }
  [[nodiscard]] bool exists(LayerId id) const { return place_[id] != kNone; }
  [[nodiscard]] const Layer& operator[](LayerId id) const { return model_.layers[id]; }
  [[nodiscard]] const Blob& blob(BlobId id) const { return model_.blobs[id]; }
  [[nodiscard]] bool has_outputs() const { return outputs_ > 0; }
  [[nodiscard]] bool is_pinned(BlobId blob) const { return pinned_[blob]; }
  // It links one layer to one other, and may vanish.
  [[nodiscard]] bool is_private(BlobId blob) const {
    return !pinned_[blob] && model_.blobs[blob].consumers.size() == 1;
  }
  // Null for an input.
  [[nodiscard]] const Layer* producer(BlobId blob) const;
  // The layer before a private blob, if it has that one top; otherwise kNone.
  [[nodiscard]] LayerId private_producer(BlobId blob) const;
  [[nodiscard]] LayerId private_reader(BlobId blob) const {
    return is_private(blob) ? model_.blobs[blob].consumers[0] : kNone;
  }
  // The MemoryData whose floats the blob holds, through any Splits; null if there is none or an app may feed
  // it.
  [[nodiscard]] const Layer* constant_behind(BlobId blob) const;
  // Whether two bottoms get their values from the same blob or Split, so that one can serve for both.
  [[nodiscard]] bool are_siblings(BlobId a, BlobId b) const;
  [[nodiscard]] bool is_guard(LayerId id) const;  // See model/fp32_mask.h.
  [[nodiscard]] bool can_bypass(LayerId id) const;

  [[nodiscard]] const Possible& shapes(BlobId blob) const { return shapes_.firm.blobs[blob]; }
  // At the declared input size, which may settle only how operands broadcast. Rank 0 if unknown.
  [[nodiscard]] Shape declared_shape(BlobId blob) const { return shapes_.nominal.blobs[blob].only(); }

  // For parameters and tensors; not for bottoms and tops.
  Layer& edit(LayerId id) { return model_.layers[id]; }
  // Gives the layer the type, parameters and tensors of `content`. Its name, links and feature mask stay.
  void retype(LayerId id, Layer content);
  // Splits and constants that lose their last reader go.
  void set_bottoms(LayerId id, std::vector<BlobId> bottoms);
  // `into` takes over the top of `last`, which goes. What lay between them must be private and goes too.
  void absorb_next(LayerId into, LayerId last);
  // The reader of the layer's private top reads `input` instead, and the layer goes.
  void absorb_previous(LayerId previous, BlobId input);
  // Removes a layer whose top equals its first bottom.
  void bypass(LayerId id);
  // For a blob whose values, or whose effect when fed, change.
  void rename(BlobId blob) { model_.blobs[blob].name = names_.after(model_.blobs[blob].name); }
  // `duplicate` becomes a Split that hands the top of `original` to the readers of both.
  void share_top(LayerId original, LayerId duplicate);
  void remove_unread(LayerId id);
  // A layer that takes over the work of one that had to run in fp32 has to do so too.
  void inherit_mask(LayerId heir, LayerId from);

 private:
  void unlink(BlobId blob, LayerId reader);
  void hand_over(BlobId blob, LayerId reader);
  void release_unread(BlobId blob);

  Model model_;
  ModelShapes shapes_;
  FreshNames& names_;
  std::vector<bool> pinned_;
  std::vector<int> place_;  // Sorts the layers in the file; kNone once a layer is gone.
  int outputs_ = 0;
};

}  // namespace nnfold
