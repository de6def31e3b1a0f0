#include "gpu/norm/binding.hpp"

#include <tuple>

#include "common/base/error.hpp"

namespace bnorm::impl::gpu {
namespace {

constexpr dim_t pack_alignment = 16;

dim_t past_alignment(const Argument &argument) {
    return static_cast<dim_t>(argument.begin % pack_alignment);
}

}  // namespace

// With room to align it.
dim_t inverse_sd_bytes(const Problem &problem) {
    if (!problem.checks_variances()) return 0;
    return pack_alignment +
           round_up(problem.variance.layout->extent() * real_bytes(problem), pack_alignment);
}

Scratch::Scratch(const Problem &problem, dim_t channels, dim_t parts, dim_t columns)
    : group_statistics(channels * coefficient_fields * real_bytes(problem)),
      partial_sums(round_up(
          group_statistics + (problem.space.groups ? 2 * channels * real_bytes(problem) : 0),
          pack_alignment)),
      part_count(parts),
      plane_columns(round_up(columns, pack_alignment)),
      part_bytes(plane_columns *
                 ((problem.backward && !problem.mask ? gradient_fields : moment_fields) *
                      real_bytes(problem) +
                  1)),
      bytes(pack_alignment + partial_sums + parts * part_bytes) {}

Command::Command(const Reduction &reduction, const Mapping &mapping, const Scratch &scratch)
    : takes_chain(gpu::takes_chain(reduction.problem, mapping.variant)) {
    const Problem &problem = reduction.problem;
    const auto placement = [&](Role role) {
        return Placement{0, mapping.outer_stride[role], mapping.run_stride[role]};
    };
    launch.options = mapping.variant.options;
    launch.flat = mapping.flat;
    launch.src = placement(Role::src);
    launch.diff_dst = placement(Role::diff_dst);
    launch.result = placement(Role::result);
    launch.workspace = placement(Role::workspace);
    launch.channels = reduction.channels.count();
    launch.count = reduction.positions.count();
    launch.workspace_bits = reduction.layouts.workspace ? reduction.layouts.workspace->extent() : 0;
    launch.group_size = problem.space.groups.size;
    launch.sample_channels = problem.space.groups.sample_channels;
    launch.group_statistics = scratch.group_statistics;
    launch.parts = divisor_of(larger(scratch.part_count, 1));
    launch.partial_sums = scratch.partial_sums;
    launch.part_bytes = scratch.part_bytes;
    launch.plane_columns = scratch.plane_columns;
    launch.units_per_run = divisor_of(mapping.units_per_run);
    launch.stop_stride = static_cast<int>(mapping.stop_stride);
    launch.unbiased = problem.recipe.running_variance_is_unbiased;

    const Fusion fusion(reduction);
    const Formula &activation = fusion.activation;
    if (fusion.quantization) launch.quantization = quantization_of(fusion.quantization->formula);
    launch.epsilon = bits_of(problem.recipe.epsilon, problem.wide);
    launch.share =
        bits_of(1 / static_cast<double>(larger(launch.count * launch.group_size, 1)), problem.wide);
    launch.alpha = bits_of(activation.alpha, problem.wide);
    launch.beta = bits_of(activation.beta, problem.wide);
    launch.limit = bits_of(activation.limit, problem.wide);
    if (problem.checks_variances())
        launch.smallest_variance = bits_of(problem.smallest_variance(), problem.wide);
    launch.running_limit = bits_of(problem.running_limit(), problem.wide);
}

void Command::set_grid(const Grid &chosen) {
    grid = chosen;
    launch.tiling = {grid.units,
                     grid.outers,
                     grid.inners,
                     divisor_of(grid.tiles()),
                     divisor_of(grid.parts_per_run()),
                     divisor_of(grid.part_inners),
                     divisor_of(grid.rows_are_adjacent ? grid.rows : grid.columns),
                     static_cast<int>(grid.part_outers),
                     static_cast<int>(grid.columns),
                     static_cast<int>(grid.rows),
                     grid.rows_are_adjacent};
    group = grid.group();
}

// The samples are the outermost of the units, or else of the stops. Only a flat row holds several.
Command Command::sliced(const Problem &problem, const Arguments &slice) const {
    const dim_t planned = problem.batch->planned_samples();
    Command command = *this;
    Grid part = grid;
    dim_t &outermost = problem.sample.channels > 0 ? part.units
                       : part.outers > 1           ? part.outers
                                                   : part.inners;
    const dim_t columns = outermost * launch.flat.last_columns / planned * slice.samples();
    if (columns > 0)
        command.launch.flat.last_columns =
            static_cast<int>((columns - 1) % launch.flat.last_columns + 1);
    outermost = divide_up(outermost * slice.samples(), planned);
    command.set_grid(part);
    command.group = group;
    const Extent extent = problem.extent_in(slice);
    command.launch.channels = extent.channels;
    command.launch.count = extent.positions;
    return command;
}

// Only a buffer over the host's memory can fail this, or a slice in an open batch.
void check_alignment(const Problem &problem, const Chain &chain, const Arguments &args) {
    const auto check = [&](const Operand &operand) {
        const Argument *tensor = operand.in(args);
        if (tensor == nullptr || operand.is_from_attribute()) return;
        require(tensor->memory->storage->place().address % pack_alignment == 0,
                ArgumentName{argument_ids[operand.slot].id},
                " is a cl_mem over misaligned host memory; it must be aligned to 16 bytes");
        require((tensor->md->offset - operand.layout->offset) % 4 == 0,
                ArgumentName{argument_ids[operand.slot].id}, " has the offset ", tensor->md->offset,
                "; on a GPU it must be a multiple of 4 past that of its descriptor");
    };
    for (const Role role : {Role::src, Role::diff_dst, Role::result, Role::extra})
        check(problem.data[role]);
    for (const Operand &operand : chain.operands()) check(operand);
}

OwnedBuffer upload_layouts(const Reduction &reduction) {
    Layouts layouts = layouts_of(reduction);
    return create<OwnedBuffer>(cl().CreateBuffer, "clCreateBuffer",
                               as_gpu(*reduction.problem.engine).context(),
                               CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof layouts, &layouts);
}

Binding::Binding(const Problem &problem, const Arguments &args, const Argument *scratchpad,
                 cl_mem layouts, const Fusion &fusion)
    : problem_(problem),
      args_(args),
      chain_(fusion.chain),
      batch_weight_(bits_of(batch_weight_in(args), problem.wide)) {
    const auto vector = [&](Long &start, const Operand &operand) {
        const Argument *values = operand.in(args);
        if (values) start = values->start();
        if (values && past_alignment(*values) != 0) vectors_are_aligned_ = false;
        return buffer_of(values);
    };
    if (scratchpad)
        scratch_start_ = scratchpad->start() + pack_alignment - past_alignment(*scratchpad);
    if (problem.checks_variances()) starts_.inv_std = scratch_start_;
    scratch_start_ += inverse_sd_bytes(problem);
    const PerTensor<Operand> &data = problem.data;
    const Argument *workspace = data.workspace.in(args);
    buffers_ = {buffer_of(data.src.in(args)),
                buffer_of(data.diff_dst.in(args)),
                buffer_of(data.result.in(args)),
                buffer_of(data.extra.in(args)),
                buffer_of(workspace),
                buffer_of(scratchpad),
                layouts,
                vector(starts_.mean, problem.mean),
                vector(starts_.variance, problem.variance),
                problem.checks_variances() ? buffer_of(scratchpad)
                                           : vector(starts_.inv_std, problem.inv_std),
                vector(starts_.scale, fusion.affine.scale),
                vector(starts_.shift, fusion.affine.shift),
                vector(starts_.diff_scale, problem.diff_scale),
                vector(starts_.diff_shift, problem.diff_shift),
                vector(starts_.running_mean, problem.running_mean),
                vector(starts_.running_variance, problem.running_variance),
                vector(starts_.summary, problem.summary),
                vector(starts_.quantized_by, problem.recipe.operand_of(step_quantize))};
    for (const Role role : {Role::src, Role::diff_dst, Role::result})
        first_[role] = first_element_of(data[role].in(args));
    if (workspace) first_.workspace = 8 * workspace->start();
}

void Binding::enqueue(Submission &submission, const Command &command) const {
    if (*problem_.batch) return launch(submission, command.sliced(problem_, args_));
    launch(submission, command);
}

void Binding::launch(Submission &submission, const Command &command) const {
    // OpenCL promises a kernel 1024 bytes of arguments.
    static_assert(sizeof(Launch) + sizeof(buffers_) + sizeof(OperandStarts) +
                      (max_step_operands + 1) * sizeof(cl_mem) <=
                  1024);
    Launch launch = command.launch;
    launch.starts = starts_;
    launch.src.start = first_.src;
    launch.diff_dst.start = first_.diff_dst;
    launch.result.start = first_.result;
    launch.workspace.start = first_.workspace;
    launch.coefficients = scratch_start_;
    launch.group_statistics += scratch_start_;
    launch.partial_sums += scratch_start_;
    launch.batch_weight = batch_weight_;
    launch.vectors_are_aligned = vectors_are_aligned_;
    std::apply(
        [&](auto... buffers) {
            if (command.takes_chain)
                return chain_.launch(submission, *command.kernel, command.grid.groups(),
                                     command.group, args_, launch, buffers...);
            submission.launch(*command.kernel, command.grid.groups(), command.group, launch,
                              buffers...);
        },
        buffers_);
}

}  // namespace bnorm::impl::gpu
