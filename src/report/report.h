// What each command has to say, as text for people and as JSON for programs.
#pragma once

#include "analysis/cost.h"
#include "passes/driver.h"
#include "verify/half_precision.h"
#include "verify/verify.h"

namespace nnfold {

using Notes = std::vector<std::string>;

struct OptimizeReport {
  Verdict verdict = Verdict::Agree;
  std::string name;
  Cost before, after;
  std::vector<AppliedRewrite> applied;
  std::vector<DeclinedRewrite> declined;
  std::vector<std::string> kept_fp32, vanished_blobs, new_blobs, new_features;
  std::optional<RegionReport> check;
  Notes notes, hazards;
};

struct InputNote {
  std::string blob;
  Shape shape;
  std::string file;  // Empty for seeded values.
  std::array<float, 2> range;
  bool shape_is_guessed;
};

struct VerifyReport {
  Verdict verdict = Verdict::Agree;
  std::optional<RegionReport> regions;  // None against dumped blobs.
  std::vector<InputNote> inputs;
  std::uint64_t seed = 0;
  std::vector<BlobComparison> blobs;
  double tolerance = 0, half_tolerance = 0;
  bool outputs_decide = false;
  std::optional<HalfReport> half;
  std::string failure;  // Where no comparison says it.
  Notes notes;
};

struct RunReport {
  struct File {
    std::string blob;
    Shape shape;
    std::string name;
  };

  Verdict verdict = Verdict::Agree;
  std::string folder;
  std::vector<InputNote> inputs;
  std::uint64_t seed = 0;
  std::vector<File> files;
  Notes notes;
};

struct InspectReport {
  Verdict verdict = Verdict::Agree;
  const Model& model;
  const ModelShapes& shapes;
  const Rewritten& rewritten;
  bool has_weights;
  Cost cost;
  Notes notes, hazards;

  [[nodiscard]] std::map<std::string_view, int> layers_by_type() const;
  [[nodiscard]] std::map<std::string_view, std::int64_t> bytes_by_storage() const;
};

struct SynthReport {
  Verdict verdict = Verdict::Agree;
  std::string param, bin;
  std::int64_t weight_bytes = 0;
  Notes notes;
};

std::string headline(const OptimizeReport& report);
std::string headline(const VerifyReport& report);
std::string headline(const RunReport& report);
std::string headline(const InspectReport& report);
std::string headline(const SynthReport& report);

std::string as_text(const OptimizeReport& report);
std::string as_text(const VerifyReport& report);
std::string as_text(const RunReport& report);
std::string as_text(const InspectReport& report);
std::string as_text(const SynthReport& report);

// What every JSON report starts with.
struct Circumstances {
  Machine machine;
  std::uint64_t seed;
  std::string message;
};

std::string as_json(const OptimizeReport& report, const Circumstances& circumstances);
std::string as_json(const VerifyReport& report, const Circumstances& circumstances);
std::string as_json(const RunReport& report, const Circumstances& circumstances);
std::string as_json(const InspectReport& report, const Circumstances& circumstances);
std::string as_json(const SynthReport& report, const Circumstances& circumstances);
std::string failure_json(bool unchecked, const std::string& message);

}  // namespace nnfold
