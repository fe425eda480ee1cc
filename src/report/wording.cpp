#include "report/wording.h"

namespace nnfold {

std::string size_text(std::int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size >= 1e9   ? fmt::format("{:.2f} GB", size / 1e9)
         : size >= 1e6 ? fmt::format("{:.2f} MB", size / 1e6)
                       : fmt::format("{:.1f} kB", size / 1e3);
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string first_few(const std::vector<std::string>& names) {
  const std::size_t shown = names.size() <= 5 ? names.size() : 4;
  const std::string text = fmt::format("{}", fmt::join(std::span(names).first(shown), ", "));
  return shown == names.size() ? text : fmt::format("{} and {} more", text, names.size() - shown);
}

std::string difference_text(const LocatedFinding& located, std::uint64_t seed) {
  const std::string place =
      located.blob.empty() ? "" : fmt::format("layer '{}', blob '{}': ", located.layer, located.blob);
  if (!located.finding.cause.empty()) return place + located.finding.cause;
  const Deviation& d = located.finding.worst;
  return fmt::format(
      "{}{} at channel {}, index {} is {:.9g}, but should be {:.9g} to within {:.3g} (seed {})", place,
      d.what, d.channel, d.index, d.actual, d.expected, d.bound, seed);
}

void Page::add_each(std::string_view topic, const Notes& lines, std::size_t most) {
  for (std::size_t i = 0; i < std::min(lines.size(), most); ++i) add(topic, "{}", lines[i]);
  if (lines.size() > most) add(topic, "and {} more; --json lists all", lines.size() - most);
}

void Page::add_rewrites(std::string_view topic, const std::vector<AppliedRewrite>& applied) {
  for (const PassInfo& pass : passes()) {
    const auto count = std::count_if(applied.begin(), applied.end(), [&](const AppliedRewrite& rewrite) {
      return rewrite.pass == pass.name;
    });
    if (count > 0) add(topic, "{} x {}: {}", count, pass.name, pass.summary);
  }
}

void Page::add_declined(const std::vector<DeclinedRewrite>& declined) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::string>> groups;
  for (const DeclinedRewrite& entry : declined) groups[{entry.type, entry.reason}].push_back(entry.layer);
  for (const auto& [key, layers] : groups)
    add("left alone", "{} {}: {}", key.first, first_few(layers), key.second);
}

void Page::add_inputs(const std::vector<InputNote>& inputs, std::uint64_t seed) {
  for (const InputNote& input : inputs) {
    const std::string origin = input.file.empty() ? fmt::format("seeded values in the range {},{} (seed {})",
                                                                input.range[0], input.range[1], seed)
                                                  : input.file;
    add("input", "{} {}{}: {}", input.blob, input.shape.text(),
        input.shape_is_guessed ? " (a guess; see --shape)" : "", origin);
  }
}

void Page::add_regions(const RegionReport& regions) {
  const auto [identical, storage, executed] = regions.counts;
  add("checked", "{}: {} executed, {} compared weight by weight, {} identical",
      count_text(identical + storage + executed, "region"), executed, storage, identical);
  if (const Deviation& d = regions.worst.finding.worst; d.share > 0) {
    add("checked", "worst error {:.2g} (relative {:.2g}, {:.2g} ULPs), {:.0f}% of its bound, in a {} of '{}'",
        d.absolute(), d.relative(), d.ulps(), 100 * d.share, d.what, regions.worst.layer);
  }
  Notes differences, unchecked;
  for (const LocatedFinding& failure : regions.failures)
    (failure.finding.verdict == Verdict::Differ ? differences : unchecked)
        .push_back(difference_text(failure, regions.seed));
  add_each("differs", differences, 3);
  add_each("unchecked", unchecked, 3);
  add_each("note", regions.notes);
}

}  // namespace nnfold
