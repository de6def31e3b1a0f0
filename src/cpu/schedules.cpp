#include "cpu/schedules.hpp"

#include "cpu/block_buffers.hpp"

namespace bnorm::impl::cpu {
namespace {

// Cuts channels into blocks of nearly equal size, none larger than `most`.
template <class Visit>
void for_each_block(const Plan &plan, dim_t most, Range channels, const Visit &visit) {
    if (length(channels) == 0) return;
    if (length(channels) <= most) return visit(channels);
    const dim_t blocks = divide_up(length(channels), most);
    for_each_piece(channels,
                   round_up(divide_up(length(channels), blocks), plan.geometry().channel_unit),
                   visit);
}

// Not inlined, so that `part` has left the stack before the coefficients need it.
[[gnu::noinline]] void reduce_chunks(const Phases &phases, Range block, const Sums &total) {
    phases.reduce(block, 0, total);
    SumsBuffer buffer;
    const Sums part = buffer.as(phases.real());
    for (dim_t chunk = 1; chunk < phases.plan().chunks(); ++chunk) {
        phases.reduce(block, chunk, part);
        phases.merge(block, chunk, part, total);
    }
}

// The chunks that were read last are the ones still in cache, if not all are.
void apply_backwards(const Phases &phases, Range block, Range chunks,
                     const Coefficients &coefficients) {
    for (dim_t chunk = chunks.end - 1; chunk >= chunks.begin; --chunk) {
        phases.apply(block, {chunk, chunk + 1}, coefficients, 0);
    }
}

[[gnu::noinline]] void finish_block(const Phases &phases, Range block, Range chunks,
                                    const Sums &total) {
    CoefficientsBuffer buffer;
    const Coefficients coefficients = buffer.as(phases.real());
    phases.find_coefficients(block, total, coefficients, chunks.begin == 0);
    if (!phases.work().applies) return;
    if (!phases.work().reduces) return phases.apply(block, chunks, coefficients, 0);
    if (!phases.plan().block_stays_cached())
        return apply_backwards(phases, block, chunks, coefficients);
    phases.apply(block, chunks, coefficients, length(block));
}

void run_blocks(const Phases &phases, const Share &share) {
    SumsBuffer buffer;
    const Sums total = buffer.as(phases.real());
    for_each_block(phases.plan(), phases.plan().block(), share.channels, [&](Range block) {
        if (phases.work().reduces) reduce_chunks(phases, block, total);
        finish_block(phases, block, share.chunks, total);
    });
}

[[gnu::noinline]] void reduce_into(const Exchange &exchange, const Phases &phases,
                                   const Share &share) {
    SumsBuffer buffer;
    const Sums sums = buffer.as(phases.real());
    for (dim_t chunk = share.chunks.begin; chunk < share.chunks.end; ++chunk) {
        for_each_block(phases.plan(), phases.plan().largest_block(), share.channels,
                       [&](Range block) {
                           phases.reduce(block, chunk, sums);
                           copy(sums, exchange.sums(chunk) + block.begin, length(block));
                       });
    }
}

// The channel kernels touch no channel but their own, so they can work in the exchange.
void find_coefficients_in(const Exchange &exchange, const Phases &phases, Range channels) {
    for_each_block(phases.plan(), phases.plan().largest_block(), channels, [&](Range block) {
        const Sums total = exchange.sums(0) + block.begin;
        for (dim_t chunk = 1; chunk < phases.plan().chunks(); ++chunk) {
            phases.merge(block, chunk, exchange.sums(chunk) + block.begin, total);
        }
        phases.find_coefficients(block, total, exchange.coefficients() + block.begin, true);
    });
}

[[gnu::noinline]] void apply_from(const Exchange &exchange, const Phases &phases,
                                  const Share &share) {
    CoefficientsBuffer buffer;
    const Coefficients coefficients = buffer.as(phases.real());
    for (dim_t chunk = share.chunks.end - 1; chunk >= share.chunks.begin; --chunk) {
        for_each_block(phases.plan(), phases.plan().largest_block(), share.channels,
                       [&](Range block) {
                           copy(exchange.coefficients() + block.begin, coefficients, length(block));
                           phases.apply(block, {chunk, chunk + 1}, coefficients, 0);
                       });
    }
}

}  // namespace

void run_independently(const Threads &threads, const Phases &phases, const Split &split) {
    threads.run_in_phases(1, split.parts(), [&](int /*phase*/, int part) {
        run_blocks(phases, phases.plan().share(split, part));
    });
}

// A wave's last phase and the next one's first need no barrier between them.
void run_together(const Threads &threads, const Phases &phases, const Split &split,
                  const Exchange &exchange) {
    const Plan &plan = phases.plan();
    const int steps = static_cast<int>(2 * split.waves) + (phases.work().applies ? 1 : 0);
    threads.run_in_phases(steps, split.parts(), [&](int step, int part) {
        const Share whole = plan.share(split, part);
        const auto share_in = [&](dim_t wave) {
            return Share{plan.part_of(whole.channels, split.waves, wave), whole.chunks};
        };
        const dim_t wave = step / 2;
        if (step % 2 == 1) {
            return find_coefficients_in(exchange, phases,
                                        plan.part_of(share_in(wave).channels, split.position_parts,
                                                     part / split.channel_parts));
        }
        if (wave > 0 && phases.work().applies) apply_from(exchange, phases, share_in(wave - 1));
        if (wave < split.waves) reduce_into(exchange, phases, share_in(wave));
    });
}

void run_with_parameters(const Threads &threads, const Phases &rows, const Phases &parameters,
                         int parts, const Exchange &exchange) {
    const Plan &plan = parameters.plan();
    const Range columns{0, plan.geometry().channels};
    threads.run_in_phases(2, parts, [&](int phase, int part) {
        if (phase == 1)
            return find_coefficients_in(exchange, parameters, plan.part_of(columns, parts, part));
        const Range chunks = even_part(plan.chunks(), parts, part);
        for (dim_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
            const Sums sums = exchange.sums(chunk);
            parameters.clear(columns, sums);
            for_each_piece(
                plan.positions_of({chunk, chunk + 1}), plan.geometry().piece, [&](Range piece) {
                    for_each_block(plan, plan.largest_block(), columns, [&](Range block) {
                        parameters.add_gradients(block, piece, sums + block.begin);
                    });
                    run_blocks(rows, {piece, {0, rows.plan().chunks()}});
                });
        }
    });
}

}  // namespace bnorm::impl::cpu
