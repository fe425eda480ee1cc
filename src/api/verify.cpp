#include <filesystem>

#include "api/feeds.h"
#include "verify/half_precision.h"

namespace nnfold {
namespace {

Verdict judge(const std::vector<BlobComparison>& blobs, double tolerance) {
  if (!std::all_of(blobs.begin(), blobs.end(),
                   [&](const BlobComparison& blob) { return blob.is_within(tolerance); }))
    return Verdict::Differ;
  return std::any_of(blobs.begin(), blobs.end(), [](const BlobComparison& blob) { return blob.finite > 0; })
             ? Verdict::Agree
             : Verdict::Unchecked;
}

void append(std::vector<std::string>& notes, const std::vector<std::string>& more) {
  notes.insert(notes.end(), more.begin(), more.end());
}

// On one input, an activation may cut off all of a few values, which then say nothing of the output's range.
void measure_small_outputs(const Call& call, const Model& a, const Model& b, VerifyOptions options,
                           VerifyReport& report) {
  constexpr std::int64_t kFewValues = 256;
  constexpr int kInputs = 16;
  const auto is_few = [](const BlobComparison& blob) { return blob.finite < kFewValues; };
  if (std::any_of(report.blobs.begin(), report.blobs.end(), [&](const BlobComparison& blob) {
        return !is_few(blob) && !blob.is_within(report.tolerance);
      }))
    return;
  for (int input = 1; input < kInputs; ++input) {
    ++options.seed;
    const Feeds feeds = make_feeds(call, a, {}, options);
    const RunPlan plan = plan_end_to_end(a, feeds.shapes, b, feeds.required(a), options.seed, call.machine);
    const std::vector<Array> values = run_side(a, plan, 0, {}, call.machine);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_few(report.blobs[i])) report.blobs[i].include_in_scale(values[i]);
    }
  }
  report.notes.push_back(
      fmt::format("for outputs of fewer than {} values, the largest value is that on {} seeded inputs",
                  kFewValues, kInputs));
}

// Returns the verdict of the outputs alone.
Verdict run_both(const Call& call, const Model& a, const Model& b, const Feeds& feeds,
                 const VerifyOptions& options, VerifyReport& report) {
  const RunPlan plan = plan_end_to_end(a, feeds.shapes, b, *feeds.values, options.seed, call.machine);
  append(report.notes, plan.notes);
  const std::vector<Array> expected =
      run_side(a, plan, 0, {.progress = call.progress("running the first")}, call.machine);
  try {
    report.blobs = compare_sides(
        a, plan, expected,
        &a == &b ? expected
                 : run_side(b, plan, 1, {.progress = call.progress("running the second")}, call.machine));
  } catch (const Unrunnable& error) {
    report.failure = error.what();
    return Verdict::Differ;
  }
  if (report.regions->verdict == Verdict::Agree && !report.outputs_decide && options.inputs.empty() &&
      judge(report.blobs, report.tolerance) == Verdict::Differ)
    measure_small_outputs(call, a, b, options, report);
  const Verdict verdict = judge(report.blobs, report.tolerance);
  if (!options.fp16) return verdict;
  report.half = check_half_precision(a, b, plan, call.machine);
  report.half_tolerance =
      report.outputs_decide ? report.tolerance : std::max(report.tolerance, kFp16OutputTolerance);
  if (!report.half->unguarded.empty()) return Verdict::Differ;
  const bool overflows = std::any_of(report.half->troubles.begin(), report.half->troubles.end(),
                                     [](const HalfTrouble& t) { return t.now.overflows(); });
  return std::max({verdict, judge(report.half->outputs, report.half_tolerance),
                   overflows && !report.outputs_decide ? Verdict::Differ : Verdict::Agree});
}

Result verify_models(const Call& call, const Model& a, const Model& b, const VerifyOptions& options) {
  const Feeds feeds = make_feeds(call, a, options.inputs, options);
  VerifyReport report{.inputs = feeds.inputs,
                      .seed = options.seed,
                      .outputs_decide = options.tolerance >= 0,
                      .notes = a.notes};
  if (&a != &b) append(report.notes, b.notes);
  append(report.notes, feeds.shapes.notes);
  report.tolerance = report.outputs_decide ? options.tolerance : output_tolerance(a, b);
  report.regions =
      verify_regions(a, feeds.shapes, b,
                     {.seed = options.seed, .progress = call.progress("comparing regions")}, call.machine);

  if (!feeds.values)
    report.notes.emplace_back(
        "the models were not run from end to end, since an input's shape is unknown; give it with --shape");
  const Verdict outputs = feeds.values ? run_both(call, a, b, feeds, options, report) : Verdict::Unchecked;
  // The regions cover every layer, so by themselves they are a whole check, but no prediction of fp16.
  const bool needs_outputs = report.outputs_decide || options.fp16;
  const Verdict regions = !report.outputs_decide              ? report.regions->verdict
                          : report.regions->interface_differs ? Verdict::Differ
                                                              : Verdict::Agree;
  report.verdict =
      std::max(regions, outputs == Verdict::Unchecked && !needs_outputs ? Verdict::Agree : outputs);
  return call.result(report);
}

// People who dump blobs often write a slash as an underscore.
std::map<BlobId, std::string> find_dumps(const Model& model, const std::string& folder,
                                         std::vector<std::string>& notes) {
  std::error_code error;
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".npy") files.insert(entry.path().filename().string());
  }
  if (error) fail("{}: cannot list: {}", folder, error.message());
  std::map<BlobId, std::string> dumps;
  for (const bool flattened : {false, true}) {
    for (BlobId blob = 0; blob < std::ssize(model.blobs); ++blob) {
      std::string name = model.blobs[blob].name;
      if (flattened) std::replace(name.begin(), name.end(), '/', '_');
      if (!dumps.contains(blob) && files.erase(npy_file_name(name)) > 0)
        dumps[blob] = folder + "/" + npy_file_name(name);
    }
  }
  if (!files.empty())
    notes.push_back(
        fmt::format("{} files, such as {}, are named after no blob", files.size(), *files.begin()));
  return dumps;
}

// A dump stands in for the output of a layer that cannot be run.
void feed_unrunnable_tops(const Model& model, const ModelShapes& shapes,
                          const std::map<BlobId, std::string>& dumps, BlobValues& fed) {
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob) || can_run(model.layers[model.blobs[blob].producer])) continue;
    const NpyArray npy = read_npy(open_bytes(path));
    fed[blob] = as_array(npy, input_shape(path, npy.shape, shapes.nominal.blobs[blob]));
  }
}

Result verify_dumps(const Call& call, const Model& model, const std::string& folder,
                    const VerifyOptions& options) {
  VerifyReport report{.seed = options.seed, .outputs_decide = true, .notes = model.notes};
  const std::map<BlobId, std::string> dumps = find_dumps(model, folder, report.notes);
  std::map<std::string, std::string> inputs = options.inputs;
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob)) inputs.try_emplace(model.blobs[blob].name, path);
  }
  const Feeds feeds = make_feeds(call, model, inputs, options);
  report.inputs = feeds.inputs;
  RunRequest request{.fed = feeds.required(model), .progress = call.progress("running")};
  feed_unrunnable_tops(model, feeds.shapes, dumps, request.fed);
  const std::vector<bool> computable = computable_blobs(model, request.fed);
  std::vector<std::string> skipped;
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob)) continue;
    if (computable[blob] && !request.fed.contains(blob)) {
      request.wanted.push_back(blob);
    } else {
      skipped.push_back(model.blobs[blob].name);
    }
  }
  if (!skipped.empty())
    report.notes.push_back(
        fmt::format("{} blobs, such as '{}', come from layers that nnfold cannot run, and were not compared",
                    skipped.size(), skipped[0]));
  bool half = options.fp16;
  request.receive = [&](BlobId blob, const Array& array) {
    const NpyArray npy = read_npy(open_bytes(dumps.at(blob)));
    half = half || npy.was_half;
    BlobComparison& comparison =
        report.blobs.emplace_back(compare_blobs(array, as_array(npy, array.shape())));
    comparison.blob = model.blobs[blob].name;
    comparison.layer = model.layers[model.blobs[blob].producer].name;
  };
  run_model(model, request, call.machine);
  const double usual = output_tolerance(model, model) == kInt8OutputTolerance ? kInt8OutputTolerance
                       : half                                                 ? kFp16OutputTolerance
                                                                              : kFp32OutputTolerance;
  report.tolerance = options.tolerance >= 0 ? options.tolerance : usual;
  report.verdict = judge(report.blobs, report.tolerance);
  if (report.blobs.empty())
    report.failure =
        fmt::format("{} has no .npy file that is named after a blob that nnfold can compute", folder);
  return call.result(report);
}

bool is_same_source(const ModelSource& a, const ModelSource& b) {
  return a.param_data == nullptr && a.param_path == b.param_path && a.bin_path == b.bin_path &&
         a.random_weights == b.random_weights;
}

}  // namespace

Result verify(const ModelSource& a, const ModelSource& b, const VerifyOptions& options) {
  return guarded(options, [&](const Call& call) {
    const Model first = call.load(a);
    return is_same_source(a, b) ? verify_models(call, first, first, options)
                                : verify_models(call, first, call.load(b), options);
  });
}

Result verify_against(const ModelSource& model, const std::string& folder, const VerifyOptions& options) {
  return guarded(options,
                 [&](const Call& call) { return verify_dumps(call, call.load(model), folder, options); });
}

}  // namespace nnfold
