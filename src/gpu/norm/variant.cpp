#include "gpu/norm/variant.hpp"

#include <array>
#include <cstddef>
#include <cstring>

#include "gpu/norm/sides.hpp"
#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {
namespace {

int type_of(const MemoryDesc *md) { return md ? int{md->type} : int{type_none}; }
int type_of(const Operand &operand) { return type_of(operand.layout); }

int form_of(const Reduction &reduction) {
    if (reduction.is_across) return form_parameter_sums;
    return reduction.problem.parameters_follow_positions() ? form_by_position : form_by_channel;
}

size_t first_in_chain(const Recipe &recipe) {
    return recipe.activation().kind == step_none ? 0 : 1;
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

Options options_for(const Reduction &reduction, dim_t lanes, dim_t channels) {
    const Problem &problem = reduction.problem;
    const Recipe &recipe = problem.recipe;
    Options options{};
    options.src = type_of(reduction.layouts.src);
    options.diff_dst = type_of(reduction.layouts.diff_dst);
    options.result = type_of(reduction.layouts.result);
    options.mean = type_of(problem.mean);
    options.variance = type_of(problem.variance);
    options.inv_std = type_of(problem.inv_std);
    if (problem.checks_variances()) options.inv_std = problem.wide ? type_f64 : type_f32;
    options.scale = type_of(problem.scale);
    options.shift = type_of(problem.shift);
    options.gradients = type_of(problem.diff_scale ? problem.diff_scale : problem.diff_shift);
    options.running = type_of(problem.running_mean);
    const auto sides = sides_of(reduction);
    for (int i = 0; i < side_count; ++i) options.sides[i] = type_of(sides[i]);
    options.side_access = side_access_for(reduction, lanes, channels);
    options.sum_rounding = recipe.sum_rounding;
    options.normalized_rounding = recipe.normalized_rounding;
    options.adds_one = recipe.adds_one_to_scale;
    options.has_result_scales = static_cast<bool>(problem.result_scales);
    options.has_extra = reduction.layouts.extra != nullptr;
    options.has_workspace = reduction.layouts.workspace != nullptr;
    options.activation = recipe.activation().kind;
    options.has_chain = recipe.steps.size() > first_in_chain(recipe);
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

Chain chain_of(const Problem &problem) {
    return {problem.recipe.steps, first_in_chain(problem.recipe), problem.space.channels,
            problem.space.positions, problem.wide};
}

bool takes_chain(const Problem &problem, const Variant &variant) {
    return !problem.backward &&
           (variant.options.has_chain != 0 || !is_specialized(problem, variant.view));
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
    if (takes_chain(problem, variant)) {
        // Only the general chain keeps the channels of padding within an operand.
        defines +=
            specializes && !problem.data.src.layout->is_padded()
                ? chain_of(problem).defines(variant.channels, variant.lanes / variant.channels)
                : Chain::general_defines();
    }
    if (!specializes) return defines;
    if (problem.result_scales) defines += exact_division;
    std::string values;
    const OptionList list = list_of(variant.options);
    constexpr size_t first_side = offsetof(Options, sides) / sizeof(int);
    for (size_t i = 0; i < list.size(); ++i)
        values += concat(i == first_side ? "{" : "", list[i],
                         i == first_side + side_count - 1 ? "}," : ",");
    return defines + define("OPTIONS", values);
}

}  // namespace bnorm::impl::gpu
