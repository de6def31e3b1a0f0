#include "cpu/driver.hpp"

#include <utility>

#include "common/data_type.hpp"
#include "cpu/block_buffers.hpp"
#include "cpu/exchange.hpp"
#include "cpu/host_storage.hpp"
#include "cpu/phases.hpp"
#include "cpu/strided.hpp"
#include "cpu/threads.hpp"

namespace bnorm::impl::cpu {
namespace {

Geometry geometry_of(const Problem &problem, const Sweep &sweep) {
    Geometry geometry = sweep.geometry();
    geometry.positions = problem.positions.count();
    geometry.element_bytes = size_of(problem.data.src->type);
    geometry.inputs = problem.backward ? 2 : 1;
    geometry.reduces = problem.most_work().reduces;
    return geometry;
}

// Cuts channels into blocks of nearly equal size, none larger than the plan's.
template <class Visit>
void for_each_block(const Plan &plan, Range channels, const Visit &visit) {
    if (length(channels) == 0) return;
    if (length(channels) <= plan.block()) return visit(channels);
    const dim_t blocks = divide_up(length(channels), plan.block());
    for_each_piece(channels,
                   round_up(divide_up(length(channels), blocks), plan.geometry().channel_unit),
                   visit);
}

// `sums_of(chunk, sums)` provides the sums of a chunk. Not inlined, so that `part` has left the
// stack before the coefficients need it.
template <class SumsOf>
[[gnu::noinline]] void merge_chunks(const Plan &plan, const Phases &phases, Range block,
                                    const SumsOf &sums_of, const Sums &total) {
    sums_of(0, total);
    SumsBuffer buffer;
    const Sums part = buffer.as(phases.real());
    for (dim_t chunk = 1; chunk < plan.chunks(); ++chunk) {
        sums_of(chunk, part);
        phases.merge(block, chunk, part, total);
    }
}

// Finds a block's coefficients, and gives them to `use` if the work has any use for them.
template <class Use>
[[gnu::noinline]] void with_coefficients(const Phases &phases, Range block, const Sums &total,
                                         bool writes, const Use &use) {
    CoefficientsBuffer buffer;
    const Coefficients coefficients = buffer.as(phases.real());
    phases.find_coefficients(block, total, coefficients, writes);
    if (phases.work().applies) use(coefficients);
}

// No thread needs another's sums, so each takes a block through all phases while it is in cache.
void run_independently(const Plan &plan, const Split &split, const Phases &phases) {
    run_in_phases(1, split.parts(), [&](int /*phase*/, int part) {
        const Share share = plan.share(split, part);
        SumsBuffer buffer;
        const Sums total = buffer.as(phases.real());
        for_each_block(plan, share.channels, [&](Range block) {
            const auto reduce = [&](dim_t chunk, const Sums &sums) {
                phases.reduce(block, chunk, sums);
            };
            if (phases.work().reduces) merge_chunks(plan, phases, block, reduce, total);
            with_coefficients(phases, block, total, share.chunks.begin == 0,
                              [&](const Coefficients &c) { phases.apply(block, share.chunks, c); });
        });
    });
}

// Threads share channels, so all of them finish each phase before any starts the next.
void run_together(const Plan &plan, const Split &split, const Phases &phases,
                  const Exchange &exchange) {
    enum Phase { reduce, find_coefficients, apply };
    run_in_phases(phases.work().applies ? 3 : 2, split.parts(), [&](int phase, int part) {
        const Share share = plan.share(split, part);
        if (phase == reduce) {
            SumsBuffer buffer;
            const Sums sums = buffer.as(phases.real());
            for (dim_t chunk = share.chunks.begin; chunk < share.chunks.end; ++chunk) {
                for_each_block(plan, share.channels, [&](Range block) {
                    phases.reduce(block, chunk, sums);
                    exchange.move(Exchange::put, chunk, block, sums);
                });
            }
        } else if (phase == find_coefficients) {
            SumsBuffer buffer;
            const Sums total = buffer.as(phases.real());
            for_each_block(plan, plan.channel_part(split.parts(), part), [&](Range block) {
                const auto fetch = [&](dim_t chunk, const Sums &sums) {
                    exchange.move(Exchange::get, chunk, block, sums);
                };
                merge_chunks(plan, phases, block, fetch, total);
                with_coefficients(phases, block, total, true, [&](const Coefficients &c) {
                    exchange.move(Exchange::put, block, c);
                });
            });
        } else {
            CoefficientsBuffer buffer;
            const Coefficients coefficients = buffer.as(phases.real());
            // Backwards, because the chunks that were read last are the ones still in cache.
            for (dim_t chunk = share.chunks.end - 1; chunk >= share.chunks.begin; --chunk) {
                for_each_block(plan, share.channels, [&](Range block) {
                    exchange.move(Exchange::get, block, coefficients);
                    phases.apply(block, {chunk, chunk + 1}, coefficients);
                });
            }
        }
    });
}

}  // namespace

Driver::Driver(const Problem &problem, std::unique_ptr<const Sweep> sweep,
               const ChannelKernels &math, std::shared_ptr<const Driver> parameter_pass)
    : problem_(problem),
      sweep_(std::move(sweep)),
      math_(math),
      parameter_pass_(std::move(parameter_pass)),
      plan_(geometry_of(problem, *sweep_), caches()),
      planned_threads_(available_threads()),
      planned_split_(plan_.split(planned_threads_, true)) {}

// Whatever the thread count is now, so that it may change before execution.
dim_t Driver::scratch_bytes() const {
    const bool exchanges = plan_.geometry().reduces && plan_.chunks() > 1;
    return larger(exchanges ? Exchange(plan_, real_of(problem_), nullptr).bytes() : 0,
                  parameter_pass_ ? parameter_pass_->scratch_bytes() : 0);
}

void Driver::execute(Stream & /*stream*/, const Arguments &args) const {
    if (parameter_pass_) parameter_pass_->run(args);
    run(args);
    if (problem_.fills_padding())
        zero_padding(*problem_.data.result, host_data(problem_.result_in(args)));
}

void Driver::run(const Arguments &args) const {
    const int threads = available_threads();
    const Split split = threads == planned_threads_ ? planned_split_ : plan_.split(threads, true);
    const Phases phases(problem_, plan_, *sweep_, math_, args, plan_.should_stream(split.parts()));
    const Work work = phases.work();
    if (!work.reduces && !work.applies && problem_.phase != bnorm_phase_apply) return;
    if (!work.reduces || split.position_parts == 1) return run_independently(plan_, split, phases);

    // If another execution has the scratchpad, a split that needs none gives the same bits.
    const Memory *scratchpad = args[BNORM_ARG_SCRATCHPAD];
    auto &storage = static_cast<HostStorage &>(*scratchpad->storage);
    if (!storage.try_claim()) return run_independently(plan_, plan_.split(threads, false), phases);
    run_together(plan_, split, phases, Exchange(plan_, phases.real(), host_data(scratchpad)));
    storage.release();
}

}  // namespace bnorm::impl::cpu
