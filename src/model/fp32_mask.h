// Layers that a feature mask keeps in fp32 while ncnn runs the others in fp16.
//
// ncnn decides by the masked options whether to widen a layer's input, so a masked layer takes an fp16 blob
// for floats. A Dropout in front of it guards against that: it has no fp16 code, so ncnn widens its input.
#pragma once

#include <set>

#include "model/model.h"

namespace nnfold {

// Whether ncnn holds this layer's weights and blobs in fp16 on ARM.
bool uses_fp16(const Layer& layer);
bool is_fp32_guard(const Model& model, const Layer& layer);
// The names of masked layers that read an fp16 blob.
std::set<std::string> unguarded_layers(const Model& model);
// Guards all of those but the `excepted`, and returns how many guards that took. No new name occurs in
// `original`.
int add_fp32_guards(Model& model, const Model& original, const std::set<std::string>& excepted);

}  // namespace nnfold
