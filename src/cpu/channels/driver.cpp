#include "cpu/channels/driver.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/exchange.hpp"
#include "cpu/channels/groups.hpp"
#include "cpu/channels/masked_walker.hpp"
#include "cpu/channels/reference_walker.hpp"
#include "cpu/channels/schedules.hpp"
#include "cpu/channels/vector_walker.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/execution/driver.hpp"
#include "cpu/platform/scratch.hpp"

namespace bnorm::impl::cpu {
namespace {

dim_t exchange_bytes(const PlannedReduction &planned) {
    return planned.exchanges(planned.plan.chunks())
               ? Exchange(planned.plan, planned.reduction.problem.real(), nullptr).bytes()
               : 0;
}

class ChannelDriver final : public Driver {
public:
    // `across` walks the sums across the channels, and is null if the problem has none.
    ChannelDriver(const Problem &problem, const KernelSet &set, std::unique_ptr<const Walker> along,
                  std::unique_ptr<const Walker> across);

    dim_t scratch_bytes() const override { return Scratch::with_alignment(bytes_); }
    void prepare() override;

private:
    void run(const Threads &threads, const Arguments &args) const override;
    bool suits_one_walk(const Work &work, int parts) const;

    const Problem &problem_;
    PlannedReduction along_;
    std::optional<PlannedReduction> across_;
    OrderedSums samples_;
    // Those of the samples' terms, and then of an exchange. They do not depend on the thread count,
    // because that may change before execution.
    dim_t bytes_;
};

ChannelDriver::ChannelDriver(const Problem &problem, const KernelSet &set,
                             std::unique_ptr<const Walker> along,
                             std::unique_ptr<const Walker> across)
    : Driver(problem),
      problem_(problem),
      along_(Reduction::along_positions(problem), std::move(along), set),
      samples_(sums_over_samples(problem)) {
    if (across) across_.emplace(Reduction::across_channels(problem), std::move(across), set);
    bytes_ =
        samples_.bytes() + larger(exchange_bytes(along_), across_ ? exchange_bytes(*across_) : 0);
}

void ChannelDriver::prepare() {
    Mask::prepare(problem_,
                  std::max(along_.usual_split.parts(), across_ ? across_->usual_split.parts() : 1));
}

// The chunks of the parameters' sums must keep all threads busy. They cut the channels at any
// index, which a blocked layout does not allow.
bool ChannelDriver::suits_one_walk(const Work &work, int parts) const {
    if (!work.sums_parameters || !work.applies || problem_.data.src.layout->nblocks > 0)
        return false;
    const dim_t chunks = across_->plan.chunks();
    return chunks > 1 && divide_up(chunks, parts) * parts * 4 <= chunks * 5;
}

void ChannelDriver::run(const Threads &threads, const Arguments &args) const {
    const IndexSpace &space = problem_.space;
    const Extent extent = problem_.extent_in(args);
    const Plan plan = along_.plan.without(space.channels.count() - extent.channels,
                                          space.positions.count() - extent.positions);
    const Split split = along_.split_for(plan, threads);
    const Split across_split = across_ ? across_->split_for(across_->plan, threads) : Split{};
    const Team team(threads, std::max(split.parts(), across_split.parts()));
    const Execution execution(along_.reduction, along_.set, args, plan.reach(split.parts()));
    const Work &work = execution.work;
    const bool is_one_walk = suits_one_walk(work, split.parts());
    const bool shares = samples_.width() > 0 || along_.exchanges(split.position_parts) ||
                        is_one_walk || across_split.position_parts > 1;
    const Scratch scratch(shares ? bytes_ : 0, args[BNORM_ARG_SCRATCHPAD]);
    void *const exchange = shares ? scratch.data() + samples_.bytes() : nullptr;
    const bool sums_samples = samples_.width() > 0 && (execution.vectors.running_mean.data ||
                                                       execution.vectors.diff_scale.data ||
                                                       execution.vectors.diff_shift.data);
    const OrderedSums samples = sums_samples ? samples_.in(scratch.data()) : OrderedSums();

    execution.zero_stored_padding();
    const Normalizer normalizer(along_, plan, execution, samples);
    if (execution.vectors.count == 0 && problem_.phase != bnorm_phase_apply) {
        if (!threads.leads()) return;
        zero_results(execution, {0, extent.channels}, {0, extent.positions});
        return zero_sums_of_nothing(problem_, args);
    }

    // These come first, because the result may overwrite what they read.
    if (work.sums_parameters) {
        const ParameterSums parameters(*across_, execution);
        if (is_one_walk) {
            const OrderedSums sums(across_->plan.chunks(), space.positions.count());
            return run_with_parameters(team, normalizer, parameters, split.parts(),
                                       sums.in(exchange));
        }
        run_reduction(team, parameters, across_split, exchange);
    }
    if (work.reduces || work.applies || problem_.phase == bnorm_phase_apply)
        run_reduction(team, normalizer, split, exchange);
    if (sums_samples) {
        samples.add_up(team, split.parts(), [&](Range values, const Sums &totals) {
            finish_samples(execution, values, totals);
        });
    }
    if (problem_.fills_padding()) execution.zero_padding_of(problem_.data.result);
}

template <class MakeWalker>
Verdict drive(const Problem &problem, const KernelSet &set, const MakeWalker &make_walker) {
    const bool sums_across = problem.most_work().sums_parameters;
    std::unique_ptr<const Walker> along = make_walker(Reduction::along_positions(problem));
    std::unique_ptr<const Walker> across =
        sums_across ? make_walker(Reduction::across_channels(problem)) : nullptr;
    if (!along || (sums_across && !across))
        return decline("the rows of the workspace do not start on bytes");
    return accept<ChannelDriver>(problem, set, std::move(along), std::move(across));
}

}  // namespace

Verdict drive_channels(const Problem &problem, const KernelSet &set) {
    return drive(problem, set,
                 [&](const Reduction &reduction) { return vector_walker_for(reduction, set); });
}

Verdict drive_reference(const Problem &problem, const KernelSet &set) {
    return drive(problem, set, [&](const Reduction &reduction) -> std::unique_ptr<const Walker> {
        auto plain = std::make_unique<const ReferenceWalker>(reduction);
        if (!problem.mask) return plain;
        return std::make_unique<const MaskedWalker>(std::move(plain), nullptr,
                                                    int{ValidPositions::word_bits});
    });
}

void zero_sums_of_nothing(const Problem &problem, const Arguments &args) {
    for (const Argument *output : problem.sums_of_nothing(args)) {
        if (output) zero_elements(*output->md, host_data(output));
    }
}

}  // namespace bnorm::impl::cpu
