#include "cpu/channels/driver.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/group_driver.hpp"
#include "cpu/channels/masked_walker.hpp"
#include "cpu/channels/reference_walker.hpp"
#include "cpu/channels/schedules.hpp"
#include "cpu/channels/vector_walker.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

// Returns false, having done nothing, unless the chunks of the parameters' sums keep all threads
// busy.
bool try_one_walk(const Team &team, const Normalizer &normalizer, const ParameterSums &parameters,
                  int parts, const Arguments &args) {
    const dim_t chunks = parameters.plan().chunks();
    const bool is_even = chunks > 1 && divide_up(chunks, parts) * parts * 4 <= chunks * 5;
    if (!is_even || !normalizer.work().applies) return false;
    const ScratchClaim claim(args);
    if (!claim) return false;
    run_with_parameters(team, normalizer, parameters, parts,
                        {parameters.plan(), parameters.real(), claim.data()});
    return true;
}

class ChannelDriver final : public Implementation {
public:
    // `across` walks the sums across the channels, and is null if the problem has none.
    ChannelDriver(const Problem &problem, const KernelSet &set, std::unique_ptr<const Walker> along,
                  std::unique_ptr<const Walker> across);

    dim_t scratch_bytes() const override;
    void prepare() override;
    void execute(Stream &stream, const Arguments &args) const override;

private:
    const Problem &problem_;
    PlannedReduction along_;
    std::optional<PlannedReduction> across_;
};

ChannelDriver::ChannelDriver(const Problem &problem, const KernelSet &set,
                             std::unique_ptr<const Walker> along,
                             std::unique_ptr<const Walker> across)
    : problem_(problem), along_(Reduction::along_positions(problem), std::move(along), set) {
    if (across) across_.emplace(Reduction::across_channels(problem), std::move(across), set);
}

// The size does not depend on the thread count, because that may change before execution.
dim_t ChannelDriver::scratch_bytes() const {
    const auto bytes_for = [&](const Plan &plan) {
        const bool exchanges = plan.geometry().reduces && plan.chunks() > 1;
        return exchanges ? Exchange(plan, real_of(problem_), nullptr).bytes() : 0;
    };
    return larger(bytes_for(along_.plan), across_ ? bytes_for(across_->plan) : 0);
}

void ChannelDriver::prepare() {
    Mask::prepare(problem_,
                  std::max(along_.usual_split.parts(), across_ ? across_->usual_split.parts() : 1));
}

void ChannelDriver::execute(Stream &stream, const Arguments &args) const {
    const Threads threads(stream);
    const Split split = along_.split_for(threads.count());
    const Split across_split = across_ ? across_->split_for(threads.count()) : Split{};
    const Team team(threads, std::max(split.parts(), across_split.parts()));
    const Reach reach = along_.plan.reach(split.parts());
    const Normalizer normalizer(along_, args, reach);
    const Work &work = normalizer.work();
    if (normalizer.has_nothing_valid() && problem_.phase != bnorm_phase_apply) {
        zero_results(problem_, along_.set, normalizer.binding(),
                     {0, problem_.space.channels.count()}, {0, problem_.space.positions.count()});
        return zero_sums_of_nothing(problem_, args);
    }

    // These come first, because the result may overwrite what they read.
    if (work.sums_parameters) {
        const ParameterSums parameters(*across_, args, reach);
        // One walk cuts the channels at any index, which a blocked layout does not allow.
        const bool cuts_anywhere = problem_.data.src.layout->nblocks == 0;
        if (cuts_anywhere && try_one_walk(team, normalizer, parameters, split.parts(), args))
            return;
        run_reduction(team, parameters, across_split, args);
    }
    if (work.reduces || work.applies || problem_.phase == bnorm_phase_apply)
        run_reduction(team, normalizer, split, args);
    if (problem_.fills_padding())
        zero_padding(*problem_.data.result.layout, host_data(problem_.data.result.in(args)));
}

template <class MakeWalker>
Verdict drive(const Problem &problem, const KernelSet &set, const MakeWalker &make_walker) {
    const bool sums_across = problem.most_work().sums_parameters;
    std::unique_ptr<const Walker> along = make_walker(Reduction::along_positions(problem));
    std::unique_ptr<const Walker> across =
        sums_across ? make_walker(Reduction::across_channels(problem)) : nullptr;
    if (!along || (sums_across && !across))
        return decline("the rows of the workspace do not start on bytes");
    if (problem.space.groups) return drive_groups(problem, set, std::move(along));
    return accept<ChannelDriver>(problem, set, std::move(along), std::move(across));
}

}  // namespace

Verdict drive_channels(const Problem &problem, const KernelSet &set) {
    return drive(problem, set,
                 [&](const Reduction &reduction) { return vector_walker_for(reduction, set); });
}

Verdict drive_reference(const Problem &problem, const KernelSet &set) {
    return drive(problem, set, [&](const Reduction &reduction) -> std::unique_ptr<const Walker> {
        auto plain = std::make_unique<const ReferenceWalker>(reduction, set);
        if (!problem.mask) return plain;
        return std::make_unique<const MaskedWalker>(problem, set, std::move(plain), nullptr,
                                                    int{ValidPositions::word_bits});
    });
}

void zero_sums_of_nothing(const Problem &problem, const Arguments &args) {
    for (const Memory *output : problem.sums_of_nothing(args)) {
        if (output) zero_elements(output->md, host_data(output));
    }
}

}  // namespace bnorm::impl::cpu
