// ncnn's blobs as .npy files.
#pragma once

#include <mat.h>

#include <string>

namespace nnfold::runner {

ncnn::Mat read_blob(const std::string& path);
// The blob holds unpacked fp32 values.
void write_blob(const std::string& path, const ncnn::Mat& blob);

}  // namespace nnfold::runner
