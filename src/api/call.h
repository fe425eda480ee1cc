// What all calls of the public API share.
#pragma once

#include "format/bin_reader.h"
#include "format/param_file.h"
#include "nnfold/nnfold.h"
#include "report/report.h"
#include "shape/model_shapes.h"

namespace nnfold {

// The options, checked and in the forms that the library works with.
struct Call {
  explicit Call(const Options& given);

  [[nodiscard]] Model load_graph(const ModelSource& source) const;
  [[nodiscard]] Model load(const ModelSource& source) const;
  [[nodiscard]] Model load(const NamedBytes& param, const NamedBytes& bin) const;
  [[nodiscard]] Progress progress(const char* stage) const;

  template <class Report>
  [[nodiscard]] Result result(const Report& report) const {
    Result result;
    result.status = report.verdict == Verdict::Agree    ? Status::Ok
                    : report.verdict == Verdict::Differ ? Status::Differ
                                                        : Status::Unchecked;
    result.message = headline(report);
    result.report = as_text(report);
    if (options.json) result.json = as_json(report, {machine, options.seed, result.message});
    return result;
  }

  const Options& options;
  Machine machine;
  StatedShapes shapes;
  Treatments treatments;
  CustomBytes custom_bytes;
};

std::string bin_path_of(const ModelSource& source);

// Turns whatever `body` throws into a result.
Result guarded(const Options& options, const std::function<Result(const Call&)>& body) noexcept;

}  // namespace nnfold
