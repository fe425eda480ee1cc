// The .param text, in and out.
#pragma once

#include <map>
#include <string>

#include "format/file.h"
#include "model/model.h"

namespace nnfold {

// Custom type names that stand for built-in types.
using Treatments = std::map<std::string, Type, std::less<>>;

// The layers' tensors get their sizes but no source.
Model read_param(const NamedBytes& bytes, const Treatments& treatments = {});
std::string write_param(const Model& model);

}  // namespace nnfold
