// Each cause for which a rewrite is declined.
#include <gtest/gtest.h>

#include <cmath>

#include "passes/driver.h"
#include "passes/portable_math.h"
#include "passes/rule.h"
#include "test_model.h"

namespace nnfold::test {
namespace {

std::vector<std::string_view> reasons_for(const Model& model) {
  std::vector<std::string_view> reasons;
  for (const DeclinedRewrite& declined :
       rewrite(model, infer_model_shapes(model, {}), {.kept = {"kept"}}).declined)
    reasons.push_back(declined.reason);
  return reasons;
}

TEST(Reasons, NameTheCause) {
  const std::string image = "Input x 0 1 x 0=7 1=6 2=4\n", rows = "Input x 0 1 x 0=4 1=4\n";
  const auto conv = [&](const std::string& more) {
    return image + "Convolution c 1 1 x y 0=4 1=3 5=1 6=144 " + more + "\n";
  };
  const auto before_conv = [&](const std::string& layer, const std::string& more) {
    return image + layer + "\nConvolution c 1 1 y z 0=4 1=3 6=144 " + more + "\n";
  };
  const std::string norm = "BatchNorm n 1 1 y z 0=4\n", pooled = image + "Pooling p 1 1 x y 4=1\n";
  const std::vector<std::pair<std::string_view, std::string>> cases{
      {reason::kNeedsShape, "Input x 0 1 x\nInnerProduct f 1 1 x y 0=4 2=16\n" + norm},
      {reason::kShared, conv("") + norm + "TanH t 1 1 y v\n"},
      {reason::kPinned, image + "Convolution c 1 1 x kept 0=4 1=1 6=16\nReLU r 1 1 kept z\n"},
      {reason::kAfterActivation, conv("9=4") + norm},
      {reason::kOtherAxis, rows + "InnerProduct f 1 1 x y 0=4 2=16\n" + norm},
      {reason::kChangesShape, conv("") + "MemoryData m 0 1 m 0=1 1=1 11=1 2=4\nBinaryOp b 2 1 y m z\n"},
      {reason::kDynamicWeights,
       image + "Input w 0 1 w 0=1 1=1 11=4 2=4\nConvolution c 2 1 x w y 0=4 1=1 6=16 19=1\n" + norm},
      {reason::kNotFinite, conv("") + "BinaryOp b 1 1 y z 0=3 1=1 2=0.0\n"},
      {reason::kGainRange, before_conv("BinaryOp b 1 1 x y 0=2 1=1 2=1000.0", "")},
      {reason::kLargeMean, before_conv("BinaryOp b 1 1 x y 1=1 2=1000.0", "")},
      {reason::kGemmBias, rows + "Gemm g 1 1 x y 5=1 6=1 7=4 8=4 9=4 10=3\nDropout d 1 1 y z 0=0.5\n"},
      {reason::kInt8Output, conv("8=101") + "ReLU r 1 1 y z\n"},
      {reason::kInt8Input, before_conv("Dropout d 1 1 x y 0=0.5", "8=1")},
      {reason::kInt8Scales, conv("8=1") + "Dropout d 1 1 y z 0=0.0\n"},
      {reason::kInt8Type, pooled + "Convolution c 1 1 y z 0=4 1=1 6=16 8=1\n"},
      {reason::kPaddedShift, before_conv("Bias b 1 1 x y 0=4", "4=1")},
      {reason::kPadValue, before_conv("Padding p 1 1 x y 0=1 5=1.0", "")},
      {reason::kAutomaticPads, before_conv("Padding p 1 1 x y 0=1", "4=-233")},
      {reason::kPads, pooled + "Convolution c 1 1 y z 0=4 1=1 4=1 6=16\n"},
      {reason::kOddActivation, conv("") + "Clip k 1 1 y z 0=1.0 1=0.0\n"},
      {reason::kBroadcasts,
       image + "Input v 0 1 v 0=1 1=1 2=4\nDropout d 1 1 x y 0=0.5\nBinaryOp b 2 1 y v z\n"},
      {reason::kBloats, "MemoryData m 0 1 m 0=4\nTile t 1 1 m y 1=1000\nSoftmax s 1 1 y z\n"},
      {reason::kLoudIdentity,
       image + "Split s 1 2 x a b\nConvolution c 1 1 a y 0=4 1=1 6=16\nEltwise e 2 1 y b z 0=1 1=0.01,1.0\n"},
      {reason::kNamesBoth, image + "Dropout d 1 1 x y\n"},
      {reason::kInsideRows, rows + "Flatten l 1 1 x y\nInnerProduct f 1 1 y z 0=4 2=64\n"},
  };
  for (const auto& [why, layers] : cases)
    EXPECT_EQ(reasons_for(make_model(layers)), std::vector{why}) << layers;

  Model float_weights = make_model(conv("8=1") + norm);
  Tensor& weights = float_weights.layers[1].tensors[0];
  edit_tensor(weights, [](std::vector<double>&) {});
  weights.storage = Storage::Fp32;
  EXPECT_EQ(reasons_for(float_weights), std::vector<std::string_view>{reason::kInt8AtLoad});
}

TEST(PortableMath, AgreesWithLibm) {
  for (int step = -8000; step <= 8000; step += 7) {
    const double x = step / 100.0;
    EXPECT_NEAR(portable::exp(x) / std::exp(x), 1, 1e-13) << x;
    EXPECT_NEAR(portable::log(std::exp(x)), x, 1e-13) << x;
    EXPECT_NEAR(portable::tanh(x / 64) / std::tanh(x / 64), 1, 1e-13) << x;
  }
}

}  // namespace
}  // namespace nnfold::test
