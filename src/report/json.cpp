#include <nlohmann/json.hpp>

#include "base/host.h"
#include "report/report.h"

namespace nnfold {

using Json = nlohmann::ordered_json;

namespace {

template <class Item, class Convert>
Json json_list(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

const char* verdict_name(Verdict verdict) {
  return verdict == Verdict::Agree ? "agree" : verdict == Verdict::Differ ? "differ" : "unchecked";
}

// w,h,c, with null for what is unknown.
Json shape_json(const Shape& shape) {
  Json extents;
  for (int axis = shape.rank() - 1; axis >= 0; --axis)
    extents.push_back(known(shape[axis]) ? Json(shape[axis]) : Json());
  return extents;
}

Json cost_json(const Cost& c) {
  return {{"layers", c.layers},
          {"weight_bytes", c.weight_bytes},
          {"macs", c.macs},
          {"blob_traffic_bytes", c.blob_traffic_bytes},
          {"peak_blob_bytes", c.peak_blob_bytes},
          {"layers_without_shapes", c.layers_without_shapes}};
}

Json deviation_json(const Deviation& d) {
  if (!d.exists()) return {};
  return {{"what", d.what},           {"channel", d.channel}, {"index", d.index},
          {"expected", d.expected},   {"actual", d.actual},   {"absolute", d.absolute()},
          {"relative", d.relative()}, {"ulps", d.ulps()},     {"bound", d.bound},
          {"share_of_bound", d.share}};
}

Json finding_json(const LocatedFinding& f) {
  return {{"verdict", verdict_name(f.finding.verdict)},
          {"layer", f.layer},
          {"blob", f.blob},
          {"cause", f.finding.cause},
          {"error", deviation_json(f.finding.worst)}};
}

Json regions_json(const std::optional<RegionReport>& r) {
  if (!r) return {};
  return {{"verdict", verdict_name(r->verdict)},
          {"identical", r->counts[0]},
          {"compared", r->counts[1]},
          {"executed", r->counts[2]},
          {"worst", r->worst.finding.worst.exists() ? finding_json(r->worst) : Json()},
          {"failures", json_list(r->failures, finding_json)},
          {"notes", r->notes}};
}

Json applied_json(const AppliedRewrite& r) { return {{"pass", r.pass}, {"layers", r.layers}}; }
Json declined_json(const DeclinedRewrite& r) {
  return {{"pass", r.pass}, {"type", r.type}, {"layer", r.layer}, {"reason", r.reason}};
}

Json input_json(const InputNote& i) {
  return {{"blob", i.blob},
          {"shape", shape_json(i.shape)},
          {"shape_is_guessed", i.shape_is_guessed},
          {"file", i.file.empty() ? Json() : Json(i.file)},
          {"range", i.file.empty() ? Json(i.range) : Json()}};
}

Json comparisons_json(const std::vector<BlobComparison>& blobs, double tolerance) {
  return json_list(blobs, [&](const BlobComparison& b) -> Json {
    return {{"layer", b.layer},
            {"blob", b.blob},
            {"shape", shape_json(b.expected_shape)},
            {"agrees", b.is_within(tolerance)},
            {"error", b.error},
            {"cosine", b.cosine},
            {"snr_db", b.snr_db},
            {"worst", deviation_json(b.worst)}};
  });
}

Json half_layer_json(const std::optional<HalfLayer>& l) {
  if (!l) return {};
  return {{"layer", l->layer}, {"type", l->type},       {"overflows", l->overflows()},
          {"peak", l->peak},   {"peak_in", l->peak_in}, {"headroom", l->headroom()},
          {"drift", l->drift}};
}

Json half_json(const HalfReport& half, double tolerance) {
  const Json troubles = json_list(half.troubles, [](const HalfTrouble& t) {
    Json entry = half_layer_json(t.now);
    entry["before"] = half_layer_json(t.before);
    entry["worse_after_folding"] = t.got_worse();
    return entry;
  });
  return {{"troubles", troubles},
          {"unguarded", half.unguarded},
          {"tightest", half_layer_json(half.tightest)},
          {"tolerance", tolerance},
          {"outputs", comparisons_json(half.outputs, tolerance)}};
}

// ncnn's names are bytes, and JSON's are UTF-8.
std::string dump(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string document(const char* command, Verdict verdict, const Circumstances& c, const Notes& notes,
                     const Json& body) {
  const Host host = describe_host();
  Json json{{"command", command},
            {"status", verdict == Verdict::Agree ? "ok" : verdict_name(verdict)},
            {"message", c.message},
            {"version", NNFOLD_VERSION},
            {"seed", c.seed},
            {"machine",
             {{"cpu", host.cpu},
              {"architecture", host.architecture},
              {"isa", c.machine.kernels->name},
              {"threads", c.machine.threads},
              {"emulated", host.emulated}}}};
  json.update(body);
  json["notes"] = notes;
  return dump(json);
}

}  // namespace

std::string as_json(const OptimizeReport& r, const Circumstances& circumstances) {
  return document("optimize", r.verdict, circumstances, r.notes,
                  {{"model", r.name},
                   {"before", cost_json(r.before)},
                   {"after", cost_json(r.after)},
                   {"applied", json_list(r.applied, applied_json)},
                   {"declined", json_list(r.declined, declined_json)},
                   {"kept_fp32", r.kept_fp32},
                   {"vanished_blobs", r.vanished_blobs},
                   {"new_blobs", r.new_blobs},
                   {"new_features", r.new_features},
                   {"tables_and_headers_are_stale", !r.applied.empty()},
                   {"regions", regions_json(r.check)},
                   {"hazards", r.hazards}});
}

std::string as_json(const VerifyReport& r, const Circumstances& circumstances) {
  return document("verify", r.verdict, circumstances, r.notes,
                  {{"regions", regions_json(r.regions)},
                   {"inputs", json_list(r.inputs, input_json)},
                   {"tolerance", r.tolerance},
                   {"blobs", comparisons_json(r.blobs, r.tolerance)},
                   {"fp16", r.half ? half_json(*r.half, r.half_tolerance) : Json()}});
}

std::string as_json(const RunReport& r, const Circumstances& circumstances) {
  const auto file_json = [](const RunReport::File& f) -> Json {
    return {{"blob", f.blob}, {"shape", shape_json(f.shape)}, {"file", f.name}};
  };
  return document("run", r.verdict, circumstances, r.notes,
                  {{"folder", r.folder},
                   {"inputs", json_list(r.inputs, input_json)},
                   {"files", json_list(r.files, file_json)}});
}

std::string as_json(const InspectReport& r, const Circumstances& circumstances) {
  const auto blob_json = [&](BlobId blob) -> Json {
    return {{"blob", r.model.blobs[blob].name}, {"shape", shape_json(r.shapes.nominal.blobs[blob].only())}};
  };
  const auto layer_json = [&](const Layer& layer) -> Json {
    return {{"name", layer.name},
            {"type", layer.type_name()},
            {"tops", json_list(layer.tops, blob_json)},
            {"macs", layer_macs(layer, r.shapes.nominal)},
            {"weight_bytes", layer.weight_bytes()}};
  };
  return document("inspect", r.verdict, circumstances, r.notes,
                  {{"model", r.model.name},
                   {"has_weights", r.has_weights},
                   {"inputs", json_list(r.model.inputs(), blob_json)},
                   {"outputs", json_list(r.model.outputs(), blob_json)},
                   {"cost", cost_json(r.cost)},
                   {"layers_by_type", r.layers_by_type()},
                   {"bytes_by_storage", r.bytes_by_storage()},
                   {"layers", json_list(r.model.layers, layer_json)},
                   {"layers_after", r.rewritten.model.counted_layers()},
                   {"applied", json_list(r.rewritten.applied, applied_json)},
                   {"declined", json_list(r.rewritten.declined, declined_json)},
                   {"hazards", r.hazards}});
}

std::string as_json(const SynthReport& r, const Circumstances& circumstances) {
  return document("synth", r.verdict, circumstances, r.notes,
                  {{"param", r.param}, {"bin", r.bin}, {"weight_bytes", r.weight_bytes}});
}

std::string failure_json(bool unchecked, const std::string& message) {
  return dump({{"status", unchecked ? "unchecked" : "failed"}, {"message", message}});
}

}  // namespace nnfold
