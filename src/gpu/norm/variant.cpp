#include "gpu/norm/variant.hpp"

#include <array>
#include <cstring>

#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {
namespace {

int type_of(const MemoryDesc *md) { return md ? int{md->type} : int{type_none}; }
int type_of(const Operand &operand) { return type_of(operand.layout); }

int form_of(const Reduction &reduction) {
    if (reduction.is_across) return form_parameter_sums;
    return reduction.problem.parameters_follow_positions() ? form_by_position : form_by_channel;
}

using OptionList = std::array<int, sizeof(Options) / sizeof(int)>;

OptionList list_of(const Options &options) {
    OptionList list{};
    std::memcpy(list.data(), &options, sizeof options);
    return list;
}

}  // namespace

bool Variant::operator==(const Variant &other) const {
    return view == other.view && lanes == other.lanes && channels == other.channels &&
           loads == other.loads && group == other.group &&
           list_of(options) == list_of(other.options);
}

Options options_for(const Reduction &reduction) {
    const Problem &problem = reduction.problem;
    const Recipe &recipe = problem.recipe;
    const Fusion fusion(reduction);
    Options options{};
    options.src = type_of(reduction.layouts.src);
    options.diff_dst = type_of(reduction.layouts.diff_dst);
    options.result = type_of(reduction.layouts.result);
    options.mean = type_of(problem.mean);
    options.variance = type_of(problem.variance);
    options.inv_std = type_of(problem.inv_std);
    if (problem.checks_variances()) options.inv_std = problem.wide ? type_f64 : type_f32;
    options.scale = type_of(fusion.affine.scale);
    options.shift = type_of(fusion.affine.shift);
    options.gradients = type_of(problem.diff_scale ? problem.diff_scale : problem.diff_shift);
    options.running = type_of(problem.running_mean);
    options.normalized_rounding = fusion.affine.rounding;
    options.adds_one = recipe.adds_one_to_scale;
    options.quantizes = fusion.quantization.has_value();
    options.has_extra = reduction.layouts.extra != nullptr;
    options.has_workspace = reduction.layouts.workspace != nullptr;
    options.activation = fusion.activation.kind;
    options.lists = fusion.chain.lists();
    options.frozen = recipe.statistics_are_given;
    options.about_zero = recipe.statistics == Statistics::mean_square;
    options.one_step = recipe.statistics == Statistics::raw_moments;
    if (problem.phase != bnorm_phase_all)
        options.summary_use = problem.phase == bnorm_phase_reduce ? summary_written : summary_read;
    options.has_groups = static_cast<bool>(problem.space.groups);
    options.channels_are_scattered = reduction.channel_placement != nullptr;
    return options;
}

dim_t real_bytes(const Problem &problem) { return problem.wide ? sizeof(double) : sizeof(float); }

bool is_specialized(const Problem &problem, int view) {
    return view != view_strided && as_gpu(*problem.engine).specializes();
}

bool takes_chain(const Problem &problem, const Variant &variant) {
    return variant.options.lists != 0 || !is_specialized(problem, variant.view);
}

Defines defines_for(const Reduction &reduction, const Variant &variant) {
    const Problem &problem = reduction.problem;
    const bool specializes = is_specialized(problem, variant.view);
    // A general program for rows also serves scattered ones.
    const bool reaches_far = variant.view == view_strided ||
                             variant.options.rows_are_scattered != 0 ||
                             (variant.options.row_items > 0 && !specializes);
    Defines defines = define("WIDE", problem.wide ? 1 : 0) +
                      define("BACKWARD", problem.backward ? 1 : 0) +
                      define("FORM", form_of(reduction)) + define("VIEW", variant.view) +
                      define("OFFSET", reaches_far ? "long" : "int") +
                      define("LANES", variant.lanes) + define("CHANNELS", variant.channels) +
                      define("LOADS", variant.loads) + define("GROUP", variant.group);
    const Options &options = variant.options;
    const bool may_divide = options.quantizes != 0 || (options.lists >> list_after & 1) != 0;
    if (!problem.backward && (may_divide || !specializes)) defines += exact_division;
    if (!specializes) return defines + Chain::general_defines();
    if (options.lists != 0) {
        defines += Fusion(reduction).chain.unrolled_defines(
            {variant.lanes, variant.channels, problem.data.src.layout->is_padded()});
    }
    std::string values;
    for (const int value : list_of(options)) values += concat(value, ",");
    return defines + define("OPTIONS", values);
}

}  // namespace bnorm::impl::gpu
