// Seeded random choices of problems.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "problem.hpp"

namespace test {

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

    // Adds the options that batch normalization has beyond oneDNN's.
    void choose_extras(Problem &problem) {
        if (problem.pass != Pass::forward_inference && !problem.has(Flags::use_global_stats) &&
            one_in(2)) {
            problem.flags |= Flags::update_running_stats | maybe(Flags::unbiased_running_variance);
            problem.flags |= maybe(Flags::keep_running_stats_finite);
            problem.batch_weight = pick({0.125, 0.5, 1.0});
        }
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

    Flags maybe(Flags flag) { return one_in(2) ? flag : Flags::none; }

private:
    std::mt19937 random_;
};

}  // namespace test
