#include "cpu/channels/schedules.hpp"

#include "cpu/channels/exchange.hpp"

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

// The same within a thread's buffers, which a group may outgrow.
template <class Visit>
void for_each_call(const Plan &plan, Range channels, const Visit &visit) {
    for_each_block(plan, plan.largest_block(), channels,
                   [&](Range block) { for_each_piece(block, plan.geometry().call_limit, visit); });
}

void reduce_chunks(const Phases &phases, const Turn &turn, const Sums &total, Buffers &buffers) {
    phases.reduce(turn.block, 0, total, turn, buffers);
    const Sums part = buffers.chunk.as(phases.real());
    for (dim_t chunk = 1; chunk < phases.plan().chunks(); ++chunk) {
        phases.reduce(turn.block, chunk, part, turn, buffers);
        phases.merge(turn.block, chunk, part, total);
    }
}

void apply_chunks(const Phases &phases, const Turn &turn, Range chunks,
                  const CoefficientArrays &coefficients, Buffers &buffers) {
    if (!phases.work().reduces || phases.plan().block_stays_cached())
        return phases.apply(turn.block, chunks, coefficients, turn, buffers);
    // The chunks that were read last are the ones still in cache.
    for (dim_t chunk = chunks.end - 1; chunk >= chunks.begin; --chunk)
        phases.apply(turn.block, {chunk, chunk + 1}, coefficients, turn, buffers);
}

// A prefetch past the end of a tensor would walk the page tables for every line, so the last block
// fetches nothing.
void run_blocks(const Phases &phases, const Share &share, Buffers &buffers) {
    const Plan &plan = phases.plan();
    const Sums total = buffers.total.as(phases.real());
    const CoefficientArrays coefficients = buffers.coefficients.as(phases.real());
    const bool stays_cached = phases.work().reduces && plan.block_stays_cached();
    bool trails = false;
    for_each_block(plan, plan.block(), share.channels, [&](Range block) {
        const dim_t next =
            stays_cached ? smaller(length(block), share.channels.end - block.end) : 0;
        const Turn turn{block, trails ? &coefficients : nullptr,
                        plan.fetches_next_block() ? next : 0};
        if (phases.work().reduces) reduce_chunks(phases, turn, total, buffers);
        phases.finish(block, total, coefficients, share.chunks.begin == 0);
        if (phases.planned().quantization) phases.find_scales(block, coefficients, buffers);
        trails = next == length(block) && phases.may_trail();
        if (phases.work().applies && !trails)
            apply_chunks(phases, turn, share.chunks, coefficients, buffers);
    });
}

void reduce_into(const Exchange &exchange, const Phases &phases, const Share &share,
                 Buffers &buffers) {
    const Sums sums = buffers.chunk.as(phases.real());
    for (dim_t chunk = share.chunks.begin; chunk < share.chunks.end; ++chunk) {
        for_each_call(phases.plan(), share.channels, [&](Range block) {
            phases.reduce(block, chunk, sums, {}, buffers);
            copy(sums, exchange.sums(chunk) + block.begin, length(block));
        });
    }
}

// The channel kernels touch no channel but their own, so they can work in the exchange.
void finish_in(const Exchange &exchange, const Phases &phases, Range channels) {
    for_each_block(phases.plan(), phases.plan().largest_block(), channels, [&](Range block) {
        const Sums total = exchange.sums(0) + block.begin;
        for (dim_t chunk = 1; chunk < phases.plan().chunks(); ++chunk) {
            phases.merge(block, chunk, exchange.sums(chunk) + block.begin, total);
        }
        phases.finish(block, total, exchange.coefficients() + block.begin, true);
    });
}

void apply_from(const Exchange &exchange, const Phases &phases, const Share &share,
                Buffers &buffers) {
    const CoefficientArrays coefficients = buffers.coefficients.as(phases.real());
    for (dim_t chunk = share.chunks.end - 1; chunk >= share.chunks.begin; --chunk) {
        for_each_call(phases.plan(), share.channels, [&](Range block) {
            copy(exchange.coefficients() + block.begin, coefficients, length(block));
            phases.apply(block, {chunk, chunk + 1}, coefficients, {}, buffers);
        });
    }
}

// No thread needs another's sums, so each takes a block through all phases while it is in cache.
void run_independently(const Team &team, const Phases &phases, const Split &split) {
    team.run(1, split.parts(), phases.streams(), [&](int /*round*/, int part, Buffers &buffers) {
        run_blocks(phases, phases.plan().share(split, part), buffers);
    });
}

// Threads share channels, so all of them finish each phase of a wave before any starts the next.
// A wave's last phase and the next one's first need no barrier between them.
void run_together(const Team &team, const Phases &phases, const Split &split,
                  const Exchange &exchange) {
    const Plan &plan = phases.plan();
    const int rounds = static_cast<int>(2 * split.waves) + (phases.work().applies ? 1 : 0);
    team.run(rounds, split.parts(), phases.streams(), [&](int round, int part, Buffers &buffers) {
        const Share whole = plan.share(split, part);
        const auto share_in = [&](dim_t wave) {
            return Share{plan.part_of(whole.channels, split.waves, wave), whole.chunks};
        };
        const dim_t wave = round / 2;
        if (round % 2 == 1) {
            return finish_in(exchange, phases,
                             plan.part_of(share_in(wave).channels, split.position_parts,
                                          part / split.channel_parts));
        }
        if (wave > 0 && phases.work().applies)
            apply_from(exchange, phases, share_in(wave - 1), buffers);
        if (wave < split.waves) reduce_into(exchange, phases, share_in(wave), buffers);
    });
}

}  // namespace

void run_channels(const Phases &phases, Range channels, Buffers &buffers) {
    run_blocks(phases, {channels, {0, phases.plan().chunks()}}, buffers);
}

void run_reduction(const Team &team, const Phases &phases, const Split &split, void *scratch) {
    if (phases.work().reduces && phases.planned().exchanges(split.position_parts))
        return run_together(team, phases, split, {phases.plan(), phases.real(), scratch});
    run_independently(team, phases, split);
}

void run_with_parameters(const Team &team, const Normalizer &normalizer,
                         const ParameterSums &parameters, int parts, const OrderedSums &sums) {
    const Plan &plan = parameters.plan();
    const Range all{0, sums.width()};
    team.run(1, parts, normalizer.streams(), [&](int /*round*/, int part, Buffers &buffers) {
        const Range chunks = even_part(plan.chunks(), parts, part);
        for (dim_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
            clear(sums.term(chunk), sums.width());
            for_each_piece(
                plan.positions_of({chunk, chunk + 1}), parameters.piece_size(), [&](Range piece) {
                    for_each_block(plan, plan.largest_block(), all, [&](Range block) {
                        parameters.add_piece(block, piece, sums.term(chunk, block.begin), buffers);
                    });
                    run_channels(normalizer, piece, buffers);
                });
        }
    });
    sums.add_up(team, parts,
                [&](Range some, const Sums &totals) { parameters.finish(some, totals, {}, true); });
}

}  // namespace bnorm::impl::cpu
