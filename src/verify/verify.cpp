#include "verify/verify.h"

#include <atomic>

#include "base/random.h"
#include "exec/run_layer.h"
#include "model/linear.h"
#include "verify/interface.h"
#include "verify/region_check.h"

namespace nnfold {
namespace {

struct Job {
  LayerId layer;        // Of the first model; the goals are among its tops.
  std::int64_t weight;  // A measure of the work.
  std::vector<BlobId> goals, inputs;
  std::vector<LayerId> layers;
  Finding finding;
};

class RegionVerifier {
 public:
  RegionVerifier(const Model& a, const ModelShapes& shapes, const Model& b, const RegionOptions& options,
                 const Machine& machine)
      : a_(a),
        b_(b),
        shapes_(shapes),
        options_(options),
        machine_(machine),
        pairs_(a, b),
        planner_(a, shapes) {}

  RegionReport run() && {
    report_.seed = options_.seed;
    std::vector<Job*> pending;
    for (LayerId id = 0; id < std::ssize(a_.layers); ++id) {
      if (std::any_of(a_.layers[id].tops.begin(), a_.layers[id].tops.end(),
                      [&](BlobId top) { return pairs_.is_goal(top); }))
        jobs_.push_back({id, weight_of(id)});
    }
    pending.reserve(jobs_.size());
    for (Job& job : jobs_) pending.push_back(&job);
    check_all(pending);
    if (!options_.strict) join_failures();

    std::vector<bool> covered(a_.layers.size());
    for (const Job& job : jobs_) {
      covered[job.layer] = true;
      for (const LayerId id : job.layers) covered[id] = true;
      if (!job.goals.empty()) record(job);
    }
    compare_interfaces(pairs_, covered, options_, report_);
    if (underflowed_ > 0)
      report_.notes.push_back(
          fmt::format("{} channels lost digits to fp16 underflow, all far below the loudest of their tensor",
                      underflowed_));
    std::stable_partition(report_.failures.begin(), report_.failures.end(),
                          [](const LocatedFinding& f) { return f.finding.verdict == Verdict::Differ; });
    if (!report_.failures.empty()) report_.verdict = report_.failures[0].finding.verdict;
    return std::move(report_);
  }

 private:
  void check(Job& job, const Machine& machine) const {
    const Layer& layer = a_.layers[job.layer];
    job = {job.layer, job.weight};
    std::copy_if(layer.tops.begin(), layer.tops.end(), std::back_inserter(job.goals),
                 [&](BlobId top) { return pairs_.is_goal(top); });
    if (job.goals.empty()) return;
    try {
      const Region region = pairs_.region_of(job.goals, shapes_.firm);
      for (const ValueId input : region.inputs) job.inputs.push_back(region.values[input].blob);
      for (const Step& step : region.sides[0].steps)
        job.layers.push_back(static_cast<LayerId>(step.layer - a_.layers.data()));
      job.finding =
          check_region(region, planner_, mix_seed(options_.seed, a_.blobs[job.goals[0]].name), machine);
    } catch (const Unrunnable& error) {
      job.finding = Finding::differs(error.what());
    }
  }

  [[nodiscard]] std::int64_t weight_of(LayerId id) const {
    const BlobId twin = pairs_.twin(0, a_.layers[id].tops[0]);
    return 4096 +
           (twin != kNone && !b_.is_input(twin) ? b_.layers[b_.blobs[twin].producer].weight_bytes() : 0);
  }

  // Threads share out the small regions, and work together on each large one.
  void check_all(std::vector<Job*> pending) const {
    std::int64_t total = 0;
    for (const Job* job : pending) total += job->weight;
    std::atomic<std::int64_t> done = 0;
    const auto check_one = [&](Job& job, const Machine& machine) {
      check(job, machine);
      if (options_.progress) options_.progress(done += job.weight, total);
    };
    std::stable_sort(pending.begin(), pending.end(),
                     [](const Job* x, const Job* y) { return x->weight >> 16 > y->weight >> 16; });
    std::int64_t large = 0;
    for (; large < std::ssize(pending) &&
           pending[large]->weight > std::max<std::int64_t>(1 << 20, total / (4 * machine_.threads));
         ++large) {
      check_one(*pending[large], machine_);
    }
    parallel_for(machine_.for_work(total / 2), std::ssize(pending) - large,
                 [&](std::int64_t i, int) { check_one(*pending[large + i], machine_.serial()); });
  }

  // Another tool may reuse a name for another value. The region that reads it then fails as well, or only the
  // shape differs; a region that agrees by itself cannot be making up for a wrong input.
  void join_failures() {
    const std::vector<Job> separate = jobs_;
    std::set<BlobId> joined;
    for (int round = 0; round < 8; ++round) {
      std::set<BlobId> suspects, fresh;
      for (const Job& job : jobs_) {
        if (job.finding.agrees()) continue;
        for (const BlobId input : job.inputs) {
          if (suspects.contains(input)) fresh.insert(input);
        }
        for (const BlobId goal : job.goals) {
          if (a_.is_output(goal) || b_.is_output(pairs_.twin(0, goal))) continue;
          (job.finding.only_shapes_differ ? fresh : suspects).insert(goal);
        }
      }
      if (fresh.empty()) break;
      std::vector<Job*> pending;
      const auto is_fresh = [&](BlobId blob) { return fresh.contains(blob); };
      for (const BlobId blob : fresh) pairs_.join_at(blob);
      for (Job& job : jobs_) {
        if (std::any_of(job.inputs.begin(), job.inputs.end(), is_fresh) ||
            std::any_of(job.goals.begin(), job.goals.end(), is_fresh))
          pending.push_back(&job);
      }
      check_all(pending);
      joined.merge(fresh);
    }
    if (std::any_of(jobs_.begin(), jobs_.end(), [](const Job& job) { return !job.finding.agrees(); })) {
      jobs_ = separate;  // They name the first difference most closely.
    } else if (!joined.empty()) {
      report_.notes.push_back(
          fmt::format("{} blob names, the first being '{}', hold other values in the second model, which "
                      "later layers make up for",
                      joined.size(), a_.blobs[*joined.begin()].name));
    }
  }

  void record(const Job& job) {
    const Finding& finding = job.finding;
    ++report_.counts[static_cast<int>(finding.method)];
    underflowed_ += finding.underflowed_channels;
    const bool is_worst = finding.worst.exists() && (!report_.worst.finding.worst.exists() ||
                                                     finding.worst.share > report_.worst.finding.worst.share);
    if (finding.agrees() && !is_worst) return;
    // The layer with weights says more than the activation that ends its region.
    const auto weighted = std::find_if(job.layers.begin(), job.layers.end(), [&](LayerId id) {
      return describe_linear(a_.layers[id]).has_value();
    });
    LocatedFinding located{a_.layers[weighted != job.layers.end() ? *weighted : job.layer].name,
                           a_.blobs[job.goals[finding.goal]].name, finding};
    if (finding.agrees()) {
      report_.worst = std::move(located);
      return;
    }
    report_.failures.push_back(std::move(located));
    for (const LayerId id : job.layers) {
      if (finding.verdict == Verdict::Unchecked) report_.unchecked_lines.insert(a_.layers[id].line);
    }
  }

  const Model &a_, &b_;
  const ModelShapes& shapes_;
  const RegionOptions& options_;
  Machine machine_;
  Correspondence pairs_;
  ProbePlanner planner_;
  std::vector<Job> jobs_;
  RegionReport report_;
  std::int64_t underflowed_ = 0;
};

}  // namespace

RegionReport verify_regions(const Model& a, const ModelShapes& shapes, const Model& b,
                            const RegionOptions& options, const Machine& machine) {
  return RegionVerifier(a, shapes, b, options, machine).run();
}

}  // namespace nnfold
