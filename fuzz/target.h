// What the fuzz targets share.
#pragma once

#include <cstdlib>
#include <optional>

#include "api/call.h"
#include "base/error.h"

namespace nnfold::fuzz {

// Larger models are slow by right, and reach no other code.
inline constexpr std::int64_t kMostWeightBytes = 1 << 16;

inline void require(bool holds, std::string_view finding) {
  if (holds) return;
  fmt::print(stderr, "finding: {}\n", finding);
  std::abort();
}

inline std::string_view as_view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline NamedBytes as_file(std::string_view bytes) {
  return borrow_bytes("fuzzed", bytes.data(), bytes.size());
}

// An input is a .param file, and after a NUL byte, if it has one, the .bin.
inline ModelSource as_source(std::string_view input) {
  const std::string_view param = input.substr(0, input.find('\0'));
  const std::string_view bin = input.substr(std::min(param.size() + 1, input.size()));
  ModelSource source = ModelSource::memory(param.data(), param.size(), bin.data(), bin.size());
  source.random_weights = param.size() == input.size();
  return source;
}

// Empty if a reader refuses its input, which it has to do with an Error that names the file.
template <class Read>
auto accepted(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require(message.starts_with("fuzzed") || message.find(" in memory)") != std::string_view::npos, message);
    return std::nullopt;
  }
}

}  // namespace nnfold::fuzz
