#include "cpu/driver.hpp"

#include <algorithm>
#include <utility>

#include "common/data_type.hpp"
#include "cpu/host_storage.hpp"
#include "cpu/schedules.hpp"
#include "cpu/strided.hpp"

namespace bnorm::impl::cpu {
namespace {

// Enough rows for whole flushes of the sums, and no more than stay in cache. Where rows interleave,
// enough to read whole pages. It does not follow the machine, because it decides the roundings.
dim_t rows_per_piece(const Geometry &g) {
    constexpr dim_t piece_elements = 16384;
    constexpr dim_t fewest = 32;
    return std::clamp(round_down(piece_elements / larger(g.channels, 1), fewest),
                      g.interleaved ? fewest : max_block<double>, max_block<double>);
}

Geometry geometry_of(const Problem &problem, const Sweep &sweep) {
    Geometry geometry = sweep.geometry();
    geometry.positions = problem.positions.count();
    geometry.element_bytes = size_of(problem.data.src->type);
    geometry.inputs = problem.backward ? 2 : 1;
    geometry.reduces = problem.most_work().reduces;
    if (problem.kind == Problem::Kind::layer_parameters) geometry.piece = rows_per_piece(geometry);
    return geometry;
}

// Holds the scratchpad of an execution, unless another execution has it.
class Claim {
public:
    explicit Claim(const Memory &scratchpad)
        : scratchpad_(scratchpad),
          storage_(static_cast<HostStorage &>(*scratchpad.storage)),
          held_(storage_.try_claim()) {}
    Claim(const Claim &) = delete;
    Claim &operator=(const Claim &) = delete;
    ~Claim() {
        if (held_) storage_.release();
    }

    explicit operator bool() const { return held_; }
    Exchange exchange_for(const Phases &phases) const {
        return {phases.plan(), phases.real(), host_data(&scratchpad_)};
    }

private:
    const Memory &scratchpad_;
    HostStorage &storage_;
    bool held_;
};

}  // namespace

Driver::Driver(const Problem &problem, std::unique_ptr<const Sweep> sweep,
               const ChannelKernels &math, std::shared_ptr<const Driver> parameter_pass)
    : problem_(problem),
      sweep_(std::move(sweep)),
      math_(math),
      parameter_pass_(std::move(parameter_pass)),
      plan_(geometry_of(problem, *sweep_), caches()),
      planned_threads_(Threads().count()),
      planned_split_(plan_.split(planned_threads_, true)) {}

// Whatever the thread count is now, so that it may change before execution.
dim_t Driver::scratch_bytes() const {
    const auto bytes_for = [&](const Plan &plan) {
        const bool exchanges = plan.geometry().reduces && plan.chunks() > 1;
        return exchanges ? Exchange(plan, real_of(problem_), nullptr).bytes() : 0;
    };
    return larger(bytes_for(plan_), parameter_pass_ ? bytes_for(parameter_pass_->plan_) : 0);
}

void Driver::execute(Stream &stream, const Arguments &args) const {
    const Threads threads(stream);
    const Split split = split_for(threads.count());
    const Phases phases = phases_for(args, split);
    if (parameter_pass_) {
        const Split parameter_split = parameter_pass_->split_for(threads.count());
        const Phases parameters = parameter_pass_->phases_for(args, parameter_split);
        if (run_in_one_sweep(threads, phases, parameters, split, args)) return;
        parameter_pass_->run(threads, parameters, parameter_split, args);
    }
    run(threads, phases, split, args);
    if (problem_.fills_padding())
        zero_padding(*problem_.data.result, host_data(problem_.result_in(args)));
}

Split Driver::split_for(int threads) const {
    return threads == planned_threads_ ? planned_split_ : plan_.split(threads, true);
}

Phases Driver::phases_for(const Arguments &args, const Split &split) const {
    return {problem_, plan_, *sweep_, math_, args, plan_.should_stream(split.parts())};
}

// Returns false, having done nothing, unless the rows of the parameters' chunks keep all threads
// busy.
bool Driver::run_in_one_sweep(const Threads &threads, const Phases &rows, const Phases &parameters,
                              const Split &split, const Arguments &args) const {
    const dim_t chunks = parameters.plan().chunks();
    const bool is_even =
        chunks > 1 && divide_up(chunks, split.parts()) * split.parts() * 4 <= chunks * 5;
    // Blocks of rows start where pieces do, which channels with padding or in blocks cannot.
    const bool cuts_anywhere = problem_.data.src->nblocks == 0;
    if (!is_even || !cuts_anywhere || !rows.work().applies || !parameters.work().reduces)
        return false;
    const Claim claim(*args[BNORM_ARG_SCRATCHPAD]);
    if (claim)
        run_with_parameters(threads, rows, parameters, split.parts(),
                            claim.exchange_for(parameters));
    return static_cast<bool>(claim);
}

void Driver::run(const Threads &threads, const Phases &phases, const Split &split,
                 const Arguments &args) const {
    const Work work = phases.work();
    if (!work.reduces && !work.applies && problem_.phase != bnorm_phase_apply) return;
    if (!work.reduces || split.position_parts == 1)
        return run_independently(threads, phases, split);

    // If another execution has the scratchpad, a split that needs none gives the same bits.
    const Claim claim(*args[BNORM_ARG_SCRATCHPAD]);
    if (!claim) return run_independently(threads, phases, plan_.split(split.parts(), false));
    run_together(threads, phases, split, claim.exchange_for(phases));
}

}  // namespace bnorm::impl::cpu
