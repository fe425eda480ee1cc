#include "model/params.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace nnfold {
namespace {

// ncnn reads at most 15 characters and 9 fraction digits; %.8e fits both and comes back bit for bit.
// It has no word for infinity or NaN, but accepts any float as the integer with the same bits.
std::string spell_real(float value) {
  return std::isfinite(value) ? fmt::format("{:.8e}", value) : fmt::to_string(std::bit_cast<int>(value));
}

// The old array syntax, which every ncnn reads and which types each element on its own.
Param empty_array(int id, std::size_t count) {
  return {.id = id, .kind = Param::Kind::Array, .spelling = fmt::format("{}={}", -23300 - id, count)};
}

}  // namespace

std::string_view Param::text() const {
  if (kind != Kind::String) return {};
  const std::string_view value = std::string_view(spelling).substr(spelling.find('=') + 1);
  return value.front() == '"' ? value.substr(1, value.size() - 2) : value;
}

std::span<const std::int32_t> Params::integers(int id) const {
  const Param* param = find(id);
  return param != nullptr ? std::span(param->array) : std::span<const std::int32_t>();
}

std::vector<float> Params::reals(int id) const {
  std::vector<float> values;
  for (const std::int32_t bits : integers(id)) values.push_back(std::bit_cast<float>(bits));
  return values;
}

std::string_view Params::text(int id) const {
  const Param* param = find(id);
  return param != nullptr ? param->text() : std::string_view();
}

void Params::set(Param param) {
  if (has(param.id)) {
    *std::find_if(items_.begin(), items_.end(), [&](const Param& p) { return p.id == param.id; }) =
        std::move(param);
    return;
  }
  present_ |= 1U << param.id;
  items_.push_back(std::move(param));
}

void Params::set_integer(int id, std::int64_t value) {
  set({.id = id, .bits = static_cast<std::int32_t>(value), .spelling = fmt::format("{}={}", id, value)});
}

void Params::set_real(int id, double value) {
  const auto narrow = static_cast<float>(value);
  set({.id = id,
       .bits = std::bit_cast<int>(narrow),
       .spelling = fmt::format("{}={}", id, spell_real(narrow))});
}

void Params::set_integers(int id, std::span<const std::int32_t> values) {
  Param param = empty_array(id, values.size());
  param.array.assign(values.begin(), values.end());
  for (const std::int32_t value : values) param.spelling += fmt::format(",{}", value);
  set(std::move(param));
}

void Params::set_reals(int id, std::span<const float> values) {
  Param param = empty_array(id, values.size());
  for (const float value : values) {
    param.array.push_back(std::bit_cast<int>(value));
    param.spelling += "," + spell_real(value);
  }
  set(std::move(param));
}

void Params::erase(int id) {
  std::erase_if(items_, [id](const Param& param) { return param.id == id; });
  present_ &= ~(1U << id);
}

bool Params::same_values(const Params& other, std::uint32_t ignored) const {
  if (((present_ ^ other.present_) & ~ignored) != 0) return false;
  return std::all_of(items_.begin(), items_.end(), [&](const Param& param) {
    if ((ignored >> param.id & 1U) != 0) return true;
    const Param& twin = *other.find(param.id);
    return param.kind == twin.kind && param.bits == twin.bits && param.array == twin.array &&
           param.text() == twin.text();
  });
}

}  // namespace nnfold
