// Seeded random choices of problems.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <random>

#include "catch.hpp"
#include "problem.hpp"

namespace test {

// For GENERATE. Emulators and sanitizers are slow, so with BNORM_TEST_QUARTER from 0 to 3 a run
// takes only that quarter of the seeds.
inline auto seeds(unsigned begin, unsigned end) {
    const char *quarter = std::getenv("BNORM_TEST_QUARTER");
    return Catch::Generators::range(begin + (quarter ? std::atoi(quarter) : 0), end,
                                    quarter ? 4U : 1U);
}

class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed) {}

    int64_t roll(int64_t low, int64_t high) {
        return low + static_cast<int64_t>(random_() % (high - low + 1));
    }
    bool one_in(int n) { return roll(1, n) == 1; }

    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[roll(0, static_cast<int64_t>(choices.size()) - 1)];
    }

    Type type() { return pick({Type::f32, Type::bf16, Type::f16}); }
    Layout layout() {
        return pick({Layout::plain, Layout::channels_last, Layout::blocked8, Layout::blocked16});
    }

    Dims dims(int64_t rank, int64_t max_elements) {
        Dims dims{pick<int64_t>({1, 2, 3, roll(4, 40), roll(40, 300)}),
                  pick<int64_t>({1, 2, 3, 8, 16, roll(4, 70), roll(70, 600)})};
        while (static_cast<int64_t>(dims.size()) < rank) {
            dims.push_back(pick<int64_t>({1, 2, 7, roll(3, 16), roll(16, 70)}));
        }
        while (count_of(dims) > max_elements) {
            int64_t &size = dims[roll(0, rank - 1)];
            size = (size + 1) / 2;
        }
        return dims;
    }

    // Any order of axes, with gaps and an offset.
    Desc strided(const Dims &dims, Type type) {
        std::vector<size_t> order(dims.size());
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), random_);
        Dims parent(dims.size());
        Dims offsets(dims.size());
        Dims strides(dims.size());
        int64_t stride = one_in(4) ? 2 : 1;
        for (const size_t axis : order) {
            offsets[axis] = one_in(4) ? 1 : 0;
            parent[axis] = dims[axis] + offsets[axis];
            strides[axis] = stride;
            stride *= parent[axis];
        }
        return Desc(parent, type, strides).submemory_desc(dims, offsets);
    }

    // One or two axes in blocks, with the others in any order, with gaps and an offset.
    Desc blocked(const Dims &dims, Type type) {
        Dims order(dims.size());
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), random_);
        const Dims axes = one_in(2) ? Dims{1} : Dims(order.begin(), order.begin() + roll(1, 2));
        Dims sizes;
        Dims outer = dims;
        for (const int64_t axis : axes) {
            sizes.push_back(int64_t{1} << roll(1, axes.size() == 1 ? 6 : 3));
            outer[axis] = (dims[axis] + sizes.back() - 1) / sizes.back();
        }
        std::shuffle(order.begin(), order.end(), random_);
        Dims strides(dims.size());
        int64_t stride = count_of(sizes);
        for (const int64_t axis : order) {
            strides[axis] = stride + (one_in(4) ? roll(1, 5) : 0);
            stride = strides[axis] * outer[axis];
        }
        return Desc::with_blocks(dims, type, strides, sizes, axes, one_in(2) ? roll(1, 9) : 0);
    }

    // A box inside a larger plain or channels-last tensor.
    Desc window(const Dims &dims, Type type) {
        Dims parent = dims;
        Dims offsets(dims.size());
        for (size_t axis = 0; axis < dims.size(); ++axis) {
            if (one_in(2)) continue;
            offsets[axis] = roll(0, 2);
            parent[axis] += offsets[axis] + roll(0, 3);
        }
        return describe(parent, type, pick({Layout::plain, Layout::channels_last}))
            .submemory_desc(dims, offsets);
    }

    void choose_options(Problem &problem) {
        problem.pass = pick({Pass::forward_inference, Pass::forward_training, Pass::backward,
                             Pass::backward, Pass::backward_data});
        for (const Flags flag : {Flags::use_scale, Flags::use_shift}) {
            problem.flags |= maybe(flag);
        }
        for (const Flags flag :
             {Flags::use_global_stats, Flags::fuse_norm_relu, Flags::fuse_norm_add_relu}) {
            problem.flags |= one_in(4) ? flag : Flags::none;
        }
        if (!problem.is_backward() && one_in(3)) {
            problem.post_op = leaky_relu(pick({0.0F, 0.1F, -0.5F}));
        }
        problem.epsilon = pick({1e-5F, 1e-3F, 0.0625F});
        problem.user_scratchpad = one_in(3);
        problem.in_place =
            problem.src == problem.dst && problem.diff_src == problem.diff_dst && one_in(3);
    }

    // A dense problem with the usual options.
    Problem problem(const Dims &dims) {
        const Type data_type = type();
        Problem problem(describe(dims, data_type, layout()));
        choose_options(problem);
        return problem;
    }

    void choose_running_statistics(Problem &problem) {
        if (problem.pass != Pass::forward_inference && !problem.has(Flags::use_global_stats) &&
            one_in(2)) {
            problem.flags |= Flags::update_running_stats | maybe(Flags::unbiased_running_variance);
            problem.flags |= maybe(Flags::keep_running_stats_finite);
            problem.batch_weight = pick({0.125, 0.5, 1.0});
        }
    }

    // Adds the options that batch normalization has beyond oneDNN's.
    void choose_extras(Problem &problem) {
        choose_running_statistics(problem);
        problem.flags |= maybe(Flags::use_inv_std);
        problem.flags |= one_in(3) ? Flags::fuse_norm_add : Flags::none;
        if (one_in(2))
            problem.post_op = pick({leaky_relu(0.2F), relu6(), clip(-0.5F, 1), clip(0.25F, 2)});
        for (Type *parameter :
             {&problem.scale_shift_type, &problem.stats_type, &problem.running_type}) {
            if (one_in(3)) *parameter = type();
        }
        choose_gradients(problem);
    }

    // Leaves out some, but never all.
    void choose_gradients(Problem &problem) {
        if (!problem.is_backward() || !one_in(3)) return;
        std::vector<int> gradients{BNORM_ARG_DIFF_SRC};
        if (problem.has(Flags::use_scale)) gradients.push_back(BNORM_ARG_DIFF_SCALE);
        if (problem.has(Flags::use_shift)) gradients.push_back(BNORM_ARG_DIFF_SHIFT);
        if (problem.adds_residual()) gradients.push_back(BNORM_ARG_DIFF_SRC_1);
        std::shuffle(gradients.begin(), gradients.end(), random_);
        problem.left_out.insert(gradients.begin() + roll(1, static_cast<int64_t>(gradients.size())),
                                gradients.end());
    }

    // Makes src f64, or gives the other tensors types of their own, or neither.
    void choose_types(Problem &problem, Layout data_layout) {
        const Dims dims = problem.src.get_dims();
        const int64_t choice = roll(0, 3);
        if (choice == 0)
            problem.src = problem.dst = problem.diff_dst = problem.diff_src =
                describe(dims, Type::f64, data_layout);
        if (choice == 0 && one_in(2)) problem.epsilon = 1e-5;
        if (choice > 1 || (choice == 0 && !one_in(4))) return;
        for (Desc *md : {&problem.dst, &problem.diff_dst, &problem.diff_src})
            *md = describe(dims, type(), data_layout);
        problem.in_place = false;
    }

    void choose_layer_options(Problem &problem) {
        problem.pass =
            pick({Pass::forward_inference, Pass::forward_training, Pass::backward, Pass::backward});
        problem.flags = Flags::none;
        for (const Flags flag : {Flags::use_scale, Flags::use_shift})
            problem.flags |= one_in(4) ? Flags::none : flag;
        for (const Flags flag : {Flags::use_global_stats, Flags::rms_norm, Flags::use_inv_std}) {
            problem.flags |= one_in(4) ? flag : Flags::none;
        }
        if (one_in(3)) problem.scale_shift_type = type();
        if (!problem.is_backward() && one_in(4))
            problem.post_op = pick({leaky_relu(0), leaky_relu(0.1F), relu6()});
        problem.user_scratchpad = one_in(3);
        problem.in_place =
            problem.src == problem.dst && problem.diff_src == problem.diff_dst && one_in(3);
        choose_gradients(problem);
    }

    void choose_group_options(Problem &problem) {
        const int64_t channels = problem.src.get_dims()[1];
        problem.groups = pick<int64_t>({1, channels, roll(1, channels), roll(1, channels)});
        while (channels % problem.groups != 0) --problem.groups;
        choose_layer_options(problem);
        problem.flags &= ~Flags::rms_norm;
        choose_running_statistics(problem);
        if (one_in(4)) problem.stats_type = type();
    }

    template <class T>
    const T &pick_from(const std::vector<T> &choices) {
        return choices[roll(0, static_cast<int64_t>(choices.size()) - 1)];
    }

    // A tensor that broadcasts to `dims`.
    Desc operand(Dims dims, Type type) {
        const int64_t odds = roll(1, 3);
        for (int64_t &size : dims) size = roll(0, 3) < odds ? 1 : size;
        return one_in(3) ? strided(dims, type) : describe(dims, type, layout());
    }

    // An activation to train through, or a chain of post-ops with scales and 8-bit types.
    void choose_steps(Problem &problem) {
        if (problem.is_backward()) {
            if (!problem.fuses_relu() && !problem.adds_residual())
                problem.post_op = pick_from(activations_with_gradients());
            return;
        }
        const Dims dims = problem.src.get_dims();
        for (int64_t left = roll(0, 3); left > 0; --left) {
            const auto algorithm =
                static_cast<Algorithm>(one_in(2) ? roll(bnorm_binary_add, bnorm_binary_mul)
                                                 : roll(bnorm_binary_add, bnorm_binary_select));
            const Type own = pick({Type::f32, type(), Type::s8, Type::u8, Type::s32});
            PostOp op = binary(algorithm, operand(dims, own));
            if (algorithm == Algorithm::binary_select) op.src2 = operand(dims, Type::s8);
            if (dims.size() > 1 && one_in(8)) op = prelu(op.src1.get_dims());
            problem.more_post_ops.push_back(one_in(3) ? pick_from(all_activations()) : op);
        }
        if (!problem.layer && problem.groups == 0) return;
        for (const auto &[argument, md] :
             {std::pair(BNORM_ARG_SRC, &problem.src), std::pair(BNORM_ARG_DST, &problem.dst)}) {
            // Tests give f64 to src whenever they give it to dst.
            if (!one_in(3) || md->get_data_type() == Type::f64) continue;
            const Type bytes = pick({Type::s8, Type::u8, Type::f8_e4m3, Type::f8_e5m2});
            *md = md->get_inner_nblks() > 0 ? describe(dims, bytes, layout())
                                            : Desc(dims, bytes, md->get_strides());
            problem.scaled.insert(argument);
            problem.in_place = false;
        }
    }

    void choose_residual(Problem &problem) {
        const Dims dims = problem.src.get_dims();
        const auto some_type = [&] { return one_in(3) ? type() : problem.src.get_data_type(); };
        problem.residual = one_in(2) ? problem.src : operand(dims, some_type());
        Dims row(dims.size(), 1);
        row.back() = dims.back();
        if (one_in(3)) problem.bias = operand(one_in(2) ? row : dims, some_type());
        if (!one_in(3))
            problem.sum = one_in(3) ? describe(dims, some_type(), layout()) : problem.src;
        if (one_in(4)) problem.flags |= Flags::use_unrounded_sum;
        if (!problem.in_place && one_in(4)) problem.left_out.insert(BNORM_ARG_DIFF_SUM);
    }

    // Its stretches are anything from single elements to the whole of it.
    void choose_mask(Problem &problem) {
        Dims dims = problem.src.get_dims();
        const int rank = problem.src.get_ndims();
        for (int axis = 0; axis < rank; ++axis) {
            const bool is_reduced =
                problem.axes ? std::count(problem.axes->begin(), problem.axes->end(), axis) != 0
                             : axis != 1;
            if (!is_reduced || one_in(5)) dims[axis] = 1;
        }
        problem.mask =
            one_in(3) ? strided(dims, Type::u8) : describe(dims, Type::u8, Layout::plain);
        Values &mask = problem.inputs[BNORM_ARG_MASK];
        const auto longest = pick<int64_t>({2, 40, 300, count_of(dims)});
        for (bool is_valid = one_in(2); static_cast<int64_t>(mask.size()) < count_of(dims);
             is_valid = !is_valid)
            mask.insert(mask.end(), roll(1, longest), is_valid ? pick({1, 1, 128}) : 0);
        mask.resize(count_of(dims));
    }

    void choose_fusions(Problem &problem) {
        if (!problem.layer && (problem.groups == 0 || one_in(2))) return choose_mask(problem);
        const Type src_type = problem.src.get_data_type();
        if (!is_integer(src_type) && !is_float8(src_type) && !one_in(3)) choose_residual(problem);
        if (!problem.layer) return;
        if (problem.has(Flags::use_scale) && one_in(3)) problem.flags |= Flags::add_one_to_scale;
        if (!(problem.is_backward() && problem.post_op) && one_in(3))
            problem.normalized_type = type();
        if (problem.is_backward() || problem.has(Flags::use_global_stats) || one_in(2)) return;
        const Type bytes = pick({Type::s8, Type::f8_e4m3, Type::f8_e5m2});
        const Dims dims = problem.src.get_dims();
        problem.dst = problem.dst.get_inner_nblks() > 0
                          ? describe(dims, bytes, layout())
                          : Desc(dims, bytes, problem.dst.get_strides());
        problem.row_bound = pick({INFINITY, INFINITY, 1.5F});
        problem.scaled.erase(BNORM_ARG_DST);
        problem.in_place = false;
    }

    // Any operation, axes, layouts, views, types and options.
    Problem anything(int64_t max_elements) {
        Dims sizes = dims(roll(2, 5), max_elements);
        if (one_in(2)) std::swap(sizes[1], sizes.back());
        if (one_in(2))
            sizes[roll(0, static_cast<int64_t>(sizes.size()) - 1)] *=
                max_elements / count_of(sizes);
        const Type usual_type = one_in(6) ? Type::f64 : type();
        const auto any_desc = [&](Type own) {
            return one_in(2)   ? describe(sizes, own, layout())
                   : one_in(2) ? window(sizes, own)
                               : strided(sizes, own);
        };
        Problem problem(any_desc(usual_type));
        for (Desc *md : {&problem.dst, &problem.diff_dst, &problem.diff_src}) {
            if (one_in(6)) *md = any_desc(one_in(2) ? type() : usual_type);
        }

        if (one_in(4)) {
            choose_group_options(problem);
        } else {
            choose_axes_and_options(problem);
        }
        if (one_in(3)) choose_steps(problem);
        if (one_in(2)) choose_fusions(problem);
        if (one_in(4)) problem.rounding = pick({FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO});
        return problem;
    }

    // A batch or a layer normalization.
    void choose_axes_and_options(Problem &problem) {
        problem.layer = one_in(2);
        if (one_in(3)) {
            problem.axes.emplace();
            for (int axis = 0; axis < problem.src.get_ndims(); ++axis) {
                if (one_in(2)) problem.axes->push_back(axis);
            }
        }
        if (problem.layer) {
            choose_layer_options(problem);
        } else {
            choose_options(problem);
            if (one_in(2)) choose_extras(problem);
        }
    }

    // Gives the inputs their values, which now and then are awkward ones.
    void fill(Problem &problem, unsigned seed) {
        const int64_t choice = roll(0, 5);
        if (choice < 2 && has_range_of_f32(problem)) return fill_near_the_ends(problem, seed);
        if (choice == 2) put_outlier_first(problem);
        if (choice == 3 && has_range_of_f32(problem) && !problem.has(Flags::use_global_stats)) {
            const int64_t huge = roll(0, problem.channels().count - 1);
            problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
                return c == huge && !problem.has(Flags::rms_norm) ? 0x1p123
                                                                  : std::sin(c + position);
            });
        }
        problem.fill_the_rest(seed);
    }

    // Puts a few into inputs that have their values already.
    void scatter_nans(Problem &problem) {
        if (is_integer(problem.src.get_data_type())) return;
        // The oracle does not know this flag.
        problem.flags &= ~Flags::keep_running_stats_finite;
        for (int64_t left = roll(1, 3); left > 0; --left) {
            Values &values = problem.inputs[problem.is_backward() && one_in(2) ? BNORM_ARG_DIFF_DST
                                                                               : BNORM_ARG_SRC];
            values[roll(0, static_cast<int64_t>(values.size()) - 1)] = NAN;
        }
    }

    // The same for the elements that a mask leaves out.
    void spoil_masked(Problem &problem) {
        const std::vector<bool> valid = problem.validity();
        for (const int id : {BNORM_ARG_SRC, BNORM_ARG_SRC_1, BNORM_ARG_DIFF_DST}) {
            if (problem.inputs.count(id) == 0 || is_integer(problem.src.get_data_type())) continue;
            for (size_t i = 0; i < valid.size(); ++i) {
                if (!valid[i] && one_in(2)) problem.inputs[id][i] = NAN;
            }
        }
    }

    Flags maybe(Flags flag) { return one_in(2) ? flag : Flags::none; }

private:
    // Whether every tensor has it, and nothing is fused that would need data of order 1.
    static bool has_range_of_f32(const Problem &problem) {
        for (const Type type : {problem.src.get_data_type(), problem.dst.get_data_type(),
                                problem.diff_dst.get_data_type(), problem.diff_src.get_data_type(),
                                problem.type_of(BNORM_ARG_SCALE), problem.type_of(BNORM_ARG_MEAN),
                                problem.type_of(BNORM_ARG_RUNNING_MEAN)}) {
            if (type != Type::f32 && type != Type::bf16) return false;
        }
        return problem.residual.is_zero() && problem.more_post_ops.empty() &&
               !problem.has(Flags::add_one_to_scale | Flags::keep_running_stats_finite);
    }

    // The first channel of each group, or else the first position, is far from the others.
    static void put_outlier_first(Problem &problem) {
        const Dims dims = problem.src.get_dims();
        const int64_t outliers = problem.groups > 0 ? count_of(dims) / dims[0] / dims[1] : 1;
        problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
            return position < outliers ? 100 : 1.1 + 0.01 * std::sin(c + position);
        });
    }

    // Multiplies the deviation, the scale and diff_dst by powers of two that keep the results in
    // range.
    void fill_near_the_ends(Problem &problem, unsigned seed) {
        const bool keeps_scale =
            !problem.has(Flags::use_scale) || (problem.post_op && problem.has_mask());
        const bool squares_it =
            problem.has(Flags::use_global_stats) && !problem.has(Flags::use_inv_std);
        const int spread = pick({-100, -70, -46, 46, 70, 120}) / (squares_it ? 2 : 1);
        int scale = 0;
        int gradient = 0;
        do {
            scale = keeps_scale ? 0 : pick({-100, -40, 0, 40, 100});
            gradient = pick({-100, -60, -20, 0, 20, 60, 100});
        } while (std::abs(scale + gradient - spread) > 90 || std::abs(scale + gradient) > 100);

        problem.epsilon = 0;
        problem.gradient_size = std::ldexp(1, gradient);
        problem.fill_the_rest(seed);
        for (const auto &[id, power] :
             {std::pair(BNORM_ARG_SRC, spread), std::pair(BNORM_ARG_MEAN, spread),
              std::pair(BNORM_ARG_VARIANCE, 2 * spread), std::pair(BNORM_ARG_INV_STD, -spread),
              std::pair(BNORM_ARG_SCALE, scale), std::pair(BNORM_ARG_SHIFT, scale),
              std::pair(BNORM_ARG_SRC_1, scale), std::pair(BNORM_ARG_DIFF_DST, gradient)}) {
            if (problem.inputs.count(id) == 0) continue;
            for (double &value : problem.inputs[id]) value = std::ldexp(value, power);
        }
    }

    std::mt19937 random_;
};

}  // namespace test
