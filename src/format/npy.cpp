#include "format/npy.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/half.h"
#include "base/limits.h"
#include "base/random.h"

namespace nnfold {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

template <class T>
T unaligned(const char* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

struct NpyType {
  std::string_view code;
  std::int64_t size;
  float (*read)(const char*);
};

template <class T>
constexpr NpyType npy_type(std::string_view code) {
  return {code, sizeof(T), [](const char* bytes) { return static_cast<float>(unaligned<T>(bytes)); }};
}

constexpr NpyType kNpyTypes[] = {
    npy_type<float>("<f4"),
    npy_type<double>("<f8"),
    npy_type<std::int32_t>("<i4"),
    npy_type<std::int64_t>("<i8"),
    npy_type<std::uint8_t>("|u1"),
    npy_type<std::int8_t>("|i1"),
    {"<f2", 2, [](const char* bytes) { return widen_half(unaligned<std::uint16_t>(bytes)); }},
};

// The header is a Python dict; this is the text from a key's value on.
std::string_view header_value(const std::string& name, std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  const std::size_t value =
      at == std::string_view::npos ? at : header.find_first_not_of("'\": ", at + key.size());
  if (value == std::string_view::npos) fail("{}: its header lacks '{}'", name, key);
  return header.substr(value);
}

std::vector<std::int64_t> parse_npy_shape(const std::string& name, std::string_view text) {
  std::vector<std::int64_t> shape;
  std::int64_t count = 1;
  for (text = text.substr(0, text.find(')')); text.find_first_not_of("(, ") != std::string_view::npos;) {
    text.remove_prefix(text.find_first_not_of("(, "));
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || extent <= 0 || extent > limits::kElements / count || shape.size() == 8) {
      fail("{}: its shape is malformed, empty, or beyond the limit of {} values", name, limits::kElements);
    }
    count *= shape.emplace_back(extent);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

std::int64_t fortran_index(std::int64_t index, const std::vector<std::int64_t>& shape) {
  std::int64_t at = 0;
  for (auto extent = shape.rbegin(); extent != shape.rend(); index /= *extent++)
    at = at * *extent + index % *extent;
  return at;
}

}  // namespace

NpyArray read_npy(const NamedBytes& bytes) {
  const std::string lead = bytes.head(12);
  if (lead.size() < 12 || !lead.starts_with(kNpyMagic)) fail("{}: is no .npy file", bytes.name);
  const std::int64_t start = lead[6] == 1 ? 10 + unaligned<std::uint16_t>(&lead[8])
                                          : std::int64_t{12} + unaligned<std::uint32_t>(&lead[8]);
  if (start > std::min<std::int64_t>(bytes.size, 1 << 20)) fail("{}: its header is truncated", bytes.name);
  const std::string header = bytes.head(start);

  const std::string_view code = header_value(bytes.name, header, "descr").substr(0, 3);
  const NpyType* type = std::find_if(std::begin(kNpyTypes), std::end(kNpyTypes),
                                     [&](const NpyType& t) { return t.code == code; });
  if (type == std::end(kNpyTypes)) fail("{}: has the type '{}'; save it as float32", bytes.name, code);
  NpyArray array{.shape = parse_npy_shape(bytes.name, header_value(bytes.name, header, "shape")),
                 .was_half = code == "<f2"};
  std::int64_t count = 1;
  for (const std::int64_t extent : array.shape) count *= extent;
  if (count * type->size > bytes.size - start)
    fail("{}: is truncated: its shape needs {} bytes, but it has {}", bytes.name, count * type->size,
         bytes.size - start);

  Scratch scratch;
  auto* raw = scratch.get<char>(count * type->size);
  bytes.source->read(start, count * type->size, raw);
  const bool fortran = header_value(bytes.name, header, "fortran_order").starts_with("True");
  array.values.resize(memory_size(count));
  for (std::int64_t i = 0; i < count; ++i)
    array.values[i] = type->read(raw + (fortran ? fortran_index(i, array.shape) : i) * type->size);
  return array;
}

void write_npy(ByteSink& sink, std::span<const std::int64_t> shape, std::span<const float> values) {
  constexpr std::size_t kHeaderBytes = 128, kLead = 10;
  const std::string dict =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}", fmt::join(shape, ", "));
  const std::string header =
      fmt::format("{}\1{}{}{}{:<{}}\n", kNpyMagic, '\0', static_cast<char>(kHeaderBytes - kLead), '\0', dict,
                  kHeaderBytes - kLead - 1);
  const std::int64_t size = 4 * std::ssize(values);
  sink.resize(std::ssize(header) + size);
  sink.write(0, std::ssize(header), header.data());
  sink.write(std::ssize(header), size, values.data());
}

std::string npy_file_name(std::string_view blob_name) {
  constexpr std::size_t kLongest = 251;
  std::string name;
  for (const char c : blob_name) {
    const auto byte = static_cast<unsigned char>(c);
    name +=
        c == '/' || c == '\\' || c == '%' || byte < ' ' ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  if (name.size() > kLongest)
    name = fmt::format("{}%%{:016x}", name.substr(0, kLongest - 18), mix_seed(0, blob_name));
  return name + ".npy";
}

}  // namespace nnfold
