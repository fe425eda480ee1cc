// Deliberately wrong folds, which the check that `optimize` runs has to catch.
#include <gtest/gtest.h>

#include <cmath>

#include "model/activation.h"
#include "model/linear.h"
#include "test_model.h"
#include "verify/verify.h"

namespace nnfold::test {
namespace {

constexpr int kChannels = 4, kQuiet = 1, kHidden = 2, kPlain = 3;

struct FoldSubject {
  const char* name;
  const char* layers;  // From x to y, with kChannels outputs and a bias.
};

constexpr FoldSubject kFoldSubjects[] = {
    {"Convolution", "Input x 0 1 x 0=9 1=8 2=512\nConvolution l 1 1 x y 0=4 1=7 4=3 5=1 6=100352\n"},
    {"SmallConvolution", "Input x 0 1 x\nConvolution l 1 1 x y 0=4 1=3 3=2 4=1 5=1 6=144\n"},
    {"DepthWise", "Input x 0 1 x 0=9 1=8 2=4\nConvolutionDepthWise l 1 1 x y 0=4 1=3 4=1 5=1 6=36 7=4\n"},
    {"Deconvolution", "Input x 0 1 x 0=3 1=3 2=1568\nDeconvolution l 1 1 x y 0=4 1=4 3=2 4=1 5=1 6=100352\n"},
    {"InnerProduct", "Input x 0 1 x 0=7 1=7 2=512\nInnerProduct l 1 1 x y 0=4 1=1 2=100352\n"},
};

using Values = std::vector<double>;

class WrongFold : public testing::TestWithParam<std::tuple<FoldSubject, bool, bool>> {
 protected:
  void SetUp() override {
    Model model = make_model(std::string(std::get<0>(GetParam()).layers) + "BatchNorm bn 1 1 y z 0=4\n" +
                             (has_relu() ? "ReLU relu 1 1 z r\n" : ""));
    std::vector<Tensor>& norm = model.layers[2].tensors;
    edit_tensor(norm[0], [&](Values& slope) { slope = {0.5, is_half() ? 0.7 : 1e-5, 1.5, 2}; });
    edit_tensor(norm[2], [](Values& variance) { variance.assign(kChannels, 1); });
    edit_tensor(norm[3], [&](Values& bias) { bias = {0.25, is_half() ? 0.1 : 1e-6, -1000, 0.5}; });
    original_bytes_ = to_buffers(model);
    original_ = from_buffers(original_bytes_);
    OptimizeOptions options;
    options.storage = is_half() ? WeightStorage::Fp16 : WeightStorage::Fp32;
    const Result result = optimize(original_bytes_.source(), folded_bytes_, options);
    ASSERT_TRUE(result) << result.message;
    ASSERT_EQ(result.layers_after, 1);
  }

  static bool has_relu() { return std::get<1>(GetParam()); }
  static bool is_half() { return std::get<2>(GetParam()); }
  [[nodiscard]] std::int64_t length() const { return original_.layers[1].tensors[0].row_length; }

  [[nodiscard]] RegionReport check(const std::function<void(Layer&)>& spoil) const {
    Model folded = from_buffers(folded_bytes_);
    spoil(folded.layers[1]);
    const ModelBuffers bytes = to_buffers(folded);
    const Model written = from_buffers(bytes);
    EXPECT_EQ(written.layers[1].tensors[0].storage, is_half() ? Storage::Fp16 : Storage::Fp32);
    return verify_regions(original_, infer_model_shapes(original_, {}), written, {.strict = true},
                          select_machine());
  }

  [[nodiscard]] RegionReport check_weights(const std::function<void(Values&)>& spoil) const {
    return check([&](Layer& layer) { edit_tensor(layer.tensors[0], spoil); });
  }

  static void expect_caught_in(const RegionReport& report, int channel) {
    ASSERT_EQ(report.verdict, Verdict::Differ);
    EXPECT_EQ(report.failures[0].layer, "l");
    EXPECT_EQ(report.failures[0].finding.worst.channel, channel);
  }

  ModelBuffers original_bytes_, folded_bytes_;
  Model original_;
};

TEST_P(WrongFold, WrongGainsAreCaught) {
  EXPECT_EQ(check_weights([](Values&) {}).verdict, Verdict::Agree);
  for (const int channel : {kPlain, kQuiet, kHidden}) {
    const auto off = [&](Values& weights) {
      for (std::int64_t i = 0; i < length(); ++i) weights[channel * length() + i] *= is_half() ? 1.02 : 1.001;
    };
    expect_caught_in(check_weights(off), channel);
  }
  const RegionReport last = check_weights([](Values& weights) { weights.back() /= 2; });
  expect_caught_in(last, kPlain);
  EXPECT_EQ(last.failures.at(0).finding.worst.index, length() - 1);
  expect_caught_in(check_weights([&](Values& weights) { weights[kHidden * length() + 5] = NAN; }), kHidden);

  const auto swap = [&](Values& weights) {
    std::swap_ranges(weights.begin(), weights.begin() + length(), weights.end() - length());
  };
  EXPECT_EQ(check_weights(swap).verdict, Verdict::Differ);
  const auto wrong_axis = [&](Values& weights) {
    const Values gains = original_.layers[2].tensors[0].values();
    weights = original_.layers[1].tensors[0].values();
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= gains[i % kChannels];
  };
  EXPECT_EQ(check_weights(wrong_axis).verdict, Verdict::Differ);
}

TEST_P(WrongFold, WrongBiasesActivationsAndPadsAreCaught) {
  for (const int channel : {kPlain, kQuiet, kHidden}) {
    const double bias = original_.layers[1].tensors[1].values()[channel],
                 gain = original_.layers[2].tensors[0].values()[channel];
    const auto unscaled = [&](Layer& layer) {
      edit_tensor(layer.tensors[1], [&](Values& v) { v[channel] += (1 - gain) * bias; });
    };
    expect_caught_in(check(unscaled), channel);
  }
  for (const Activation& wrong :
       {Activation{has_relu() ? Activation::None : Activation::ReLU},
        Activation{Activation::LeakyReLU, 0.001F}, Activation{Activation::Clip, 0, 100}}) {
    EXPECT_EQ(check([&](Layer& layer) { set_fused_activation(layer, wrong); }).verdict, Verdict::Differ)
        << wrong.name();
  }
  if (original_.layers[1].type == Type::InnerProduct) return;
  const auto shifted = [](Layer& layer) {  // The output keeps its size.
    Window window = convolution_window(layer.params, 2);
    --window.axes[0].pad_before;
    ++window.axes[0].pad_after;
    set_convolution_pads(layer.params, window);
  };
  EXPECT_EQ(check(shifted).verdict, Verdict::Differ);
  EXPECT_EQ(check([](Layer& layer) { layer.params.set_integer(4, 0); }).verdict, Verdict::Differ);
  if (original_.layers[1].type == Type::Deconvolution) return;
  EXPECT_EQ(check([](Layer& layer) { layer.params.set_real(kPadValueId, 1); }).verdict, Verdict::Differ);
}

INSTANTIATE_TEST_SUITE_P(All, WrongFold,
                         testing::Combine(testing::ValuesIn(kFoldSubjects), testing::Bool(), testing::Bool()),
                         [](const auto& test) {
                           return fmt::format("{}{}{}", std::get<0>(test.param).name,
                                              std::get<1>(test.param) ? "ReLU" : "",
                                              std::get<2>(test.param) ? "Fp16" : "");
                         });

// Every tensor that a rewrite changed is then spoilt in turn.
TEST(WrongRewrite, IsCaughtInRegionsOfAnyForm) {
  const std::string image = "Input x 0 1 x 0=7 1=6 2=4\n", split = image + "Split s 1 2 x a b\n";
  for (const std::string& layers : {
           image + "BatchNorm n 1 1 x y 0=4\nConvolution c 1 1 y z 0=4 1=3 5=1 6=144\n",
           image + "Scale n 1 1 x y 0=4 1=1\nPooling p 1 1 y v 0=1 4=1\nInnerProduct c 1 1 v z 0=4 1=1 2=16 "
                   "9=1\n",
           image + "Convolution c 1 1 x y 0=4 1=3 5=1 6=144 9=1\nScale n 1 1 y z 0=4\n",
           image + "Convolution c 1 1 x y 0=4 1=3 5=1 6=144\nHardSigmoid h 1 1 y z\n",
           image +
               "Convolution c 1 1 x y 0=4 1=3 5=1 6=144\nPooling p 1 1 y v 1=2\nBatchNorm n 1 1 v z 0=4\n",
           image + "InstanceNorm i 1 1 x y 0=4\nScale n 1 1 y z 0=4 1=1\n",
           image + "BatchNorm n 1 1 x y 0=4\nScale t 1 1 y z 0=4 1=1\n",
           split + "Convolution c 1 1 a y 0=4 1=3 4=1 5=1 6=144\nBinaryOp add 2 1 y b z\n",
           split + "Convolution c 1 1 a y 0=2 1=1 5=1 6=8\nConvolution d 1 1 b v 0=2 1=1 5=1 6=8\nConcat j 2 "
                   "1 y v w\nBatchNorm n 1 1 w z 0=4\n",
       }) {
    SCOPED_TRACE(layers);
    const ModelBuffers original = to_buffers(make_model(layers));
    ModelBuffers folded;
    const Result result = optimize(original.source(), folded);
    ASSERT_TRUE(result) << result.message;
    ASSERT_LT(result.layers_after, result.layers_before);
    const Model a = from_buffers(original), b = from_buffers(folded);
    for (std::size_t l = 0; l < b.layers.size(); ++l) {
      for (std::size_t t = 0; t < b.layers[l].tensors.size(); ++t) {
        Model spoilt = b;
        edit_tensor(spoilt.layers[l].tensors[t], [](Values& values) { values.back() += 0.002; });
        const ModelBuffers bytes = to_buffers(spoilt);
        EXPECT_EQ(verify_regions(a, infer_model_shapes(a, {}), from_buffers(bytes), {.strict = true},
                                 select_machine())
                      .verdict,
                  Verdict::Differ)
            << b.layers[l].name << " tensor " << t;
      }
    }
  }
}

}  // namespace
}  // namespace nnfold::test
