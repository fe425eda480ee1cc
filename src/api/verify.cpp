// Two models against each other.
#include "api/feeds.h"
#include "verify/half_precision.h"

namespace nnfold {
namespace {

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

}  // namespace nnfold
