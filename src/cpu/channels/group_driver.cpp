#include "cpu/channels/group_driver.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/group_normalizer.hpp"
#include "cpu/channels/schedules.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

// The scratchpad holds the samples' values, and then the exchange.
class GroupDriver final : public Implementation {
public:
    GroupDriver(const Problem &problem, const KernelSet &set, std::unique_ptr<const Walker> walker)
        : problem_(problem),
          planned_(Reduction::along_positions(problem), std::move(walker), set),
          sample_bytes_(GroupNormalizer::sample_bytes(problem)) {}

    dim_t scratch_bytes() const override {
        const Plan &plan = planned_.plan;
        const bool exchanges = plan.geometry().reduces && (plan.chunks() > 1 || outgrows_buffers());
        return sample_bytes_ + (exchanges ? Exchange(plan, real_of(problem_), nullptr).bytes() : 0);
    }

    void prepare() override { Mask::prepare(problem_, planned_.usual_split.parts()); }

    void execute(Stream &stream, const Arguments &args) const override {
        const Threads threads(stream);
        const Split split = planned_.split_for(threads.count());
        const Team team(threads, split.parts());
        if (sample_bytes_ > 0 || outgrows_buffers()) {
            // Only executions that overlap in time, and share a scratchpad, allocate one.
            const ScratchClaim claim(args);
            const HostStorage own(claim ? 0 : scratch_bytes(), BNORM_MEMORY_ALLOCATE);
            run_in(static_cast<char *>(claim ? claim.data() : own.handle()), team, split, args);
        } else {
            const GroupNormalizer phases(planned_, args, planned_.plan.reach(split.parts()),
                                         nullptr);
            run_reduction(team, phases, split, args);
        }
        if (problem_.fills_padding())
            zero_padding(*problem_.data.result.layout, host_data(problem_.data.result.in(args)));
    }

private:
    bool outgrows_buffers() const {
        return planned_.plan.largest_block() > max_block_of(real_of(problem_));
    }

    void run_in(char *scratch, const Team &team, const Split &split, const Arguments &args) const {
        const GroupNormalizer phases(planned_, args, planned_.plan.reach(split.parts()), scratch);
        if (phases.work().reduces && (split.position_parts > 1 || outgrows_buffers())) {
            run_together(team, phases, split,
                         {planned_.plan, phases.real(), scratch + sample_bytes_});
        } else {
            run_independently(team, phases, split);
        }
        const int parts = tuning().threads_for(sample_bytes_ / 4, split.parts());
        team.run(1, parts, false, [&](int /*round*/, int part, Buffers & /*buffers*/) {
            phases.add_up_samples(even_part(phases.values_per_sample(), parts, part));
        });
    }

    const Problem &problem_;
    PlannedReduction planned_;
    dim_t sample_bytes_;
};

}  // namespace

Verdict drive_groups(const Problem &problem, const KernelSet &set,
                     std::unique_ptr<const Walker> walker) {
    return accept<GroupDriver>(problem, set, std::move(walker));
}

}  // namespace bnorm::impl::cpu
