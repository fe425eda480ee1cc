// Calibrates the four logits of model.param with a temperature and class priors that are known only at run
// time.
#include <nnfold/nnfold.h>

#include <cmath>
#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: fold_into_layer MODEL.param\n", stderr);
    return 2;
  }
  const float temperature = 1.5F;
  const std::vector<float> scale(4, 1 / temperature);
  const std::vector<float> shift{std::log(0.7F), std::log(0.1F), std::log(0.1F), std::log(0.1F)};
  nnfold::ModelBuffers calibrated;
  const nnfold::Result result =
      nnfold::fold_into_layer(nnfold::ModelSource::files(argv[1]), "logits", scale, shift, calibrated);
  std::puts(result.message.c_str());
  return static_cast<int>(result.status);
}
