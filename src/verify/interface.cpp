#include "verify/interface.h"

#include <fmt/format.h>

namespace nnfold {
namespace {

// ncnn lists only the inputs that have an Input layer, so the others have no order to keep.
std::vector<BlobId> ordered_inputs(const Model& model) {
  std::vector<BlobId> inputs = model.inputs();
  const auto unlisted = std::stable_partition(
      inputs.begin(), inputs.end(), [&](BlobId blob) { return model.blobs[blob].producer != kNone; });
  std::sort(unlisted, inputs.end(),
            [&](BlobId a, BlobId b) { return model.blobs[a].name < model.blobs[b].name; });
  return inputs;
}

class InterfaceCheck {
 public:
  InterfaceCheck(const Correspondence& pairs, RegionReport& report)
      : pairs_(pairs), a_(pairs.model(0)), b_(pairs.model(1)), report_(report) {}

  void require_same(const char* what, const std::vector<BlobId>& first, const std::vector<BlobId>& second) {
    for (std::size_t i = 0; i < std::max(first.size(), second.size()); ++i) {
      if (i >= first.size())
        return fail(b_, second[i], fmt::format("only the second model has it as an {}", what));
      if (i >= second.size() || pairs_.twin(0, first[i]) != second[i])
        return fail(a_, first[i], fmt::format("the second model does not have it as {} {}", what, i));
    }
  }

  void require_kept(const std::string& name) {
    const auto blob = a_.find_blob(name);
    if (blob && pairs_.twin(0, *blob) == kNone)
      fail(a_, *blob, "it was to be kept, but the second model lacks it");
  }

  // A cut adds Input layers of its own and leaves out layers that compute. Anything else is a loss.
  void allow_cut(const std::vector<bool>& covered) {
    int left_out = 0;
    for (const BlobId input : b_.inputs()) {
      const BlobId twin = pairs_.twin(1, input);
      if (twin == kNone) fail(b_, input, "the first model has no blob of this input's name");
      if (twin != kNone && !a_.is_input(twin)) ++left_out;
    }
    for (const BlobId input : a_.inputs()) {
      const BlobId twin = pairs_.twin(0, input);
      if (twin != kNone ? !b_.is_input(twin) : is_renamed(input))
        fail(a_, input, "the second model has no input of this name");
    }
    for (const BlobId output : a_.outputs()) {
      if (pairs_.twin(0, output) != kNone) continue;
      if (is_computed(output, covered)) fail(a_, output, "the second model lacks this output");
      ++left_out;
    }
    for (const BlobId output : b_.outputs()) {
      if (pairs_.twin(1, output) == kNone)
        fail(b_, output, "the first model has no blob of this output's name");
    }
    if (left_out > 0 && report_.failures.empty())
      report_.notes.emplace_back("the second model is a cut of the first; only their common part was judged");
    const bool has_common_part = report_.counts != std::array<int, 3>{} || left_out == 0;
    if (!has_common_part && report_.failures.empty())
      report_.failures.push_back({"", "", Finding::unchecked("the models compute no blob of the same name")});
  }

 private:
  void fail(const Model& model, BlobId blob, std::string cause) {
    const LayerId producer = model.blobs[blob].producer;
    report_.interface_differs = true;
    report_.failures.push_back({producer != kNone ? model.layers[producer].name : "", model.blobs[blob].name,
                                Finding::differs(std::move(cause))});
  }

  [[nodiscard]] bool is_renamed(BlobId input) const {
    const LayerId producer = a_.blobs[input].producer;
    return producer != kNone && std::any_of(b_.layers.begin(), b_.layers.end(), [&](const Layer& layer) {
             return layer.type == Type::Input && layer.name == a_.layers[producer].name;
           });
  }

  [[nodiscard]] bool is_computed(BlobId blob, const std::vector<bool>& covered) const {
    while (!a_.is_input(blob) && a_.layers[a_.blobs[blob].producer].type == Type::Split)
      blob = a_.layers[a_.blobs[blob].producer].bottoms[0];
    return !a_.is_input(blob) && covered[a_.blobs[blob].producer] &&
           a_.layers[a_.blobs[blob].producer].tops.size() == 1;
  }

  const Correspondence& pairs_;
  const Model &a_, &b_;
  RegionReport& report_;
};

}  // namespace

void compare_interfaces(const Correspondence& pairs, const std::vector<bool>& covered,
                        const RegionOptions& options, RegionReport& report) {
  InterfaceCheck check(pairs, report);
  if (!options.strict) return check.allow_cut(covered);
  check.require_same("input", ordered_inputs(pairs.model(0)), ordered_inputs(pairs.model(1)));
  check.require_same("output", pairs.model(0).outputs(), pairs.model(1).outputs());
  for (const std::string& name : options.kept) check.require_kept(name);
}

}  // namespace nnfold
