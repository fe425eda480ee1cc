// Phrases that several reports share.
#pragma once

#include <fmt/format.h>

#include "report/report.h"

namespace nnfold {

// Text in two columns: a topic, and its lines.
class Page {
 public:
  template <class... Args>
  void add(std::string_view topic, fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format("{:<12}{}\n", topic != topic_ ? topic : "",
                         fmt::format(format, std::forward<Args>(args)...));
    topic_ = topic;
  }
  void add_each(std::string_view topic, const Notes& lines, std::size_t most = 8);
  void add_rewrites(std::string_view topic, const std::vector<AppliedRewrite>& applied);
  void add_declined(const std::vector<DeclinedRewrite>& declined);
  void add_inputs(const std::vector<InputNote>& inputs, std::uint64_t seed);
  void add_regions(const RegionReport& regions);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string_view topic_;
};

std::string size_text(std::int64_t bytes);
std::string count_text(std::int64_t count, std::string_view noun);
std::string first_few(const std::vector<std::string>& names);
std::string difference_text(const LocatedFinding& located, std::uint64_t seed);

}  // namespace nnfold
