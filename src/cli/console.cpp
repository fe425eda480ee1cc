#include "cli/console.h"

#include <fmt/color.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace nnfold::cli {
namespace {

// A name in a model must not steer the terminal.
std::string printable(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  // U+0080 to U+009F are controls too.
  for (std::size_t at = 0; (at = text.find('\xC2', at)) != std::string::npos; ++at) {
    if ((text[at + 1] & 0xE0) == 0x80) text.replace(at, 2, "?");
  }
  return text;
}

void put(std::FILE* stream, const std::string& text) { std::fputs(text.c_str(), stream); }

void print_line(std::FILE* stream, fmt::terminal_color colour, const std::string& line) {
  const bool coloured =
      ::isatty(::fileno(stream)) != 0 && std::getenv("NO_COLOR") == nullptr;  // NOLINT(concurrency-mt-unsafe)
  put(stream, fmt::format(coloured ? fmt::fg(colour) | fmt::emphasis::bold : fmt::text_style(), "{}",
                          printable(line)) +
                  "\n");
}

}  // namespace

void ProgressBar::attach_to(Options& options) {
  if (::isatty(STDERR_FILENO) != 0)
    options.progress = [this](const char* stage, double share) { update(stage, share); };
}

void ProgressBar::update(const char* stage, double share) {
  constexpr int kWidth = 30;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto now = std::chrono::steady_clock::now();
  if (!lock.owns_lock() || now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(50);
  visible_ = true;
  put(stderr,
      fmt::format("\r[{:<{}}] {:3.0f}% {}\033[K", std::string(static_cast<std::size_t>(share * kWidth), '#'),
                  kWidth, 100 * share, stage));
}

void ProgressBar::clear() {
  if (visible_) put(stderr, "\r\033[K");
  visible_ = false;
}

void print_result(const Result& result, bool quiet, std::FILE* out) {
  if (!quiet) put(out, printable(result.report));
  if (!quiet && result) print_line(out, fmt::terminal_color::green, result.message);
  std::fflush(out);
  if (!result) print_error(result.message);
}

void print_ncnnoptimize_figures(const Result& result) {
  std::string text;
  for (const std::string& input : result.inputs) text += fmt::format("input = {}\n", input);
  for (const std::string& output : result.outputs) text += fmt::format("extract = {}\n", output);
  const auto bytes = static_cast<double>(result.peak_blob_bytes);
  if (bytes > 0)
    text += fmt::format("estimated memory footprint = {:.2f} KB = {:.2f} MB\n", bytes / 1024,
                        bytes / 1024 / 1024);
  if (result.macs > 0)
    text += fmt::format("mac = {} = {:.2f} M\n", result.macs, static_cast<double>(result.macs) / 1e6);
  put(stderr, printable(text));
}

void print_error(const std::string& message) {
  print_line(stderr, fmt::terminal_color::red, "nnfold: " + message);
}

}  // namespace nnfold::cli
