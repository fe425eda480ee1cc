// Folds a scale and a shift into the app's own weights, in place.
#include <nnfold/nnfold.h>

#include <cstdio>

int main() {
  float weights[] = {1, 2, 3, 4, 5, 6};  // Two outputs of three weights each.
  float bias[] = {1, 1};
  const float scale[] = {2, -1}, shift[] = {0.5F, 0};
  const nnfold::Result result = nnfold::fold_weights(weights, bias, 2, 3, scale, shift);
  if (!result) std::puts(result.message.c_str());
  for (int output = 0; output < 2; ++output) {
    const float* row = weights + 3 * output;
    std::printf("weights %g %g %g, bias %g\n", row[0], row[1], row[2], bias[output]);
  }
  return static_cast<int>(result.status);
}
