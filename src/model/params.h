// A layer's id=value pairs. As in ncnn, a value is 32 untyped bits, whatever its spelling suggests.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnfold {

inline constexpr int kParamIds = 32;
inline constexpr int kShapeHintsId = 30;
inline constexpr int kFeatureMaskId = 31;
inline constexpr int kNoFp16Mask = 3;  // The feature bits that switch off fp16 arithmetic and storage.
inline constexpr int kUnset = -233;    // ncnn's marker for "not given" or "automatic".

struct Param {
  enum class Kind : std::uint8_t { Scalar, Array, String };

  int id = 0;
  Kind kind = Kind::Scalar;
  std::int32_t bits = 0;
  std::vector<std::int32_t> array;
  // The whole pair as it is written, so that it goes out as it came in.
  std::string spelling;

  [[nodiscard]] std::string_view text() const;
};

class Params {
 public:
  [[nodiscard]] const Param* find(int id) const {
    if ((present_ >> id & 1U) == 0) return nullptr;
    for (const Param& param : items_) {
      if (param.id == id) return &param;
    }
    return nullptr;
  }
  [[nodiscard]] bool has(int id) const { return (present_ >> id & 1U) != 0; }

  [[nodiscard]] int integer(int id, int fallback = 0) const {
    const Param* param = find(id);
    return param != nullptr && !(param->kind == Param::Kind::Array && param->array.empty()) ? param->bits
                                                                                            : fallback;
  }
  [[nodiscard]] bool flag(int id, bool fallback = false) const { return integer(id, fallback ? 1 : 0) != 0; }
  [[nodiscard]] float real(int id, float fallback = 0) const {
    return std::bit_cast<float>(integer(id, std::bit_cast<int>(fallback)));
  }
  [[nodiscard]] std::span<const std::int32_t> integers(int id) const;
  [[nodiscard]] std::vector<float> reals(int id) const;
  [[nodiscard]] std::string_view text(int id) const;

  // A repeated id keeps the last value.
  void set(Param param);
  void set_integer(int id, std::int64_t value);
  void set_real(int id, double value);
  void set_integers(int id, std::span<const std::int32_t> values);
  void set_reals(int id, std::span<const float> values);
  void erase(int id);
  void reserve(std::size_t count) { items_.reserve(count); }

  [[nodiscard]] const std::vector<Param>& items() const { return items_; }

  // Whether all values are equal, apart from those whose id is a bit of `ignored`.
  [[nodiscard]] bool same_values(const Params& other, std::uint32_t ignored) const;

 private:
  std::vector<Param> items_;
  std::uint32_t present_ = 0;
};

// The ids that steer how a layer is run and not what it computes.
inline constexpr std::uint32_t kRuntimeIds = 1U << kShapeHintsId | 1U << kFeatureMaskId;

}  // namespace nnfold
