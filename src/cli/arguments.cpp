#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <charconv>

#include "base/limits.h"
#include "cli/console.h"

namespace nnfold::cli {
namespace {

constexpr int kUsageStatus = static_cast<int>(Status::Failed);
constexpr std::array kCommands{"optimize", "verify", "run", "inspect", "synth"};

constexpr const char* kExamples = R"(
As ncnnoptimize (FLAG is 0 for fp32, 1 or 65536 for fp16):
  nnfold IN.param IN.bin OUT.param OUT.bin FLAG [CUTSTART [CUTEND]]

Examples:
  nnfold optimize model.param -o small.param --storage fp16
  nnfold verify model.param small.param --precision fp16
  nnfold run model.param -o blobs --input data=image.npy --all
  nnfold verify model.param --against blobs
  nnfold inspect model.param --shape data=224,224,3

The weights of x.param are x.bin.
Exit status: 0 done or agree, 1 differ, 2 bad input, usage or I/O, 3 could not check.)";

template <class T>
T number(const std::string& text, const std::string& option) {
  T value{};
  bool valid = false;
  if constexpr (std::is_integral_v<T>) {  // CLI11 would read 010 as eight.
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    valid = error == std::errc() && end == text.data() + text.size();
  } else {
    valid = !text.empty() && CLI::detail::lexical_cast(text, value);
  }
  if (!valid) throw CLI::ValidationError(option, fmt::format("'{}' is no number of the right kind", text));
  return value;
}

template <class T>
CLI::Option* add_number(CLI::App& app, const char* option, T& value, const std::string& help) {
  const auto store = [option, &value](const std::string& text) { value = number<T>(text, option); };
  return app.add_option_function<std::string>(option, store, help)->type_name("N");
}

// NAME=VALUE, any number of times. Names may hold '=', so only a path is split at the first one.
template <class Store>
void add_pairs(CLI::App& app, const std::string& option, const std::string& form, const std::string& help,
               Store store) {
  const auto store_all = [=](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const std::size_t at = option == "--input" ? pair.find('=') : pair.rfind('=');
      if (at == std::string::npos || at == 0)
        throw CLI::ValidationError(option, fmt::format("'{}' is not {}", pair, form));
      store(pair.substr(0, at), pair.substr(at + 1));
    }
  };
  app.add_option_function<std::vector<std::string>>(option, store_all, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

void add_list(CLI::App& app, const char* option, const char* form, std::vector<std::string>& values,
              const std::string& help) {
  app.add_option(option, values, help)->type_name(form)->allow_extra_args(false);
}

class Parser {
 public:
  void define_commands() {
    app_.footer(kExamples);
    app_.require_subcommand(1);
    CLI::App& optimize = command(Command::Optimize, "Fold a model, verify the result, and write it");
    optimize.add_option("-o,--output", arguments_.output, "The new .param; its weights go beside it")
        ->type_name("OUT.param")
        ->required();
    add_storage(optimize);
    add_rewrite_options(optimize);

    CLI::App& verify =
        command(Command::Verify, "Check that two models compute the same, or a model and dumped blobs");
    CLI::Option* second = verify.add_option("B", second_, "The second model")->type_name("");
    verify
        .add_option("--against", arguments_.against, "Compare with the .npy files that are named after blobs")
        ->type_name("DIR")
        ->excludes(second);
    verify.add_option("--precision", precision_, "fp16 also predicts overflow and drift on ARM")
        ->check(CLI::IsMember({"fp32", "fp16"}));
    verify
        .add_option("--tolerance", arguments_.verify.tolerance,
                    "Let the outputs alone decide, at this share of their largest value")
        ->check(CLI::Range(0.0, 1e30).description(""));
    add_input_options(verify);

    CLI::App& run = command(Command::Run, "Run a model and write blobs as .npy");
    run.add_option("-o,--output", arguments_.output, "The folder for the files")
        ->type_name("DIR")
        ->required();
    add_list(run, "--extract", "BLOB", arguments_.run.extract, "Write this blob and not the outputs");
    run.add_flag("--all", arguments_.run.all, "Write every blob");
    add_input_options(run);

    command(Command::Inspect, "Show layers, shapes, costs, what would fold, and hazards");

    CLI::App& synth = command(Command::Synth, "Give a graph seeded random weights");
    synth.add_option("-o,--output", arguments_.output, "The new .param; its weights go beside it")
        ->type_name("OUT.param")
        ->required();
    add_storage(synth);
  }

  void define_ncnnoptimize_form() {
    arguments_.optimize.as_ncnnoptimize = true;
    app_.add_option("IN.param", first_)->required();
    app_.add_option("IN.bin", bins_, "null makes up weights")
        ->required()
        ->expected(1)
        ->allow_extra_args(false);
    app_.add_option("OUT.param", arguments_.output)->required();
    app_.add_option("OUT.bin", arguments_.output_bin)->required();
    const auto store_flag = [this](const std::string& flag) {
      if (flag != "0" && flag != "1" && flag != "65536")
        throw CLI::ValidationError(
            "FLAG", fmt::format("is '{}', but has to be 0 for fp32, or 1 or 65536 for fp16", flag));
      storage_ = flag == "0" ? "fp32" : "fp16";
    };
    app_.add_option_function<std::string>("FLAG", store_flag, "0 for fp32; 1 or 65536 for fp16")->required();
    app_.add_option("CUTSTART", arguments_.optimize.first_layer, "The first layer to keep");
    app_.add_option("CUTEND", arguments_.optimize.last_layer, "The last layer to keep");
    add_rewrite_options(app_);
    add_shared_options(app_);
  }

  std::variant<Arguments, int> parse(int argc, char** argv) && {
    app_.set_version_flag("--version", [] {
      return fmt::format("nnfold {} ({})", version(), fmt::join(supported_isas(), ", "));
    });
    try {
      app_.parse(argc, argv);
      finish();
    } catch (const CLI::Success& success) {
      return app_.exit(success);
    } catch (const CLI::ParseError& error) {
      print_error(fmt::format("{}; see nnfold --help", error.what()));
      return kUsageStatus;
    }
    return std::move(arguments_);
  }

 private:
  CLI::App& command(Command which, const char* help) {
    CLI::App& app = *app_.add_subcommand(kCommands[static_cast<int>(which)], help);
    app.callback([this, which] { arguments_.command = which; });
    app.footer("");
    app.add_option(which == Command::Verify ? "A" : "MODEL", first_, "A .param file")
        ->type_name("")
        ->required();
    if (which != Command::Synth)
      add_list(app, "--bin", "FILE", bins_, "The weights, if they are not beside the .param; once per model");
    add_shared_options(app);
    return app;
  }

  void add_shared_options(CLI::App& app) {
    InputOptions& o = arguments_.shared;
    add_pairs(app, "--shape", "BLOB=W[,H[,D],C]", "The shape of an input",
              [&o](const std::string& blob, const std::string& text) {
                std::vector<int>& extents = o.shapes[blob] = {};
                for (const std::string& extent : CLI::detail::split(text, ','))
                  extents.push_back(number<int>(extent, "--shape"));
              });
    add_pairs(app, "--treat", "TYPE=BUILTIN", "A custom layer type behaves as this built-in one",
              [&o](const std::string& type, const std::string& as) { o.treat[type] = as; });
    add_pairs(app, "--custom-bytes", "NAME=BYTES",
              "What a custom layer, or each of a type, keeps in the .bin",
              [&o](const std::string& name, const std::string& bytes) {
                o.custom_bytes[name] = number<std::int64_t>(bytes, "--custom-bytes");
              });
    app.add_option("--json", arguments_.json, "Write the full report as JSON; - is standard output")
        ->type_name("FILE");
    add_number(app, "--seed", o.seed, "For probes, inputs and random weights");
    add_number(app, "--threads", o.threads, "Default: one per core, up to 8")
        ->check(CLI::Range(1, limits::kThreads).description(""));
    app.add_option("--isa", o.isa, "Default: the last that --version lists")->type_name("NAME");
    app.add_flag("-q,--quiet", arguments_.quiet, "Print only failures");
  }

  void add_input_options(CLI::App& app) {
    InputOptions& o = arguments_.shared;
    add_pairs(app, "--input", "BLOB=FILE.npy", "The values of an input",
              [&o](const std::string& blob, const std::string& path) { o.inputs[blob] = path; });
    const auto store_range = [&o](const std::string& text) {
      const std::vector<std::string> ends = CLI::detail::split(text, ',');
      if (ends.size() != 2) throw CLI::ValidationError("--range", fmt::format("'{}' is not LOW,HIGH", text));
      o.range_low = number<float>(ends[0], "--range");
      o.range_high = number<float>(ends[1], "--range");
    };
    app.add_option_function<std::string>("--range", store_range, "For seeded inputs; default -1,1")
        ->type_name("LOW,HIGH");
  }

  void add_storage(CLI::App& app) {
    app.add_option("--storage", storage_, "Of the weights; default keep")
        ->check(CLI::IsMember({"keep", "fp32", "fp16"}));
  }

  void add_rewrite_options(CLI::App& app) {
    OptimizeOptions& o = arguments_.optimize;
    add_list(app, "--keep", "BLOB", o.keep, "An inner blob that has to survive");
    add_list(app, "--skip", "PASS", o.skip, "A pass to leave out; see below");
    add_list(app, "--from", "BLOB", o.from, "Cut: make this blob an input");
    add_list(app, "--to", "BLOB", o.to, "Cut: make this blob an output");
    add_list(app, "--fp32-layer", "LAYER", o.fp32_layers, "Keep ncnn from running this layer in fp16");
    app.add_flag("--shape-hints", o.shape_hints,
                 "Write shape hints, which bind the model to one size on Vulkan");
    app.add_flag("--no-verify{false}", o.verify, "Write without checking");
    std::string passes = "\nPasses:";
    for (const PassName& pass : pass_names()) passes += fmt::format("\n  {:<22}{}", pass.name, pass.summary);
    app.footer(passes);
  }

  void finish() {
    Arguments& a = arguments_;
    a.verify.fp16 = precision_ == "fp16";
    a.optimize.storage = storage_ == "fp16"   ? WeightStorage::Fp16
                         : storage_ == "fp32" ? WeightStorage::Fp32
                                              : WeightStorage::Keep;
    if (a.command == Command::Verify && second_.empty() && a.against.empty() && !a.verify.fp16)
      throw CLI::ValidationError("verify needs a second model or --against");
    const std::size_t count = second_.empty() ? 1 : 2;
    if (!bins_.empty() && bins_.size() != count)
      throw CLI::ValidationError("--bin", "has to be given once per model, or not at all");
    bins_.resize(count);
    for (std::size_t i = 0; i < count; ++i)
      a.models.push_back(ModelSource::files(i == 0 ? first_ : second_, bins_[i]));
    a.models[0].random_weights = a.optimize.as_ncnnoptimize && bins_[0] == "null";
  }

  CLI::App app_{"Folds and verifies ncnn models.", "nnfold"};
  Arguments arguments_;
  std::string first_, second_, storage_ = "keep", precision_;
  std::vector<std::string> bins_;
};

bool is_option(std::string_view word) { return word.starts_with('-'); }

bool lacks_command(int argc, char** argv) {
  return argc > 1 && !is_option(argv[1]) &&
         std::find(kCommands.begin(), kCommands.end(), std::string_view(argv[1])) == kCommands.end();
}

// That form opens with four paths.
bool is_ncnnoptimize_form(int argc, char** argv) {
  if (argc > 0 && std::string_view(argv[0]).ends_with("ncnnoptimize")) return true;
  return lacks_command(argc, argv) && argc > 4 && std::none_of(argv + 1, argv + 5, is_option);
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int argc, char** argv) {
  Parser parser;
  if (is_ncnnoptimize_form(argc, argv)) {
    parser.define_ncnnoptimize_form();
  } else if (lacks_command(argc, argv)) {
    print_error(fmt::format("there is no command '{}'; there are {}; see nnfold --help", argv[1],
                            fmt::join(kCommands, ", ")));
    return kUsageStatus;
  } else {
    parser.define_commands();
  }
  return std::move(parser).parse(argc, argv);
}

}  // namespace nnfold::cli
