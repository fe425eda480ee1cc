#pragma once

#include <string_view>
#include <unordered_map>

#include "model/model.h"

namespace nnfold {

// Finds blobs by name as ncnn does: the first of a name wins. The names must outlive the index.
class NameIndex {
 public:
  NameIndex() = default;
  explicit NameIndex(const Model& model) {
    first_.reserve(model.blobs.size());
    for (BlobId blob = 0; blob < std::ssize(model.blobs); ++blob) add(model.blobs[blob].name, blob);
  }

  // Returns whether the name is new.
  bool add(std::string_view name, BlobId blob) { return first_.try_emplace(name, blob).second; }
  [[nodiscard]] BlobId find(std::string_view name) const {
    const auto found = first_.find(name);
    return found != first_.end() ? found->second : kNone;
  }

 private:
  std::unordered_map<std::string_view, BlobId> first_;
};

}  // namespace nnfold
