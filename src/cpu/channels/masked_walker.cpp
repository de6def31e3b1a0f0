#include "cpu/channels/masked_walker.hpp"

#include <utility>

namespace bnorm::impl::cpu {

MaskedWalker::MaskedWalker(std::unique_ptr<const Walker> plain,
                           std::unique_ptr<const Walker> blanking, int most_changes)
    : plain_(std::move(plain)), blanking_(std::move(blanking)), most_changes_(most_changes) {}

// The two walkers would not agree on where diff_dst is, so it is not stashed.
void MaskedWalker::prepare(Binding &binding, bool /*reduces*/) const {
    plain_->prepare(binding, false);
    zero_result_padding(binding);
}

template <class Visit>
void MaskedWalker::for_each_stretch(const Binding &binding, Range channels, Range positions,
                                    const Visit &visit) const {
    using Kind = ValidPositions::Kind;
    binding.execution->mask.for_each_sample(channels, [&](Range alike, ValidPositions valid) {
        if (valid.count(positions) == length(positions))
            return visit(plain_.get(), alike, positions);
        valid.for_each_stretch(positions, most_changes_, [&](Range stretch, Kind kind) {
            visit(kind == Kind::valid   ? plain_.get()
                  : kind == Kind::mixed ? blanking_.get()
                                        : nullptr,
                  alike, stretch);
        });
    });
}

void MaskedWalker::sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                       const Turn *first_visit, Buffers &buffers) const {
    for_each_stretch(
        binding, channels, positions, [&](const Walker *walker, Range alike, Range stretch) {
            if (walker)
                walker->sum(binding, alike, stretch, sums + (alike.begin - channels.begin),
                            first_visit, buffers);
        });
}

void MaskedWalker::apply(const Binding &binding, Range channels, Range positions,
                         const CoefficientArrays &coefficients, const Turn &turn,
                         Buffers &buffers) const {
    for_each_stretch(
        binding, channels, positions, [&](const Walker *walker, Range alike, Range stretch) {
            if (!walker) return zero_results(*binding.execution, alike, stretch);
            walker->apply(binding, alike, stretch, coefficients + (alike.begin - channels.begin),
                          turn, buffers);
        });
}

void zero_results(const Execution &execution, Range channels, Range positions) {
    const Problem &problem = execution.problem;
    const IndexSpace &space = problem.space;
    channels.end = smaller(channels.end, space.channels.count());
    const Window window{execution.set.copies,
                        {space.channels, channels, {1, 0, 0}},
                        {space.positions, positions, {1, 0, 0}}};
    for (const Operand &output : {problem.data.result, problem.recipe.operand_of(step_store)}) {
        if (void *data = execution.data_of(output)) window.zero(*output.layout, data);
    }
}

}  // namespace bnorm::impl::cpu
