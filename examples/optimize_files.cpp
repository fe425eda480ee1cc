// Folds a model on disk, and then also compares the two from end to end.
#include <nnfold/nnfold.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: optimize_files IN.param OUT.param\n", stderr);
    return 2;
  }
  const nnfold::ModelSource original = nnfold::ModelSource::files(argv[1]);
  nnfold::Result result = nnfold::optimize(original, argv[2], "");
  std::fputs(result.report.c_str(), stdout);
  if (result) result = nnfold::verify(original, nnfold::ModelSource::files(argv[2]));
  std::puts(result.message.c_str());
  return static_cast<int>(result.status);
}
