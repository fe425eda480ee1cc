#pragma once

#include <map>
#include <string>

#include "format/file.h"
#include "model/model.h"

namespace nnfold {

// The bytes that custom layers keep in the .bin, by layer name or else by type name.
using CustomBytes = std::map<std::string, std::int64_t, std::less<>>;

// Points each tensor at its place in `bytes`. Only the tags are read.
void attach_weights(Model& model, NamedBytes bytes, const CustomBytes& custom_bytes = {});

}  // namespace nnfold
