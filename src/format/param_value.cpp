#include "format/param_value.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace nnfold {
namespace {

constexpr std::size_t kTokenLength = 15;
constexpr int kArrayKeyBase = -23300;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool spelled_as_float(std::string_view token) {
  return std::any_of(token.begin(), token.end(), [](char c) { return c == '.' || c == 'e' || c == 'E'; });
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_sign(std::string_view& text) { return !take(text, '+') && take(text, '-'); }

// The digits wrap at 2^32, as they do in ncnn; so does `power`, which ends as ten to their number.
std::uint32_t take_digits(std::string_view& text, std::uint32_t& power) {
  std::uint32_t value = 0;
  for (power = 1; !text.empty() && is_digit(text[0]); text.remove_prefix(1)) {
    value = value * 10 + static_cast<std::uint32_t>(text[0] - '0');
    power *= 10;
  }
  return value;
}

float parse_real(std::string_view token) {
  std::string_view rest = token;
  const bool negative = take_sign(rest);
  std::uint32_t power = 1;
  double value = take_digits(rest, power);
  if (take(rest, '.')) {
    const double fraction = take_digits(rest, power);
    value += fraction / power;
  }
  if (take(rest, 'e') || take(rest, 'E')) {
    const bool divide = take_sign(rest);
    const std::uint32_t exponent = std::min(take_digits(rest, power), 400U);
    double scale = 1;
    for (std::uint32_t i = 0; i < exponent / 8; ++i) scale *= 1e8;
    for (std::uint32_t i = 0; i < exponent % 8; ++i) scale *= 10;
    value = divide ? value / scale : value * scale;
  }
  if (!rest.empty() && rest != "f") fail("'{}' is no number", token);
  return static_cast<float>(negative ? -value : value);
}

std::int32_t parse_integer(std::string_view token, bool allow_fraction = false) {
  const std::string_view digits = token.starts_with('+') ? token.substr(1) : token;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() ||
      (end != digits.data() + digits.size() && !(allow_fraction && spelled_as_float(token)))) {
    fail("'{}' is no number{}", token, token.ends_with("inf") ? "; ncnn reads 1e39 as infinity" : "");
  }
  return static_cast<std::int32_t>(value);
}

std::int32_t parse_number(std::string_view token, bool as_float) {
  if (token.empty()) fail("a value is missing");
  if (token.size() > kTokenLength) {
    fail("'{}' is longer than the {} characters that ncnn reads of a number; write floats as %.8e", token,
         kTokenLength);
  }
  return as_float ? std::bit_cast<std::int32_t>(parse_real(token)) : parse_integer(token, true);
}

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view token = text.substr(0, text.find(end));
  text.remove_prefix(token.size());
  return token;
}

void parse_old_array(std::string_view value, Param& param) {
  const std::int64_t count = parse_integer(take_until(value, ','));
  while (take(value, ',')) {
    const std::string_view token = take_until(value, ',');
    param.array.push_back(parse_number(token, spelled_as_float(token)));
  }
  if (count != std::ssize(param.array))
    fail("the array announces {} values but has {}", count, param.array.size());
}

// The first value decides the kind of all.
void parse_numbers(std::string_view value, Param& param) {
  const std::string_view first = take_until(value, ',');
  const bool as_float = spelled_as_float(first);
  const std::int32_t bits = parse_number(first, as_float);
  if (value.empty()) {
    param.bits = bits;
    return;
  }
  param.kind = Param::Kind::Array;
  param.array.push_back(bits);
  while (take(value, ',') && !value.empty())
    param.array.push_back(parse_number(take_until(value, ','), as_float));
}

// ncnn reads a first token and then the rest, and loses its way if the seam falls next to a quote.
void check_string(std::string_view value) {
  const std::size_t seam = std::min({kTokenLength, value.size(), value.find_first_of(", ")});
  if (value.size() - seam > (value[0] == '"' ? 242U : 241U)) fail("the string is longer than ncnn can read");
  if (value[0] == '"' && (seam == 1 || seam + 1 == value.size())) {
    fail(
        "ncnn misreads a quoted string of exactly 14 characters, or one that starts with a comma or a space; "
        "change its length or leave out the quotes");
  }
}

std::string_view take_value(std::string_view& line) {
  std::size_t from = 0;
  if (line.starts_with('"')) {
    from = line.find('"', 1);
    if (from == std::string_view::npos) fail("the string lacks its closing quote");
  }
  std::string_view value = line.substr(0, line.find(' ', from));
  line.remove_prefix(value.size());
  while (value.ends_with('\t')) value.remove_suffix(1);
  if (value.find('\t', from) != std::string_view::npos) {
    fail("a tab follows the value, so ncnn would silently lose the next parameter; use a space");
  }
  if (from != 0 && from + 1 != value.size()) fail("text follows the closing quote");
  return value;
}

}  // namespace

Param take_param(std::string_view& line) {
  const std::string_view key = line.substr(0, line.find_first_of("= \t"));
  line.remove_prefix(key.size());
  if (!take(line, '=')) fail("'{}' is no id=value pair", key.substr(0, 40));
  const int number = parse_integer(key);
  const bool old_array = number <= kArrayKeyBase;
  Param param{.id = old_array ? kArrayKeyBase - number : number};
  if (param.id < 0 || param.id >= kParamIds)
    fail("the parameter id {} is outside 0 to {}", key, kParamIds - 1);
  while (old_array && take(line, ' ')) {
  }
  try {
    const std::string_view value = take_value(line);
    const char lower = value.empty() ? '\0' : static_cast<char>(value[0] | 0x20);
    if (old_array) {
      param.kind = Param::Kind::Array;
      parse_old_array(value, param);
    } else if (value.starts_with('"') || (lower >= 'a' && lower <= 'z')) {
      param.kind = Param::Kind::String;
      check_string(value);
    } else {
      parse_numbers(value, param);
    }
    param.spelling.append(key).append("=").append(value);
  } catch (const Error& error) {
    fail("parameter {}: {}", param.id, error.what());
  }
  return param;
}

std::string misspelling(const Param& param, bool read_as_float) {
  std::string_view value = std::string_view(param.spelling).substr(param.spelling.find('=') + 1);
  if (param.kind == Param::Kind::String) return read_as_float ? "is a word, which ncnn reads as 0" : "";
  const bool old_array = param.spelling.starts_with('-') && param.kind == Param::Kind::Array;
  if (old_array) take_until(value, ',');
  const bool first_is_float = spelled_as_float(value.substr(0, value.find(',')));
  const auto values = param.kind == Param::Kind::Array ? std::span(param.array) : std::span(&param.bits, 1);
  for (const std::int32_t bits : values) {
    take(value, ',');
    const std::string_view token = take_until(value, ',');
    const bool is_float = old_array ? spelled_as_float(token) : first_is_float;
    const auto real = std::bit_cast<float>(bits);
    // Large integers are how infinity and NaN are written.
    if (read_as_float && !is_float && bits != 0 && bits > -(1 << 23) && bits < (1 << 23)) {
      return fmt::format("is a float spelled as an integer, so ncnn reads {} as {:g}", token, real);
    }
    if (!read_as_float && is_float && bits != 0 && param.kind == Param::Kind::Scalar) {
      return fmt::format("is an integer spelled as a float, so ncnn reads {} as {}", token, bits);
    }
    const std::size_t point = token.find('.');
    if (is_float && point != std::string_view::npos &&
        std::min(token.find_first_of("eE"), token.size()) - point > 10) {
      return fmt::format("has more than 9 fraction digits, so ncnn reads {} as {:g}", token, real);
    }
  }
  return "";
}

}  // namespace nnfold
