#include "cpu/rows/driver.hpp"

#include <algorithm>
#include <utility>

#include "cpu/channels/vector_walker.hpp"
#include "cpu/execution/team.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/rows/worker.hpp"

namespace bnorm::impl::cpu {
namespace {

class RowDriver final : public Implementation {
public:
    RowDriver(const Problem &problem, const RowPlan &plan, const KernelSet &set,
              std::unique_ptr<const Walker> careful)
        : problem_(problem),
          plan_(plan),
          careful_(Reduction::along_positions(problem), std::move(careful), set),
          padded_length_(round_up(plan.length, max_lanes)) {}

    // The sums of each chunk, with room to align them.
    dim_t scratch_bytes() const override {
        const bool exchanges = problem_.most_work().sums_parameters && plan_.chunks > 1;
        return exchanges ? (plan_.chunks * 2 * padded_length_ + 8) * size_of(bnorm_f64) : 0;
    }

    void prepare() override { const ThreadMemory ready(parts_for(Threads::usual_count())); }

    void execute(Stream &stream, const Arguments &args) const override {
        const Threads threads(stream);
        const int parts = parts_for(threads.count());
        const Team team(threads, parts);
        Normalizer careful(careful_, args, careful_.plan.reach(parts));
        if (plan_.addition.is_at_home) careful.skip_addition();
        if (!careful.work().sums_parameters) return run_without_sums(team, parts, careful);

        ChannelVectors gradients{};
        gradients.diff_scale = array_of(problem_.diff_scale, args);
        gradients.diff_shift = array_of(problem_.diff_shift, args);
        if (parts > 1) {
            // If another execution has the scratchpad, one thread gives the same bits without it.
            const ScratchClaim claim(args);
            if (claim) return run_together(team, parts, careful, gradients, claim.data());
        }
        run_alone(team, careful, gradients);
    }

private:
    int parts_for(int threads) const { return static_cast<int>(smaller(threads, plan_.chunks)); }

    void run_without_sums(const Team &team, int parts, const Normalizer &careful) const {
        team.run(1, parts, careful.streams(), [&](int /*round*/, int part, Buffers &buffers) {
            const Range chunks = even_part(plan_.chunks, parts, part);
            RowWorker(plan_, careful, buffers)
                .run({plan_.rows_of(chunks.begin).begin, plan_.rows_of(chunks.end - 1).end}, {});
        });
    }

    void run_alone(const Team &team, const Normalizer &careful,
                   const ChannelVectors &gradients) const {
        team.run(1, 1, careful.streams(), [&](int /*round*/, int /*part*/, Buffers &buffers) {
            RowWorker worker(plan_, careful, buffers);
            const Sums total = sums_in(buffers.rows.sums[0].doubles(), 0);
            const Sums part = sums_in(buffers.rows.sums[1].doubles(), 0);
            for (dim_t chunk = 0; chunk < plan_.chunks; ++chunk) {
                run_chunk(worker, chunk, chunk == 0 ? total : part);
                if (chunk > 0) add(part, total, {0, plan_.length});
            }
            write(total, {0, plan_.length}, gradients);
        });
    }

    void run_together(const Team &team, int parts, const Normalizer &careful,
                      const ChannelVectors &gradients, void *scratch) const {
        auto *const sums = static_cast<double *>(align_to_cache_line(scratch));
        const auto merge = [&](Range positions) {
            for (dim_t chunk = 1; chunk < plan_.chunks; ++chunk)
                add(sums_in(sums, chunk), sums_in(sums, 0), positions);
            write(sums_in(sums, 0), positions, gradients);
        };
        // Fewer sums than this are merged sooner than the threads could meet again.
        constexpr dim_t few_sums = 16384;
        const bool merges_alone = plan_.chunks * plan_.length <= few_sums;
        team.run(merges_alone ? 1 : 2, parts, careful.streams(),
                 [&](int round, int part, Buffers &buffers) {
                     if (round == 1) return merge(even_part(plan_.length, parts, part));
                     RowWorker worker(plan_, careful, buffers);
                     const Range chunks = even_part(plan_.chunks, parts, part);
                     // The sums grow in the thread's own memory, where no other's prefetcher takes
                     // them away.
                     const Sums own = sums_in(buffers.rows.sums[0].doubles(), 0);
                     for (dim_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
                         run_chunk(worker, chunk, own);
                         std::copy_n(own.first, 2 * padded_length_, sums_in(sums, chunk).first);
                     }
                 });
        if (merges_alone) merge({0, plan_.length});
    }

    Sums sums_in(double *all, dim_t chunk) const {
        double *first = all + 2 * chunk * padded_length_;
        return {{}, first, first + padded_length_};
    }

    void run_chunk(RowWorker &worker, dim_t chunk, const Sums &sums) const {
        std::fill_n(sums.first, 2 * padded_length_, 0.0);
        worker.run(plan_.rows_of(chunk), sums);
    }

    static void add(const Sums &part, const Sums &total, Range positions) {
#pragma omp simd
        for (dim_t i = positions.begin; i < positions.end; ++i) {
            total.first[i] += part.first[i];
            total.second[i] += part.second[i];
        }
    }

    void write(const Sums &total, Range positions, const ChannelVectors &gradients) const {
        for_each_batch_of(problem_.space.positions, careful_.reduction.position_placement,
                          positions, [&](const Indices &at, dim_t /*done*/) {
                              careful_.set.channels.f32.write_parameter_gradients(
                                  gradients, at,
                                  {{}, total.first + at.first, total.second + at.first});
                          });
    }

    const Problem &problem_;
    RowPlan plan_;
    PlannedReduction careful_;  // For the rows that do not fit the range of f32.
    dim_t padded_length_;
};

}  // namespace

Verdict drive_rows(const Problem &problem, const KernelSet &set) {
    const std::optional<RowPlan> plan = RowPlan::of(problem, set);
    if (!plan) return decline("the channels are not rows");
    return accept<RowDriver>(problem, *plan, set,
                             vector_walker_for(Reduction::along_positions(problem), set));
}

}  // namespace bnorm::impl::cpu
