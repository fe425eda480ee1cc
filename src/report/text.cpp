#include "report/wording.h"

namespace nnfold {
namespace {

std::string region_headline(const RegionReport& regions) {
  return fmt::format("{}: {}", regions.verdict == Verdict::Differ ? "the models differ" : "could not check",
                     difference_text(regions.failures[0], regions.seed));
}

const BlobComparison* first_beyond(const std::vector<BlobComparison>& blobs, double tolerance) {
  const auto found = std::find_if(blobs.begin(), blobs.end(),
                                  [&](const BlobComparison& blob) { return !blob.is_within(tolerance); });
  return found != blobs.end() ? &*found : nullptr;
}

std::string departure_text(const BlobComparison& blob, double tolerance, std::uint64_t seed) {
  Finding finding = blob.expected_shape == blob.actual_shape
                        ? Finding{.worst = blob.worst}
                        : Finding::shapes_differ(blob.expected_shape, blob.actual_shape);
  finding.worst.bound *= tolerance;
  return difference_text({blob.layer, blob.blob, finding}, seed);
}

// Of many blobs, the ones around the first that departs, or else the last ones.
void add_comparisons(Page& page, std::string_view topic, const std::vector<BlobComparison>& blobs,
                     double tolerance) {
  constexpr std::ptrdiff_t kShown = 12;
  if (blobs.empty()) return;
  const BlobComparison* departing = first_beyond(blobs, tolerance);
  const std::ptrdiff_t last_start = std::max<std::ptrdiff_t>(std::ssize(blobs) - kShown, 0);
  const std::ptrdiff_t first = departing != nullptr
                                   ? std::clamp<std::ptrdiff_t>(departing - blobs.data() - 2, 0, last_start)
                                   : last_start;
  for (const BlobComparison& b : std::span(blobs).subspan(first, std::min(kShown, std::ssize(blobs)))) {
    page.add(topic, "{} {}: error {:.2g}, cosine {:.6f}, SNR {:.1f} dB{}", b.blob, b.expected_shape.text(),
             b.error, b.cosine, b.snr_db, b.is_within(tolerance) ? "" : "  <- departs");
  }
  page.add(topic, "{} compared; the tolerance is {:g} of each blob's largest value",
           count_text(std::ssize(blobs), "blob"), tolerance);
}

std::string shell_word(const std::string& word) {
  const bool plain =
      word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:+-") ==
      std::string::npos;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return plain ? word : quoted + "'";
}

std::string trouble_text(const HalfTrouble& trouble) {
  const HalfLayer& now = trouble.now;
  const std::string what = now.overflows() ? fmt::format("overflows: {:.4g} in its {}", now.peak, now.peak_in)
                                           : fmt::format("drifts by {:.2g}", now.drift);
  const std::string cause =
      !trouble.before       ? ""
      : trouble.got_worse() ? fmt::format("; folding made this worse (before: headroom {:.3g}, drift {:.2g})",
                                          trouble.before->headroom(), trouble.before->drift)
                            : "; folding did not make this worse";
  return fmt::format("{} '{}' {}, headroom {:.3g}{}", now.type, now.layer, what, now.headroom(), cause);
}

std::string unguarded_text(const std::string& layer) {
  return fmt::format("'{}' is kept in fp32 but reads an fp16 blob, which ncnn does not widen", layer);
}

void add_half_precision(Page& page, const HalfReport& half, double tolerance) {
  Notes lines;
  std::string cure;
  const auto add = [&](const std::string& layer, std::string line) {
    lines.push_back(std::move(line));
    cure += fmt::format(" --fp32-layer{}{}", layer.starts_with('-') ? '=' : ' ', shell_word(layer));
  };
  for (const std::string& layer : half.unguarded) add(layer, unguarded_text(layer));
  for (const HalfTrouble& trouble : half.troubles) add(trouble.now.layer, trouble_text(trouble));
  page.add_each("fp16", lines, 20);
  if (lines.empty() && half.tightest)
    page.add("fp16", "no layer overflows or drifts; the least headroom is {:.3g}, in '{}'",
             half.tightest->headroom(), half.tightest->layer);
  if (half.tightest && half.tightest->headroom() < 16)
    page.add("fp16", "with a headroom under 16, ncnn's Winograd convolutions may overflow inside");
  add_comparisons(page, "fp16", half.outputs, tolerance);
  if (!cure.empty())
    page.add("cure",
             "optimize with{} (feature mask 31=3); an fp32 file is no cure, as ncnn narrows weights at load",
             cure);
}

std::string change_text(std::int64_t before, std::int64_t after) {
  return fmt::format("{} -> {}", size_text(before), size_text(after));
}

void add_blobs(Page& page, std::string_view topic, const InspectReport& report,
               const std::vector<BlobId>& blobs) {
  Notes lines;
  for (const BlobId blob : blobs)
    lines.push_back(
        fmt::format("{} {}", report.model.blobs[blob].name, report.shapes.nominal.blobs[blob].only().text()));
  page.add_each(topic, lines, 16);
}

}  // namespace

std::string headline(const OptimizeReport& report) {
  if (report.verdict != Verdict::Agree) return region_headline(*report.check) + "; nothing was written";
  return fmt::format("{} -> {} layers, {}", report.before.layers, report.after.layers,
                     report.check ? "verified" : "not verified");
}

std::string as_text(const OptimizeReport& report) {
  Page page;
  page.add("model", "{}", report.name);
  page.add_rewrites("rewrites", report.applied);
  if (report.applied.empty()) page.add("rewrites", "none");
  page.add("layers", "{} -> {}", report.before.layers, report.after.layers);
  page.add("weights", "{}", change_text(report.before.weight_bytes, report.after.weight_bytes));
  if (report.before.layers_without_shapes <= report.before.layers / 10 &&
      report.before.blob_traffic_bytes > 0) {
    page.add("traffic", "{} of blobs read and written per inference{}",
             change_text(report.before.blob_traffic_bytes, report.after.blob_traffic_bytes),
             report.before.is_complete() ? "" : ", where shapes are known");
  }
  page.add_declined(report.declined);
  page.add_each("kept fp32", report.kept_fp32);
  if (!report.vanished_blobs.empty()) page.add("blobs", "gone: {}", first_few(report.vanished_blobs));
  if (!report.new_blobs.empty()) page.add("blobs", "new: {}", first_few(report.new_blobs));
  if (report.check) page.add_regions(*report.check);
  if (!report.new_features.empty())
    page.add("note", "the model now needs {}", fmt::join(report.new_features, ", "));
  if (!report.applied.empty())
    page.add("note", "int8 calibration tables and ncnn2mem headers have to be made again");
  page.add_each("note", report.notes);
  page.add_each("hazard", report.hazards, 3);
  return page.text();
}

std::string headline(const VerifyReport& report) {
  if (report.verdict == Verdict::Agree) return report.regions ? "the models agree" : "the blobs agree";
  const bool regions_decide = report.regions && report.regions->verdict == report.verdict &&
                              (!report.outputs_decide || report.regions->interface_differs);
  if (regions_decide) return region_headline(*report.regions);
  if (report.verdict == Verdict::Unchecked)
    return "could not check: " +
           (report.failure.empty() ? "no output could be computed, or none was finite" : report.failure);
  if (!report.failure.empty()) return "the models differ: " + report.failure;
  if (const BlobComparison* blob = first_beyond(report.blobs, report.tolerance)) {
    return (report.regions ? "the outputs differ: " : "the first blob that departs: ") +
           departure_text(*blob, report.tolerance, report.seed);
  }
  if (!report.half->unguarded.empty())
    return "fp16 changes the result: " + unguarded_text(*report.half->unguarded.begin());
  const BlobComparison* blob = first_beyond(report.half->outputs, report.half_tolerance);
  return "fp16 changes the result: " + (report.half->troubles.empty()
                                            ? departure_text(*blob, report.half_tolerance, report.seed)
                                            : trouble_text(report.half->troubles[0]));
}

std::string as_text(const VerifyReport& report) {
  Page page;
  if (report.regions) page.add_regions(*report.regions);
  page.add_inputs(report.inputs, report.seed);
  add_comparisons(page, report.regions ? "output" : "blob", report.blobs, report.tolerance);
  if (report.half) add_half_precision(page, *report.half, report.half_tolerance);
  if (report.regions && report.outputs_decide) page.add("note", "with a tolerance, the outputs alone decide");
  page.add_each("note", report.notes);
  return page.text();
}

std::string headline(const RunReport& report) {
  return fmt::format("wrote {} to {}", count_text(std::ssize(report.files), "blob"), report.folder);
}

std::string as_text(const RunReport& report) {
  Page page;
  page.add_inputs(report.inputs, report.seed);
  Notes lines;
  for (const RunReport::File& file : report.files)
    lines.push_back(fmt::format("{} {}", file.name, file.shape.text()));
  page.add_each("file", lines, 16);
  page.add_each("note", report.notes);
  return page.text();
}

std::map<std::string_view, int> InspectReport::layers_by_type() const {
  std::map<std::string_view, int> counts;
  for (const Layer& layer : model.layers) ++counts[layer.type_name()];
  return counts;
}

std::map<std::string_view, std::int64_t> InspectReport::bytes_by_storage() const {
  std::map<std::string_view, std::int64_t> bytes;
  for (const Layer& layer : model.layers) {
    for (const Tensor& tensor : layer.tensors) bytes[storage_name(tensor.storage)] += tensor.file_bytes();
  }
  return bytes;
}

std::string headline(const InspectReport& report) {
  return fmt::format("{}, {} after optimising; {}", count_text(report.cost.layers, "layer"),
                     report.rewritten.model.counted_layers(),
                     count_text(std::ssize(report.hazards), "hazard"));
}

std::string as_text(const InspectReport& report) {
  Page page;
  page.add("model", "{}", report.model.name);
  add_blobs(page, "input", report, report.model.inputs());
  add_blobs(page, "output", report, report.model.outputs());
  for (const auto& [type, count] : report.layers_by_type())
    page.add("layers", "{} {}{}", count, type, type_named(type) == Type::Custom ? " (custom)" : "");
  for (const auto& [storage, bytes] : report.bytes_by_storage())
    page.add("weights", "{} {}{}", size_text(bytes), storage,
             report.has_weights ? "" : " (assumed: there is no .bin)");
  const Cost& cost = report.cost;
  if (cost.blob_traffic_bytes > 0) {
    page.add("inference", "{:.2f} M MACs, {} of blob traffic, {} of blobs at the peak",
             static_cast<double>(cost.macs) / 1e6, size_text(cost.blob_traffic_bytes),
             size_text(cost.peak_blob_bytes));
  }
  if (!cost.is_complete())
    page.add("inference", "the shapes of {} are unknown; --shape may help",
             count_text(cost.layers_without_shapes, "layer"));
  page.add_rewrites("would fold", report.rewritten.applied);
  page.add_declined(report.rewritten.declined);
  page.add_each("note", report.notes);
  page.add_each("hazard", report.hazards, 20);
  return page.text();
}

std::string headline(const SynthReport& report) {
  return fmt::format("wrote {}, and {} of random weights to {}", report.param, size_text(report.weight_bytes),
                     report.bin);
}

std::string as_text(const SynthReport& report) {
  Page page;
  page.add_each("note", report.notes);
  return page.text();
}

}  // namespace nnfold
