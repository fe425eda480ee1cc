// Takes Google Benchmark's options, and --threads=N for the Fold benchmarks.
#include <benchmark/benchmark.h>

#include <charconv>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "base/host.h"
#include "bench/suites.h"

namespace {

// Removes a final --threads=N from what Google Benchmark left over, if N is a number.
int take_threads(int& argc, char** argv) {
  constexpr std::string_view kOption = "--threads=";
  if (argc < 2 || !std::string_view(argv[argc - 1]).starts_with(kOption)) return 1;
  const std::string_view text = std::string_view(argv[argc - 1]).substr(kOption.size());
  int threads = 1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), threads);
  if (error == std::errc() && end == text.data() + text.size()) --argc;
  return threads;
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const nnfold::Machine machine = nnfold::select_machine({}, take_threads(argc, argv));
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const nnfold::Host host = nnfold::describe_host();
  benchmark::AddCustomContext("cpu", host.cpu);
  benchmark::AddCustomContext("architecture", host.architecture);
  benchmark::AddCustomContext("isa", machine.kernels->name);
  benchmark::AddCustomContext("emulated", host.emulated ? "true" : "false");
  benchmark::AddCustomContext("threads", std::to_string(machine.threads));

  nnfold::bench::register_fold_benchmarks(machine);
  nnfold::bench::register_kernel_benchmarks();
  const bool any_ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return any_ran ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << "nnfold_bench: " << error.what() << '\n';
  return 2;
}
