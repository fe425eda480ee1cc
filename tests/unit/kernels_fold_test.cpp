// The kernels whose results reach a file. Every ISA has to give the bits of the same scalar code.
#include <cfloat>
#include <numeric>

#include "kernel_tester.h"

namespace nnfold::kernels::tester {
namespace {

float contract_product(float weight, float gain) {
  const auto flushed = [](float x) { return std::fabs(x) < FLT_MIN ? std::copysign(0.0F, x) : x; };
  const float product = flushed(weight) * flushed(gain);
  if (std::isnan(product)) return std::bit_cast<float>(0x7FC00000U);
  return std::fabs(product) <= FLT_MIN ? std::copysign(0.0F, product) : product;
}

std::vector<Half> all_halves() {
  std::vector<Half> halves(1U << 16U);
  std::iota(halves.begin(), halves.end(), Half{0});
  return halves;
}

template <class From, class To>
class Folder {
 public:
  explicit Folder(ScaleRows<From, To> kernel) : kernel_(kernel) {}

  static std::vector<From> stored(const std::vector<float>& values) {
    std::vector<From> weights(values.size());
    std::transform(values.begin(), values.end(), weights.begin(), stored_as<From>);
    return weights;
  }

  std::span<const To> fold(const std::vector<From>& weights, const std::vector<float>& gains,
                           Place place = Place::AtEnd) {
    To* to = to_.output(weights.size(), place);
    const std::size_t length = gains.empty() ? 9 : weights.size() / gains.size();
    kernel_(from_.input(weights, place), to, gains.size(), length, gains_.input(gains, place));
    EXPECT_TRUE(to_.margins_intact()) << gains.size() << " rows of " << length;
    return {to, weights.size()};
  }

  testing::AssertionResult keeps_contract(const std::vector<From>& weights, const std::vector<float>& gains,
                                          std::span<const Place> places = std::span(kPlaces).last(1)) {
    const std::size_t length = gains.empty() ? 0 : weights.size() / gains.size();
    std::vector<To> expected(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i)
      expected[i] = stored_as<To>(contract_product(value_of(weights[i]), gains[i / length]));
    for (const Place place : places) {
      const std::span<const To> actual = fold(weights, gains, place);
      for (std::size_t i = 0; i < weights.size(); ++i) {
        if (bits_of(actual[i]) == bits_of(expected[i])) continue;
        return testing::AssertionFailure(
            testing::Message() << "f" << 8 * sizeof(From) << " to f" << 8 * sizeof(To) << ", " << gains.size()
                               << " rows of " << length << ", value " << i << std::hex << ": "
                               << bits_of(weights[i]) << " * " << bits_of(gains[i / length]) << " gives "
                               << bits_of(actual[i]) << ", not " << bits_of(expected[i]));
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  ScaleRows<From, To> kernel_;
  Guarded<From> from_;
  Guarded<To> to_;
  Guarded<float> gains_;
};

class ScaleRowsKernel : public EveryIsa {
 protected:
  Folder<float, float> f32_f32_{isa_.scale_rows_f32_f32};
  Folder<float, Half> f32_f16_{isa_.scale_rows_f32_f16};
  Folder<Half, float> f16_f32_{isa_.scale_rows_f16_f32};
  Folder<Half, Half> f16_f16_{isa_.scale_rows_f16_f16};

  template <class Check>
  void for_each_storage(const Check& check) {
    check(f32_f32_);
    check(f32_f16_);
    check(f16_f32_);
    check(f16_f16_);
  }

  // An infinite weight sends the same shape through the careful loop.
  void check_shape(std::size_t rows, std::size_t length) {
    for_each_storage([&](auto& folder) {
      auto weights = folder.stored(random_values(rows * length));
      const std::vector<float> gains = random_values(rows);
      ASSERT_TRUE(folder.keeps_contract(weights, gains, kPlaces));
      if (weights.empty()) return;
      weights.back() = folder.stored({kInfinity})[0];
      ASSERT_TRUE(folder.keeps_contract(weights, gains, kPlaces));
    });
  }
};
NNFOLD_ON_EVERY_ISA(ScaleRowsKernel);

TEST_P(ScaleRowsKernel, AgreesAtEveryLengthAroundTheVectorWidth) {
  for (std::size_t length = 0; length <= 9 * lanes_ + 1 && !HasFailure(); ++length) {
    for (const std::size_t rows : {0, 1, 2, 3}) check_shape(rows, length);
  }
}

TEST_P(ScaleRowsKernel, AgreesAtEveryCountOfShortRows) {
  for (const std::size_t length : {1, 2, 3, 4, 9, 25}) {
    for (std::size_t rows = 4; rows <= 3 * lanes_ + 1 && !HasFailure(); ++rows) check_shape(rows, length);
  }
}

TEST_P(ScaleRowsKernel, AgreesAcrossPieces) {
  check_shape(8195, 1);
  check_shape(1000, 9);
  check_shape(3, 4096);
  check_shape(2, 8193);
}

TEST_P(ScaleRowsKernel, GivesExactlyTheseBits) {
  struct Case {
    std::uint32_t weight, gain, f32, f16;
  };
  constexpr Case kCases[] = {
      {0x007FFFFF, 0x7F000000, 0x00000000, 0x0000},  // A subnormal weight, however large the gain.
      {0x80000001, 0x7F000000, 0x80000000, 0x8000},
      {0x7F000000, 0x807FFFFF, 0x80000000, 0x8000},  // A subnormal gain.
      {0x00800000, 0x40000000, 0x01000000, 0x0000},  // FLT_MIN is a proper operand,
      {0x00800000, 0x3F800000, 0x00000000, 0x0000},  // but not a proper product,
      {0xA0000000, 0x20000000, 0x80000000, 0x8000},
      {0x00FFFFFF, 0x3F000000, 0x00000000, 0x0000},  // also when reached by rounding up.
      {0x00800001, 0x3F800000, 0x00800001, 0x0000},
      {0x20000001, 0x20000000, 0x00800001, 0x0000},
      {0x3F800001, 0x3FC00000, 0x3FC00002, 0x3E00},  // Ties go up to even,
      {0x3F800003, 0x3FC00000, 0x3FC00004, 0x3E00},  // and down.
      {0x60000000, 0xE0000000, 0xFF800000, 0xFC00},  // Overflow.
      {0x477FEFFF, 0x3F800000, 0x477FEFFF, 0x7BFF},
      {0x477FF000, 0x3F800000, 0x477FF000, 0x7C00},
      {0xFF800000, 0xC0000000, 0x7F800000, 0x7C00},
      {0x7F800000, 0x00000000, 0x7FC00000, 0x7E00},  // Infinity times zero, or times a subnormal.
      {0x80000000, 0x7F800000, 0x7FC00000, 0x7E00},
      {0x00000001, 0x7F800000, 0x7FC00000, 0x7E00},
      {0xFFFFFFFF, 0x3F800000, 0x7FC00000, 0x7E00},  // NaN loses sign and payload.
      {0x3F800000, 0xFF800001, 0x7FC00000, 0x7E00},
  };
  for (const Case& c : kCases) {
    const std::vector<float> weights(lanes_ + 1, std::bit_cast<float>(c.weight));
    const std::vector<float> gain{std::bit_cast<float>(c.gain)};
    SCOPED_TRACE(testing::Message() << std::hex << c.weight << " * " << c.gain);
    for (const float x : f32_f32_.fold(weights, gain)) EXPECT_EQ(bits_of(x), c.f32);
    for (const Half x : f32_f16_.fold(weights, gain)) EXPECT_EQ(bits_of(x), c.f16);
  }
}

// One pair per call, since one unusual value would hide the fast loop's treatment of all the others.
TEST_P(ScaleRowsKernel, AgreesOnPairsOfExponentsAtTheEdgesOfTheFastLoop) {
  std::vector<float> values;
  for (const std::uint32_t exponent : {0, 1, 2, 63, 64, 65, 66, 126, 127, 191, 192, 193, 254, 255}) {
    for (const std::uint32_t rest : {0U, 1U, 0x80000000U, 0x807FFFFFU})
      values.push_back(std::bit_cast<float>(exponent << 23U | rest));
  }
  for (const float weight : values) {
    for (const float gain : values) {
      ASSERT_TRUE(f32_f32_.keeps_contract(std::vector(lanes_, weight), {gain}));
      ASSERT_TRUE(f32_f16_.keeps_contract(std::vector(lanes_, weight), {gain}));
    }
  }
}

TEST_P(ScaleRowsKernel, FindsOneUnusualValueAnywhere) {
  const std::pair<std::size_t, std::size_t> shapes[] = {{2 * lanes_ + 1, 1}, {lanes_ + 1, 3},
                                                        {lanes_ + 1, 9},     {lanes_, 25},
                                                        {2, 2 * lanes_ + 1}, {1, 6 * lanes_ + 1}};
  for (const auto& [rows, length] : shapes) {
    for (std::size_t i = 0; i < rows * length; ++i) {
      std::vector<float> weights(rows * length, 2.0F), gains(rows, 3.0F);
      std::vector<Half> halves(rows * length, 0x4000);
      if (i < rows) {
        gains[i] = FLT_MIN / 2;
        ASSERT_TRUE(f32_f32_.keeps_contract(weights, gains));
        ASSERT_TRUE(f16_f32_.keeps_contract(halves, gains));
        gains[i] = 3;
      }
      weights[i] = FLT_MIN / 2;
      halves[i] = 0xFFFF;
      ASSERT_TRUE(f32_f32_.keeps_contract(weights, gains));
      ASSERT_TRUE(f16_f32_.keeps_contract(halves, gains));
    }
  }
}

TEST_P(ScaleRowsKernel, AgreesOnAllHalves) {
  for (const float gain : {1.0F, -0.3F}) {
    EXPECT_TRUE(f16_f32_.keeps_contract(all_halves(), {gain}));
    EXPECT_TRUE(f16_f16_.keeps_contract(all_halves(), {gain}));
  }
}

TEST_P(ScaleRowsKernel, RoundsBetweenAnyTwoHalvesToNearestEven) {
  std::vector<float> values;
  for (Half low = 0; low < 0x7C00; ++low) {
    const float high = std::min(value_of(static_cast<Half>(low + 1)), 65536.0F);
    const float tie = (value_of(low) + high) / 2;
    values.insert(values.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, kInfinity)});
  }
  for (const unsigned sign : {0U, 0x8000U}) {
    const std::span<const Half> halves = f32_f16_.fold(values, {sign == 0 ? 1.0F : -1.0F});
    for (unsigned low = 0; low < 0x7C00; ++low) {
      ASSERT_EQ(halves[3 * low], sign + low);
      ASSERT_EQ(halves[3 * low + 1], sign + low + low % 2);
      ASSERT_EQ(halves[3 * low + 2], sign + low + 1);
    }
  }
}

class HalfKernels : public EveryIsa {
 protected:
  Guarded<Half> halves_;
  Guarded<float> floats_;

  void check_widen(const std::vector<Half>& halves, Place place) {
    float* to = floats_.output(halves.size(), place);
    std::fill_n(to, halves.size(), 1e30F);  // No half has this value, and some are NaN.
    isa_.widen_f16(halves_.input(halves, place), to, halves.size());
    ASSERT_TRUE(floats_.margins_intact());
    for (std::size_t i = 0; i < halves.size(); ++i) {
      const float expected = value_of(halves[i]);
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(to[i]) : bits_of(to[i]) == bits_of(expected))
          << "value " << i << " of " << halves.size() << ": " << to[i] << ", not " << expected;
    }
  }
};
NNFOLD_ON_EVERY_ISA(HalfKernels);

TEST_P(HalfKernels, WidenAllHalves) { check_widen(all_halves(), Place::Unaligned); }

TEST_P(HalfKernels, WidenEveryLength) {
  for (std::size_t count = 0; count <= 9 * lanes_ + 1; ++count) {
    for (const Place place : kPlaces) check_widen(Folder<Half, Half>::stored(random_values(count)), place);
  }
}

TEST_P(HalfKernels, TellWhichHalvesAreFinite) {
  for (const Half half : all_halves()) {
    const std::vector<Half> run(2 * lanes_, half);
    const bool finite = std::isfinite(value_of(half));
    ASSERT_EQ(isa_.all_finite_f16(run.data(), run.size()), finite) << half;
    ASSERT_EQ(isa_.all_finite_f16(run.data(), 1), finite) << half;
  }
}

TEST_P(HalfKernels, FindOneInfinityAnywhere) {
  for (std::size_t count = 0; count <= 18 * lanes_ + 1; ++count) {
    for (const Place place : kPlaces) {
      Half* run = halves_.output(count, place);
      std::fill_n(run, count, Half{0xFBFF});
      ASSERT_TRUE(isa_.all_finite_f16(run, count)) << count;
      for (std::size_t i = 0; i < count; ++i) {
        run[i] = 0x7C00;
        ASSERT_FALSE(isa_.all_finite_f16(run, count)) << i << " of " << count;
        run[i] = 0xFBFF;
      }
    }
  }
}

}  // namespace
}  // namespace nnfold::kernels::tester
