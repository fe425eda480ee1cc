// Recognises the files that people pass by mistake.
#pragma once

#include <string>
#include <string_view>

namespace nnfold {

inline constexpr std::string_view kParamMagic = "7767517";

// Both take a file's first bytes. They throw Error with the cause and the cure, or return.
void refuse_foreign_graph(const std::string& name, std::string_view head);
void refuse_foreign_weights(const std::string& name, std::string_view head);

// Past a byte order mark.
std::string_view without_bom(std::string_view text);

}  // namespace nnfold
