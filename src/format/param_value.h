// One id=value pair, read to the bit as ncnn reads it.
#pragma once

#include <string_view>

#include "model/params.h"

namespace nnfold {

// `line` starts at the pair and ends with its line; the pair is removed from it. Throws Error, without a
// place, for text that ncnn refuses or that derails its parser.
Param take_param(std::string_view& line);

// How a value is spelled, where that is not how the layer will read it; empty if all is well.
std::string misspelling(const Param& param, bool read_as_float);

}  // namespace nnfold
