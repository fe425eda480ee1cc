// The kernels of the executor and the verifier. Their order of summation depends on the ISA, so they are
// held to the bound for any order: n roundings of the sum of the magnitudes.
#include "kernel_tester.h"

namespace nnfold::kernels::tester {
namespace {

class ExactSum {
 public:
  void add(float a, float b) {
    const double term = static_cast<double>(a) * b;
    sum_ += term;
    magnitudes_ += std::fabs(term);
    ++terms_;
  }

  [[nodiscard]] testing::AssertionResult admits(float actual) const {
    const bool near = std::isfinite(sum_) ? std::fabs(actual - sum_) <= (terms_ + 1) * 0x1p-24 * magnitudes_
                                          : actual == sum_;
    return near ? testing::AssertionSuccess() : testing::AssertionFailure() << actual << ", not " << sum_;
  }

 private:
  double sum_ = 0, magnitudes_ = 0;
  int terms_ = 0;
};

// Rows with NaN in the gaps between them. The last row is `readable` long.
struct StridedRows {
  std::size_t stride;
  std::vector<float> values;

  StridedRows(const std::vector<float>& dense, std::size_t rows, std::size_t length, std::size_t readable)
      : stride(readable + 1), values(rows == 0 ? 0 : rows * stride - 1, kNan) {
    for (std::size_t r = 0; r < rows; ++r)
      std::copy_n(dense.data() + r * length, length, values.data() + r * stride);
  }
  [[nodiscard]] float at(std::size_t row, std::size_t i) const { return values[row * stride + i]; }
};

class SumKernels : public EveryIsa {
 protected:
  Guarded<float> left_, right_, result_;

  void check_product(const StridedRows& a, const StridedRows& b, std::size_t m, std::size_t n, std::size_t k,
                     bool transposed) {
    SCOPED_TRACE(testing::Message() << "m " << m << ", n " << n << ", k " << k);
    std::vector<ExactSum> expected(m * n);
    for (std::size_t i = 0; i < m * n; ++i) {
      for (std::size_t t = 0; t < k; ++t)
        expected[i].add(a.at(i / n, t), transposed ? b.at(i % n, t) : b.at(t, i % n));
    }
    const std::size_t c_stride = n + 1;
    for (const Place place : kPlaces) {
      float* c = result_.output(m * c_stride - 1, place);
      (transposed ? isa_.multiply_transposed_f32
                  : isa_.multiply_f32)({left_.input(a.values, place), a.stride, right_.input(b.values, place),
                                        b.stride, c, c_stride, m, n, k});
      ASSERT_TRUE(result_.margins_intact());
      for (std::size_t i = 0; i < m * n; ++i)
        ASSERT_TRUE(expected[i].admits(c[i / n * c_stride + i % n])) << i;
      for (std::size_t r = 1; r < m; ++r) ASSERT_EQ(bits_of(c[r * c_stride - 1]), 0xFFFFFFFFU) << "gap " << r;
    }
  }

  void check_multiply(std::size_t m, std::size_t n, std::size_t k) {
    check_product({random_values(m * k), m, k, k},
                  {random_values(k * n), k, n, (n + lanes_ - 1) / lanes_ * lanes_}, m, n, k, false);
  }
  void check_transposed(std::size_t m, std::size_t n, std::size_t k) {
    check_product({random_values(m * k), m, k, k}, {random_values(n * k), n, k, k}, m, n, k, true);
  }
};
NNFOLD_ON_EVERY_ISA(SumKernels);

TEST_P(SumKernels, MultiplyEveryShapeAroundTheTile) {
  for (std::size_t m = 1; m <= 17; ++m) {
    for (std::size_t n = 1; n <= 4 * lanes_ + 1; ++n) ASSERT_NO_FATAL_FAILURE(check_multiply(m, n, 5));
  }
  for (std::size_t k = 0; k <= 18; ++k) check_multiply(15, 2 * lanes_ + 1, k);
  check_multiply(9, 2 * lanes_, 577);
}

TEST_P(SumKernels, MultiplyTransposedEveryShapeAroundTheTile) {
  for (std::size_t n = 1; n <= 8; ++n) {
    for (std::size_t m = 1; m <= 9; ++m) check_transposed(m, n, lanes_ + 1);
    for (std::size_t k = 0; k <= 3 * lanes_ + 1; ++k) ASSERT_NO_FATAL_FAILURE(check_transposed(5, n, k));
  }
  check_transposed(27, 5, 577);
  check_transposed(9, 2, 1025);
}

TEST_P(SumKernels, MultiplyTransposedKeepsAnInfinityInfinite) {
  const std::size_t k = lanes_ + 1;
  const StridedRows ones(std::vector(k, 1.0F), 1, k, k);
  for (std::size_t i = 0; i < k; ++i) {
    StridedRows other = ones;
    other.values[i] = kInfinity;
    check_product(ones, other, 1, 1, k, true);
    check_product(other, ones, 1, 1, k, true);
  }
}

TEST_P(SumKernels, WeightedSumEveryLength) {
  constexpr std::array<std::size_t, 5> kOffsets{7, 0, 1, 30, 7};
  for (std::size_t count = 0; count <= 9 * lanes_ + 1; ++count) {
    for (const std::size_t taps : {0, 1, 5}) {
      const std::vector<float> from = random_values(count + 30), weights = random_values(taps);
      for (const Place place : kPlaces) {
        float* to = result_.output(count, place);
        isa_.weighted_sum_f32(left_.input(from, place), kOffsets.data(), right_.input(weights, place), taps,
                              to, count);
        ASSERT_TRUE(result_.margins_intact());
        for (std::size_t i = 0; i < count; ++i) {
          ExactSum expected;
          for (std::size_t t = 0; t < taps; ++t) expected.add(weights[t], from[kOffsets[t] + i]);
          ASSERT_TRUE(expected.admits(to[i])) << i << " of " << count << ", " << taps << " taps";
        }
      }
    }
  }
}

class CompareKernel : public EveryIsa {
 protected:
  static constexpr float kFloor = 0x1p-14F;

  // The gains are powers of two, so that it does not matter whether a product is rounded.
  struct Rows {
    std::size_t length;
    std::vector<float> original, actual, gains;
  };

  Rows agreeing_rows(std::size_t rows, std::size_t length) {
    Rows made{length, random_values(rows * length)};
    for (std::size_t r = 0; r < rows; ++r)
      made.gains.push_back(std::ldexp(r % 2 == 0 ? 1.0F : -1.0F, static_cast<int>(r % 5) - 2));
    for (std::size_t i = 0; i < rows * length; ++i)
      made.actual.push_back(made.original[i] * made.gains[i / length]);
    return made;
  }

  std::span<const RowComparison> compare(const Rows& rows, Place place = Place::AtEnd) {
    RowComparison* results = results_.output(rows.gains.size(), place);
    isa_.compare_rows_f32(original_.input(rows.original, place), actual_.input(rows.actual, place),
                          rows.gains.size(), rows.length, gains_.input(rows.gains, place), kFloor, results);
    EXPECT_TRUE(results_.margins_intact());
    return {results, rows.gains.size()};
  }

  void check(const Rows& rows, Place place = Place::AtEnd) {
    const std::span<const RowComparison> results = compare(rows, place);
    for (std::size_t r = 0; r < results.size(); ++r) {
      ExactSum squares;
      double worst = 0;
      for (std::size_t i = r * rows.length; i < (r + 1) * rows.length; ++i) {
        const float expected = rows.original[i] * rows.gains[r];
        squares.add(expected, rows.actual[i]);
        worst = std::max(worst, std::fabs(static_cast<double>(rows.actual[i]) - expected) /
                                    (std::fabs(expected) + kFloor));
      }
      ASSERT_TRUE(squares.admits(results[r].squares)) << "row " << r << " of length " << rows.length;
      // The bits of (1 + a) less those of (1 + b) give 1 + a - b, which is from 1 to 9/8 times their
      // quotient.
      ASSERT_GE(results[r].worst_ratio * kTwoRoundings, worst) << "row " << r << " of length " << rows.length;
      ASSERT_LE(results[r].worst_ratio, worst * 1.125 * kTwoRoundings + kAgreeingRatio)
          << "row " << r << " of length " << rows.length;
    }
  }

 private:
  static constexpr double kTwoRoundings = 1 + 0x1p-23;
  static constexpr double kAgreeingRatio = 0x1p-126 / kFloor;

  Guarded<float> original_, actual_, gains_;
  Guarded<RowComparison> results_;
};
NNFOLD_ON_EVERY_ISA(CompareKernel);

TEST_P(CompareKernel, MeasuresEveryShapeAroundTheVectorWidth) {
  for (std::size_t length = 0; length <= 7 * lanes_ + 1; ++length) {
    for (const std::size_t count : {std::size_t{0}, std::size_t{1}, lanes_ - 1, lanes_, 2 * lanes_ + 1}) {
      Rows rows = agreeing_rows(count, length);
      for (std::size_t i = 0; i < count * length; ++i)
        rows.actual[i] += std::ldexp(random(), -static_cast<int>(i / length % 20));
      for (const Place place : kPlaces) ASSERT_NO_FATAL_FAILURE(check(rows, place));
    }
  }
}

TEST_P(CompareKernel, PutsOneWrongValueInItsOwnRowOnly) {
  for (const std::size_t length : {std::size_t{1}, std::size_t{3}, lanes_ + 1, 5 * lanes_ + 1}) {
    Rows rows = agreeing_rows(lanes_ + 2, length);
    for (std::size_t i = 0; i < rows.actual.size(); ++i) {
      const float right = rows.actual[i];
      for (const float wrong : {right + 0.01F, kInfinity, kNan}) {
        rows.actual[i] = wrong;
        const std::span<const RowComparison> results = compare(rows);
        for (std::size_t r = 0; r < results.size(); ++r) {
          const bool own = r == i / length;
          ASSERT_EQ(results[r].worst_ratio > 1e-20F, own) << i << " in rows of " << length;
          ASSERT_EQ(std::isfinite(results[r].squares), !own || std::isfinite(wrong)) << i;
        }
      }
      rows.actual[i] = right;
    }
  }
}

TEST_P(CompareKernel, NoticesAnOriginalThatIsNotFinite) {
  for (const float value : {kInfinity, kNan}) {
    for (const float actual : {0.0F, 1.0F, value}) {
      EXPECT_FALSE(std::isfinite(compare({1, {value}, {actual}, {1}})[0].squares));
    }
  }
}

}  // namespace
}  // namespace nnfold::kernels::tester
