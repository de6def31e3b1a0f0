#include "cpu/rows/driver.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/channels/vector_walker.hpp"
#include "cpu/execution/driver.hpp"
#include "cpu/execution/ordered_sums.hpp"
#include "cpu/platform/scratch.hpp"
#include "cpu/rows/lone_rows.hpp"
#include "cpu/rows/worker.hpp"

namespace bnorm::impl::cpu {
namespace {

// What is left to do for a row once the adder has written it to the stash.
Problem after_stashing(Problem problem, const Operand &stash) {
    if (!stash) return problem;
    problem.data.src.slot = stash.slot;
    problem.recipe.before.clear();
    return problem;
}

class RowDriver final : public Driver {
public:
    RowDriver(const Problem &problem, RowPlan plan, const KernelSet &set)
        : Driver(problem),
          lone_(LoneRows::of(problem, plan)),
          plan_(std::move(plan)),
          problem_(after_stashing(problem, plan_.fusion.stash)),
          fallback_(Reduction::along_positions(problem_),
                    vector_walker_for(Reduction::along_positions(problem_), set), set),
          sums_(plan_.chunks, plan_.length) {}

    dim_t scratch_bytes() const override {
        const bool shares = problem_.most_work().sums_parameters && plan_.chunks > 1;
        return shares ? Scratch::with_alignment(sums_.bytes()) : 0;
    }

    void prepare() override { const ThreadMemory ready(Threads::usually_up_to(plan_.chunks)); }

private:
    [[gnu::hot]] void run(const Threads &threads, const Arguments &args) const override {
        if (!lone_.take(args)) return run_batches(threads, args, 0);
        if (!threads.leads()) return;
        if (const std::optional<dim_t> first = lone_.run(args))
            run_batches(Threads(Part{0, 1}), args, *first);
    }

    [[gnu::noinline]] void run_batches(const Threads &threads, const Arguments &args,
                                       dim_t first) const {
        const dim_t rows = problem_.extent_in(args).channels;
        const int parts = threads.up_to(
            *problem_.batch ? count_row_chunks(rows, plan_.length, false) : plan_.chunks);
        const Team team(threads, parts);
        const Execution execution(fallback_.reduction, fallback_.set, args,
                                  fallback_.plan.without(plan_.rows - rows, 0).reach(parts));
        if (execution.work.sums_parameters) return run_with_sums(team, parts, execution);
        execution.zero_stored_padding();
        team.run(1, parts, execution.streams(), [&](int /*round*/, int part, Buffers &buffers) {
            const Range own = even_part(rows - first, parts, part);
            run_rows(plan_, fallback_, execution, {first + own.begin, first + own.end}, {},
                     buffers);
        });
    }

    void run_with_sums(const Team &team, int parts, const Execution &execution) const {
        const dim_t length = plan_.length;
        const bool shares = plan_.chunks > 1;
        const Scratch scratch(shares ? sums_.bytes() : 0, execution.args[BNORM_ARG_SCRATCHPAD]);
        const OrderedSums sums = sums_.in(scratch.data());
        team.run(1, parts, execution.streams(), [&](int /*round*/, int part, Buffers &buffers) {
            // A term grows in the thread's own memory, where no other's prefetcher takes it away.
            const dim_t padded = round_up(length, max_lanes);
            const Sums own{{}, buffers.rows.sums.doubles(), buffers.rows.sums.doubles() + padded};
            const Range chunks = even_part(plan_.chunks, parts, part);
            for (dim_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
                clear(own, padded);
                run_rows(plan_, fallback_, execution, plan_.rows_of(chunk), own, buffers);
                if (!shares) return execution.write_parameter_gradients({0, length}, own);
                std::copy_n(own.first, length, sums.term(chunk).first);
                std::copy_n(own.second, length, sums.term(chunk).second);
            }
        });
        if (!shares) return;
        sums.add_up(team, parts, [&](Range positions, const Sums &totals) {
            execution.write_parameter_gradients(positions, totals);
        });
    }

    LoneRows lone_;
    RowPlan plan_;
    Problem problem_;
    PlannedReduction fallback_;
    OrderedSums sums_;  // Of the parameters' gradients.
};

}  // namespace

Verdict drive_rows(const Problem &problem, const KernelSet &set) {
    std::optional<RowPlan> plan = RowPlan::of(problem, set);
    if (!plan) return decline("the channels are not rows");
    return accept<RowDriver>(problem, std::move(*plan), set);
}

}  // namespace bnorm::impl::cpu
