// The executor's linear layers against naive loops in double precision, on every ISA.
#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"
#include "exec/run_layer.h"
#include "kernels/dispatch.h"
#include "test_model.h"

namespace nnfold::test {
namespace {

struct WindowCase {
  bool deconvolution;
  int inputs, outputs, groups, kernel, stride, dilation, pad, w, h;

  [[nodiscard]] int output_extent(int extent) const {
    const int reach = dilation * (kernel - 1) + 1;
    return deconvolution ? (extent - 1) * stride + reach - 2 * pad : (extent + 2 * pad - reach) / stride + 1;
  }
};

std::vector<double> naive_window(const WindowCase& c, const Layer& layer, const Array& x) {
  const std::vector<float> weights = layer.tensors[0].floats(), bias = layer.tensors[1].floats();
  const int out_w = c.output_extent(c.w), out_h = c.output_extent(c.h), per_group = c.inputs / c.groups;
  const int slide_w = c.deconvolution ? c.w : out_w, slide_h = c.deconvolution ? c.h : out_h;
  std::vector<double> y;
  for (const float b : bias) y.insert(y.end(), static_cast<std::size_t>(out_w) * out_h, b);
  for (int k = 0; k < std::ssize(weights); ++k) {
    const int taps = c.kernel * c.kernel, out = k / (per_group * taps);
    const int in = out / (c.outputs / c.groups) * per_group + k / taps % per_group;
    for (int at = 0; at < slide_w * slide_h; ++at) {
      const int column = at % slide_w * c.stride + k % c.kernel * c.dilation - c.pad;
      const int row = at / slide_w * c.stride + k / c.kernel % c.kernel * c.dilation - c.pad;
      const int width = c.deconvolution ? out_w : c.w, height = c.deconvolution ? out_h : c.h;
      if (column < 0 || row < 0 || column >= width || row >= height) continue;
      const int cell = row * width + column;
      y[out * out_w * out_h + (c.deconvolution ? cell : at)] +=
          static_cast<double>(weights[k]) * x[in * c.w * c.h + (c.deconvolution ? at : cell)];
    }
  }
  return y;
}

void expect_on_every_isa(const Layer& layer, const Array& x, const std::vector<double>& expected) {
  for (const kernels::Kernels* kernels : kernels::supported()) {
    const Array y = run_layer(layer, {x}, {kernels, 2})[0];
    ASSERT_EQ(y.size(), std::ssize(expected));
    double worst = 0;
    for (std::int64_t i = 0; i < y.size(); ++i)
      worst = std::isnan(y[i]) ? INFINITY : std::max(worst, std::fabs(y[i] - expected[i]));
    EXPECT_LT(worst, 2e-5) << kernels->name;
  }
}

TEST(LinearLayers, WindowsMatchNaiveLoops) {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    std::uint64_t draws = 0;
    const auto pick = [&](int low, int high) {
      return low + static_cast<int>(mix_seed(seed, draws++) % (high - low + 1));
    };
    const int groups = seed % 3 == 0 ? 1 : pick(2, 5), kernel = pick(1, 4);
    const int size = seed % 20 == 0 ? 48 : 12;
    const WindowCase c{seed % 2 == 1,
                       groups * (seed % 3 == 1 ? 1 : pick(1, 19)),
                       groups * pick(1, 9),
                       groups,
                       kernel,
                       pick(1, 3),
                       pick(1, 2),
                       pick(0, (kernel - 1) / 2),
                       pick(7, size),
                       pick(7, size)};
    const std::string line =
        fmt::format("{}DepthWise l 1 1 x y 0={} 1={} 2={} 3={} 4={} 5=1 6={} 7={}\n",
                    c.deconvolution ? "Deconvolution" : "Convolution", c.outputs, c.kernel, c.dilation,
                    c.stride, c.pad, c.outputs * c.inputs / c.groups * c.kernel * c.kernel, c.groups);
    SCOPED_TRACE(line);
    const ModelBuffers buffers =
        to_buffers(make_model(line, seed), seed % 5 == 0 ? WeightStorage::Fp16 : WeightStorage::Fp32);
    const Model model = from_buffers(buffers);
    const Array x = Array::random({c.inputs, c.h, c.w}, seed, -1, 1);
    expect_on_every_isa(model.layers[0], x, naive_window(c, model.layers[0], x));
  }
}

TEST(LinearLayers, ProductsMatchNaiveLoops) {
  for (const auto& [rows, depth, outputs] :
       {std::array{1, 9001, 37}, {3, 17, 5}, {50, 3, 29}, {700, 801, 7}, {9, 300, 260}}) {
    const Array x = Array::random({rows, depth}, 7, -1, 1);
    for (const bool transposed : {false, true}) {
      const Model model = make_model(
          transposed ? fmt::format("Gemm l 1 1 x y 5=1 8={} 9={}\n", outputs, depth)
                     : fmt::format("InnerProduct l 1 1 x y 0={} 2={}\n", outputs, outputs * depth));
      const std::vector<float> weights = model.layers[0].tensors[0].floats();
      std::vector<double> expected(static_cast<std::size_t>(rows) * outputs);
      for (int i = 0; i < rows * outputs; ++i) {
        for (int k = 0; k < depth; ++k)
          expected[i] += static_cast<double>(x[i / outputs * depth + k]) *
                         weights[transposed ? k * outputs + i % outputs : i % outputs * depth + k];
      }
      expect_on_every_isa(model.layers[0], x, expected);
    }
  }
}

}  // namespace
}  // namespace nnfold::test
