// Folds a model at load time, as an app does with one from its assets.
#include <nnfold/nnfold.h>

#include <cstdio>
#include <fstream>
#include <iterator>

namespace {

std::string read_asset(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: optimize_in_memory IN.param IN.bin\n", stderr);
    return 2;
  }
  const std::string param = read_asset(argv[1]), bin = read_asset(argv[2]);
  nnfold::ModelBuffers folded;
  const nnfold::Result result = nnfold::optimize(
      nnfold::ModelSource::memory(param.data(), param.size(), bin.data(), bin.size()), folded);
  std::puts(result.message.c_str());
  // With an ncnn::Net that `folded` outlives:
  //   net.load_param_mem(folded.param.c_str());
  //   net.load_model(folded.bin.data());
  std::fputs(folded.param.c_str(), stdout);
  return static_cast<int>(result.status);
}
