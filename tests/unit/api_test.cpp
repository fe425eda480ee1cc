// The public API, as an app uses it.
#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "base/half.h"
#include "exec/run_model.h"
#include "test_model.h"

namespace nnfold::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kApiLayers =
    "Input in 0 1 x 0=5 1=4 2=2\n"
    "Convolution conv 1 1 x a 0=3 1=3 6=54\n"
    "BatchNorm bn 1 1 a b 0=3\n"
    "ReLU relu 1 1 b y\n";

std::vector<float> api_output(const ModelBuffers& buffers) {
  const Model model = from_buffers(buffers);
  const BlobId input = model.inputs()[0], output = model.outputs()[0];
  const Shape shape = infer_model_shapes(model, {}).nominal.blobs[input].only();
  const BlobValues values =
      run_model(model, {{input, Array::random(shape, 1, -1, 1)}}, {output}, select_machine());
  return {values.at(output).values().begin(), values.at(output).values().end()};
}

TEST(Api, OptimizesFromMemoryToMemory) {
  const ModelBuffers input = to_buffers(make_model(kApiLayers));
  ModelBuffers output;
  const Result result = optimize(input.source(), output);
  ASSERT_TRUE(result) << result.message;
  EXPECT_EQ(result.layers_before, 3);
  EXPECT_EQ(result.layers_after, 1);
  EXPECT_THAT(result.inputs, ElementsAre("x"));
  EXPECT_THAT(result.outputs, ElementsAre("y"));
  EXPECT_THAT(result.vanished_blobs, ElementsAre("a", "b"));
  EXPECT_THAT(api_output(output), testing::Pointwise(testing::FloatNear(1e-5F), api_output(input)));
  EXPECT_TRUE(verify(input.source(), output.source()));
  EXPECT_EQ(verify(to_buffers(make_model(kApiLayers, 2)).source(), output.source()).status, Status::Differ);
}

TEST(Api, TheOutputMayBeTheInputAndTheTextMayEndInNul) {
  ModelBuffers model = to_buffers(make_model(kApiLayers)), expected;
  ASSERT_TRUE(optimize(model.source(), expected));
  ModelSource source = model.source();
  ++source.param_size;
  ASSERT_TRUE(optimize(source, model));
  EXPECT_EQ(model.param, expected.param);
  EXPECT_EQ(model.bin, expected.bin);
}

TEST(Api, FailsSilentlyAndLeavesTheOutputAlone) {
  const ModelBuffers input = to_buffers(make_model(kApiLayers));
  ModelSource truncated = input.source();
  truncated.bin_size -= 4;
  OptimizeOptions refusing, throwing;
  refusing.approve = [](const Result&) { return false; };
  throwing.progress = [](const char*, double) { throw 1; };
  ModelBuffers output{"old", {1}}, other;

  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const std::vector<Result> failures{optimize(truncated, output), optimize(ModelSource(), output),
                                     optimize(input.source(), output, refusing),
                                     optimize(input.source(), output, throwing)};
  const bool succeeded =
      optimize(input.source(), other) && verify(input.source(), other.source()) && inspect(input.source());
  const std::string printed = testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();

  EXPECT_EQ(printed, "");
  EXPECT_TRUE(succeeded);
  for (const Result& failure : failures) EXPECT_EQ(failure.status, Status::Failed);
  EXPECT_THAT(failures[0].message, HasSubstr("(weights in memory): does not fit the graph"));
  EXPECT_EQ(output.param, "old");
  EXPECT_THAT(output.bin, ElementsAre(1));
}

TEST(Api, ParallelCallsGiveWhatSerialOnesDo) {
  constexpr int kCalls = 4;
  std::array<ModelBuffers, kCalls> inputs, expected, outputs;
  for (int i = 0; i < kCalls; ++i) {
    inputs[i] = to_buffers(make_model(
        "Input in 0 1 x 0=512\nInnerProduct fc 1 1 x a 0=512 2=262144\nBatchNorm bn 1 1 a y 0=512\n", i));
    ASSERT_TRUE(optimize(inputs[i].source(), expected[i]));
  }
  std::vector<std::thread> threads;
  threads.reserve(kCalls);
  for (int i = 0; i < kCalls; ++i)
    threads.emplace_back([&, i] { EXPECT_TRUE(optimize(inputs[i].source(), outputs[i])); });
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < kCalls; ++i)
    EXPECT_TRUE(outputs[i].param == expected[i].param && outputs[i].bin == expected[i].bin);
}

struct FoldTarget {
  const char *input, *type, *pairs;
  int run;  // How many values in a row belong to one output.
};

class ApiFoldIntoLayer : public testing::TestWithParam<FoldTarget> {};

TEST_P(ApiFoldIntoLayer, ScalesAndShiftsEachOutputBeforeTheActivation) {
  const FoldTarget& target = GetParam();
  const std::string layers =
      fmt::format("Input in 0 1 x {}\n{} it 1 1 x y {}", target.input, target.type, target.pairs);
  const std::vector<float> plain = api_output(to_buffers(make_model(layers + "\n")));
  const std::vector<float> scales{2, -0.5F, 0}, shifts{0.25F, 0, 3}, none;
  for (const bool relu : {false, target.type != std::string_view("Gemm")}) {
    const ModelBuffers input = to_buffers(make_model(layers + (relu ? " 9=1\n" : "\n")));
    for (const auto& [scale, shift] :
         {std::pair{scales, shifts}, {scales, none}, {none, shifts}, {none, none}}) {
      ModelBuffers output;
      const Result result = fold_into_layer(input.source(), "it", scale, shift, output);
      ASSERT_TRUE(result) << result.message;
      EXPECT_EQ(from_buffers(output).layers.size(), 2U);
      const std::vector<float> folded = api_output(output);
      ASSERT_EQ(folded.size(), plain.size());
      for (std::size_t i = 0; i < plain.size(); ++i) {
        const std::size_t c = i / target.run % 3;
        const float y = (scale.empty() ? 1 : scale[c]) * plain[i] + (shift.empty() ? 0 : shift[c]);
        ASSERT_NEAR(folded[i], relu ? std::max(y, 0.F) : y, 1e-5) << i;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ApiFoldIntoLayer,
                         testing::Values(FoldTarget{"0=5 1=4 2=2", "Convolution", "0=3 1=3 6=54", 6},
                                         FoldTarget{"0=5 1=4 2=3", "ConvolutionDepthWise",
                                                    "0=3 1=3 5=1 6=27 7=3", 6},
                                         FoldTarget{"0=2 1=2 2=2", "Deconvolution", "0=3 1=2 6=24", 9},
                                         FoldTarget{"0=5 1=2", "Convolution1D", "0=3 1=3 6=18", 3},
                                         FoldTarget{"0=4", "InnerProduct", "0=3 1=1 2=12", 1},
                                         FoldTarget{"0=4 1=3", "InnerProduct", "0=3 2=12", 1},
                                         FoldTarget{"0=4 1=3", "Gemm", "3=1 5=1 6=1 8=3 9=4 10=4", 1}),
                         [](const auto& tested) { return tested.param.type + std::to_string(tested.index); });

TEST(Api, FoldIntoLayerChangesNothingElse) {
  for (const std::string input : {"0=5 1=4 2=2", ""}) {
    const ModelBuffers model = to_buffers(
        make_model("Input in 0 1 x " + input +
                   "\nConvolution conv 1 1 x a 0=3 1=3 5=1 6=54 9=3 -23310=2,0.0,6.0\n"
                   "ReLU relu 1 1 a b\nConvolution next 1 1 b c 0=3 1=1 6=9\nBatchNorm bn 1 1 c y 0=3\n"));
    ModelBuffers output;
    const Result result = fold_into_layer(model.source(), "conv", {1, 2, 3}, {1, 2, 3}, output);
    ASSERT_TRUE(result) << result.message;
    const Model before = from_buffers(model), after = from_buffers(output);
    ASSERT_EQ(after.layers.size(), before.layers.size());
    for (std::size_t i = 0; i < after.layers.size(); ++i) {
      EXPECT_TRUE(after.layers[i].params.same_values(before.layers[i].params, 0));
      EXPECT_EQ(after.blobs[i].name, before.blobs[i].name);
    }
    constexpr int kFirstLayerBytes = 4 + 4 * (54 + 3);
    EXPECT_TRUE(std::equal(model.bin.begin() + kFirstLayerBytes, model.bin.end(),
                           output.bin.begin() + kFirstLayerBytes, output.bin.end()));
  }
}

TEST(Api, FoldIntoLayerSaysWhyItCannot) {
  const ModelBuffers model = to_buffers(make_model(kApiLayers));
  ModelBuffers output;
  const auto refusal = [&](const char* layer, const std::vector<float>& scale) {
    const Result result = fold_into_layer(model.source(), layer, scale, {}, output);
    EXPECT_EQ(result.status, Status::Failed);
    return result.message;
  };
  EXPECT_THAT(refusal("bn", {1, 2, 3}), HasSubstr("InnerProduct or Gemm named 'bn'"));
  EXPECT_THAT(refusal("conv", {1, 2}), HasSubstr("has 3 outputs, but 2 values were given"));
  EXPECT_THAT(refusal("conv", {1, 2, NAN}), HasSubstr("finite"));
  EXPECT_EQ(output.param, "");
}

TEST(Api, FoldsWeightsInPlaceOnEveryIsa) {
  for (const std::string& isa : supported_isas()) {
    for (const auto& [rows, length] :
         {std::pair<std::size_t, std::size_t>{3, 1}, {700, 9}, {3, 4097}, {40, 4096}}) {
      std::vector<float> weights(rows * length), bias(rows, 2), scale(rows), shift(rows, 0.5F);
      std::vector<std::uint16_t> halves(weights.size());
      for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = widen_half(halves[i] = 0x3000 + i % 3001);
      for (std::size_t o = 0; o < rows; ++o) scale[o] = 0.37F * static_cast<float>(o % 11) - 1;
      const std::vector<float> before = weights;
      const Options options{.isa = isa};
      ASSERT_TRUE(
          fold_weights(weights.data(), bias.data(), rows, length, scale.data(), shift.data(), options));
      ASSERT_TRUE(fold_weights(halves.data(), nullptr, rows, length, scale.data(), nullptr, options));
      for (std::size_t i = 0; i < weights.size(); ++i) {
        ASSERT_EQ(weights[i], before[i] * scale[i / length]) << isa << " " << i;
        ASSERT_EQ(widen_half(halves[i]), round_to_half(weights[i])) << isa << " " << i;
      }
      for (std::size_t o = 0; o < rows; ++o) ASSERT_EQ(bias[o], 2 * scale[o] + 0.5F);
    }
  }
}

TEST(Api, FoldWeightsChangesNothingWhenItFails) {
  std::array<std::uint16_t, 2> halves{0x3C00, 0x7000};  // 1 and 8192.
  std::array<float, 2> bias{1, 1e30F};
  const std::array<float, 2> large{2, 8}, infinite{2, INFINITY}, small{2, 2}, huge{2, 1e10F};
  const auto refusal = [&](auto* weights, float* to_bias, const auto& scale, const float* shift) {
    return fold_weights(weights, to_bias, 2, 1, scale.data(), shift).message;
  };
  EXPECT_EQ(refusal(halves.data(), bias.data(), large, nullptr),
            "output 1: its scaled weights would overflow fp16");
  EXPECT_THAT(refusal(halves.data(), bias.data(), infinite, nullptr),
              HasSubstr("output 1: its scale or shift is not finite"));
  EXPECT_THAT(refusal(halves.data(), nullptr, small, small.data()), HasSubstr("a shift needs a bias"));
  std::array<float, 2> weights{1, 1};
  EXPECT_EQ(refusal(weights.data(), bias.data(), huge, nullptr), "output 1: its new bias would overflow");
  EXPECT_THAT(halves, ElementsAre(0x3C00, 0x7000));
  EXPECT_THAT(weights, ElementsAre(1, 1));
  EXPECT_THAT(bias, ElementsAre(1, 1e30F));
}

}  // namespace
}  // namespace nnfold::test
