#include "cpu/driver.hpp"

#include <utility>

#include "common/data_type.hpp"
#include "cpu/exchange.hpp"
#include "cpu/host_storage.hpp"
#include "cpu/phases.hpp"
#include "cpu/threads.hpp"

namespace bnorm::impl::cpu {
namespace {

Geometry geometry_of(const BatchNorm &problem, const Sweep &sweep) {
    Geometry geometry = sweep.geometry();
    geometry.positions = problem.elements_per_channel();
    geometry.element_bytes = size_of(problem.src().type);
    geometry.inputs = problem.is_backward() ? 2 : 1;
    geometry.reduces = problem.needs_sums();
    return geometry;
}

// Cuts channels into blocks of nearly equal size, none larger than the plan's.
template <class Visit>
void for_each_block(const Plan &plan, Range channels, const Visit &visit) {
    if (length(channels) == 0) return;
    if (length(channels) <= plan.block()) return visit(channels);
    const dim_t blocks = divide_up(length(channels), plan.block());
    const dim_t size = round_up(divide_up(length(channels), blocks), plan.geometry().channel_unit);
    for (dim_t begin = channels.begin; begin < channels.end; begin += size) {
        visit(Range{begin, smaller(begin + size, channels.end)});
    }
}

// `sums_of(chunk, sums)` provides the sums of a chunk. Not inlined, so that `part` has left the
// stack before the coefficients need it.
template <class SumsOf>
[[gnu::noinline]] void merge_chunks(const Plan &plan, const Phases &phases, Range block,
                                    const SumsOf &sums_of, Sums &total) {
    if (!plan.geometry().reduces) return;
    sums_of(0, total);
    Sums part;
    for (dim_t chunk = 1; chunk < plan.chunks(); ++chunk) {
        sums_of(chunk, part);
        phases.merge(block, chunk, part, total);
    }
}

// Finds a block's coefficients, and gives them to `use`.
template <class Use>
[[gnu::noinline]] void with_coefficients(const Phases &phases, Range block, Sums &total,
                                         const Use &use) {
    Coefficients coefficients;
    phases.find_coefficients(block, total, coefficients);
    use(coefficients);
}

// No thread needs another's sums, so each takes a block through all phases while it is in cache.
void run_independently(const Plan &plan, const Split &split, const Phases &phases) {
    run_in_phases(1, split.parts(), [&](int /*phase*/, int part) {
        const Share share = plan.share(split, part);
        for_each_block(plan, share.channels, [&](Range block) {
            Sums total;
            const auto reduce = [&](dim_t chunk, Sums &sums) { phases.reduce(block, chunk, sums); };
            merge_chunks(plan, phases, block, reduce, total);
            with_coefficients(phases, block, total,
                              [&](const Coefficients &c) { phases.apply(block, share.chunks, c); });
        });
    });
}

// Threads share channels, so all of them finish each phase before any starts the next.
void run_together(const Plan &plan, const Split &split, const Phases &phases,
                  const Exchange &exchange) {
    enum Phase { reduce, find_coefficients, apply, phase_count };
    run_in_phases(phase_count, split.parts(), [&](int phase, int part) {
        const Share share = plan.share(split, part);
        if (phase == reduce) {
            for (dim_t chunk = share.chunks.begin; chunk < share.chunks.end; ++chunk) {
                for_each_block(plan, share.channels, [&](Range block) {
                    Sums sums;
                    phases.reduce(block, chunk, sums);
                    exchange.put(chunk, block, sums);
                });
            }
        } else if (phase == find_coefficients) {
            for_each_block(plan, plan.channel_part(split.parts(), part), [&](Range block) {
                Sums total;
                const auto fetch = [&](dim_t chunk, Sums &sums) {
                    exchange.get(chunk, block, sums);
                };
                merge_chunks(plan, phases, block, fetch, total);
                with_coefficients(phases, block, total,
                                  [&](const Coefficients &c) { exchange.put(block, c); });
            });
        } else {
            // Backwards, because the chunks that were read last are the ones still in cache.
            for (dim_t chunk = share.chunks.end - 1; chunk >= share.chunks.begin; --chunk) {
                for_each_block(plan, share.channels, [&](Range block) {
                    Coefficients coefficients;
                    exchange.get(block, coefficients);
                    phases.apply(block, {chunk, chunk + 1}, coefficients);
                });
            }
        }
    });
}

}  // namespace

Driver::Driver(const BatchNorm &problem, std::unique_ptr<const Sweep> sweep,
               const ChannelKernels &math)
    : problem_(problem),
      sweep_(std::move(sweep)),
      math_(math),
      plan_(geometry_of(problem, *sweep_), caches()),
      planned_threads_(available_threads()),
      planned_split_(plan_.split(planned_threads_, true)) {}

// Whatever the thread count is now, so that it may change before execution.
dim_t Driver::scratch_bytes() const {
    return plan_.geometry().reduces && plan_.chunks() > 1 ? Exchange::bytes_for(plan_) : 0;
}

void Driver::execute(Stream & /*stream*/, const Arguments &args) const {
    const int threads = available_threads();
    const Split split = threads == planned_threads_ ? planned_split_ : plan_.split(threads, true);
    const Phases phases(problem_, plan_, *sweep_, math_, args, plan_.should_stream(split.parts()));
    if (!plan_.geometry().reduces || split.position_parts == 1) {
        return run_independently(plan_, split, phases);
    }

    // If another execution has the scratchpad, a split that needs none gives the same bits.
    const Memory *scratchpad = args[BNORM_ARG_SCRATCHPAD];
    auto &storage = static_cast<HostStorage &>(*scratchpad->storage);
    if (!storage.try_claim()) return run_independently(plan_, plan_.split(threads, false), phases);
    run_together(plan_, split, phases, Exchange(plan_, host_data(scratchpad)));
    storage.release();
}

}  // namespace bnorm::impl::cpu
