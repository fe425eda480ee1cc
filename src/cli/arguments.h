// The command line, parsed.
#pragma once

#include <variant>

#include "nnfold/nnfold.h"

namespace nnfold::cli {

enum class Command { Optimize, Verify, Run, Inspect, Synth };

struct Arguments {
  Command command = Command::Optimize;
  std::vector<ModelSource> models;
  std::string output, output_bin, against, json;
  bool quiet = false;

  InputOptions shared;
  OptimizeOptions optimize;
  VerifyOptions verify;
  RunOptions run;
};

// Or the exit status, if help, the version or a usage error was printed instead.
std::variant<Arguments, int> parse_arguments(int argc, char** argv);

}  // namespace nnfold::cli
