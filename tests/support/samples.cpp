#include "samples.hpp"

#include <utility>

namespace test {
namespace {

// Batch normalization's own statistics are those of the batch.
bool keeps_samples_apart(const Problem &problem) {
    const bool reduces_samples =
        problem.axes && std::count(problem.axes->begin(), problem.axes->end(), 0) != 0;
    if (problem.layer || problem.groups > 0) return !reduces_samples;
    return problem.has(Flags::use_global_stats) && (!problem.axes || reduces_samples);
}

}  // namespace

std::vector<Desc *> descriptors_of(Problem &problem) {
    std::vector<Desc *> all{&problem.src,      &problem.dst,  &problem.diff_dst, &problem.diff_src,
                            &problem.residual, &problem.bias, &problem.sum,      &problem.mask};
    for (PostOp &op : problem.more_post_ops) all.insert(all.end(), {&op.src1, &op.src2});
    all.erase(std::remove_if(all.begin(), all.end(), [](Desc *md) { return md->is_zero(); }),
              all.end());
    return all;
}

Desc with_samples(const Desc &md, int64_t samples) {
    Dims dims = md.get_dims();
    Dims strides = md.get_strides();
    const Dims blocks = md.get_inner_blks();
    const Dims blocked = md.get_inner_idxs();
    std::vector<int64_t> order(dims.size());
    std::iota(order.rbegin(), order.rend(), 0);
    std::stable_sort(order.begin(), order.end() - 1,
                     [&](int64_t a, int64_t b) { return strides[a] < strides[b]; });
    dims[0] = samples;
    int64_t stride = count_of(blocks);
    for (const int64_t axis : order) {
        const int64_t block = !blocks.empty() && blocked[0] == axis ? blocks[0] : 1;
        strides[axis] = std::exchange(stride, stride * ((dims[axis] + block - 1) / block));
    }
    return Desc::with_blocks(dims, md.get_data_type(), strides, blocks, blocked);
}

Problem random_batch(Dice &dice, unsigned seed, int64_t max_elements) {
    Problem problem = dice.anything(max_elements);
    while (problem.src.get_dims()[0] == 1 || !keeps_samples_apart(problem))
        problem = dice.anything(max_elements);
    for (Desc *md : descriptors_of(problem)) *md = with_samples(*md, md->get_dims()[0]);
    dice.fill(problem, seed);
    return problem;
}

void check_same_bits(const ValuesByArgument &actual, const ValuesByArgument &expected) {
    const auto have_same_bits = [](double a, double b) {
        return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
    };
    for (const auto &[id, values] : actual) {
        REQUIRE(values.size() == expected.at(id).size());
        const auto [ours, theirs] =
            std::mismatch(values.begin(), values.end(), expected.at(id).begin(), have_same_bits);
        if (ours == values.end()) continue;
        FAIL("argument " << id << ", element " << ours - values.begin() << ": " << std::hexfloat
                         << *ours << " in place of " << *theirs);
    }
}

}  // namespace test
