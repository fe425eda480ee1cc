#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <optional>
#include <system_error>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/process.h"
#include "format/file.h"

namespace nnfold::cli {
namespace {

template <class Specific, class Shared>
Specific with_shared(Specific options, const Shared& shared) {
  static_cast<Shared&>(options) = shared;
  return options;
}

// A mistyped --json must not cost a model.
std::string model_file_at(const std::string& path, const Arguments& arguments) {
  std::vector<std::string> files;
  for (const ModelSource& model : arguments.models)
    files.insert(files.end(), {model.param_path, weights_path(model.param_path, model.bin_path)});
  if (!arguments.output.empty())
    files.insert(files.end(), {arguments.output, weights_path(arguments.output, arguments.output_bin)});
  for (const auto& input : arguments.shared.inputs) files.push_back(input.second);
  const auto found = std::find_if(files.begin(), files.end(),
                                  [&](const std::string& file) { return same_file(file, path); });
  return found != files.end() ? *found : "";
}

bool write_json(const std::string& path, const Result& result) {
  if (path.empty()) return true;
  std::ofstream file;
  if (path != "-") file.open(path, std::ios::binary);
  if ((path == "-" ? std::cout : file) << result.json << std::flush) return true;
  print_error(fmt::format("{}: cannot write: {}", path, std::generic_category().message(errno)));
  return false;
}

Result execute(const Arguments& a, const std::function<bool(const Result&)>& approve) {
  const Options& shared = a.shared;
  switch (a.command) {
    case Command::Verify:
      return a.against.empty() ? verify(a.models[0], a.models.back(), with_shared(a.verify, a.shared))
                               : verify_against(a.models[0], a.against, with_shared(a.verify, a.shared));
    case Command::Run: return run(a.models[0], a.output, with_shared(a.run, a.shared));
    case Command::Inspect: return inspect(a.models[0], shared);
    case Command::Synth: return synthesize(a.models[0], a.output, a.optimize.storage, shared);
    default: break;
  }
  OptimizeOptions options = with_shared(a.optimize, shared);
  options.survive_kill = true;
  options.approve = approve;
  return optimize(a.models[0], a.output, a.output_bin, options);
}

int run_command(Arguments arguments) {
  const std::string& json = arguments.json;
  if (const std::string file = json.empty() ? "" : model_file_at(json, arguments); !file.empty()) {
    print_error(fmt::format("--json {} would overwrite {}", json, file));
    return static_cast<int>(Status::Failed);
  }
  arguments.shared.json = !json.empty();
  ProgressBar bar;
  if (!arguments.quiet) bar.attach_to(arguments.shared);
  // The report is written first, so that no model appears unless the status is 0.
  std::optional<bool> reported;
  const Result result =
      execute(arguments, [&](const Result& checked) { return *(reported = write_json(json, checked)); });
  bar.clear();
  if (reported == false) return static_cast<int>(Status::Failed);
  if (!reported || (!result && json != "-")) reported = write_json(json, result);

  const bool as_ncnnoptimize = arguments.optimize.as_ncnnoptimize;
  print_result(result, arguments.quiet, as_ncnnoptimize || json == "-" ? stderr : stdout);
  if (as_ncnnoptimize && result && !arguments.quiet) print_ncnnoptimize_figures(result);
  // The other commands have done their work even if their report is lost.
  if (arguments.command == Command::Inspect && std::ferror(stdout) != 0 && errno != EPIPE) {
    print_error("cannot print the report: " + std::generic_category().message(errno));
    return static_cast<int>(Status::Failed);
  }
  return static_cast<int>(*reported ? result.status : Status::Failed);
}

}  // namespace
}  // namespace nnfold::cli

int main(int argc, char** argv) try {
  nnfold::cli::set_up_process();
  auto parsed = nnfold::cli::parse_arguments(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return nnfold::cli::run_command(std::get<nnfold::cli::Arguments>(std::move(parsed)));
} catch (const std::exception& error) {
  nnfold::cli::print_error(error.what());
  return static_cast<int>(nnfold::Status::Failed);
}
