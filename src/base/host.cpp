#include "base/host.h"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>

namespace nnfold {

Host describe_host() {
  std::map<std::string, std::set<std::string>> fields;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos && colon > 0)
      fields[line.substr(0, line.find_last_not_of(" \t", colon - 1) + 1)].insert(line.substr(colon + 2));
  }
  // ARM kernels list part numbers, several on a phone, and sometimes the chip's name.
  std::set<std::string>& names = fields[fields.contains("Hardware") ? "Hardware" : "model name"];
  if (fields.contains("CPU part"))
    names.insert(fmt::format("ARM parts {}", fmt::join(fields["CPU part"], " ")));

  Host host{.cpu = fmt::format("{}", fmt::join(names, ", "))};
#if defined(__x86_64__)
  host.architecture = "x86_64";
  host.emulated = !fields.contains("flags");
#else
  host.architecture = sizeof(void*) == 8 ? "aarch64" : "armv7";
  host.emulated = !fields.contains("CPU part");
#endif
  // qemu-user 7 shows the real machine's cpuinfo. Later versions make one up, so scripts/device also says so.
  host.emulated =
      host.emulated || std::getenv("NNFOLD_EMULATED") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  return host;
}

}  // namespace nnfold
