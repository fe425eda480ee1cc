// NumPy's .npy files, and the names that blobs have as files.
#pragma once

#include <string>
#include <vector>

#include "format/sink.h"

namespace nnfold {

struct NpyArray {
  std::vector<std::int64_t> shape;  // Outermost first.
  std::vector<float> values;        // In C order.
  bool was_half = false;
};

NpyArray read_npy(const NamedBytes& bytes);
void write_npy(ByteSink& sink, std::span<const std::int64_t> shape, std::span<const float> values);

// One path component: '/', '\', '%' and control characters become %XX. What is too long ends in a hash.
std::string npy_file_name(std::string_view blob_name);

}  // namespace nnfold
