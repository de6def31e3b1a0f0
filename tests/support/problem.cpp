#include "problem.hpp"

#include <cmath>
#include <sstream>

#include "catch.hpp"
#include "oracle.hpp"

namespace test {
namespace {

bnorm::primitive_attr attributes_of(const Problem &problem, bool forward) {
    bnorm::primitive_attr attr;
    if (problem.user_scratchpad) attr.set_scratchpad_mode(bnorm::scratchpad_mode::user);
    if (forward && problem.relu_post_op) {
        bnorm::post_ops ops;
        ops.append_eltwise(bnorm::algorithm::eltwise_relu, *problem.relu_post_op, 0);
        attr.set_post_ops(ops);
    }
    return attr;
}

template <class MakeDesc>
auto desc_on(const std::string &implementation, const MakeDesc &make_desc) {
    auto desc = make_desc();
    while (desc.impl_info_str() != implementation) {
        if (!desc.next_impl()) return make_desc();
    }
    return desc;
}

void collect(const Call &call, std::initializer_list<int> outputs, ValuesByArgument &results) {
    for (const int id : outputs) {
        if (call.tensors.count(id) == 0) continue;
        INFO("argument " << id);
        CHECK(call.tensors.at(id).is_tidy());
        results[id] = call.tensors.at(id).values();
    }
}

}  // namespace

void Problem::fill(int argument, const std::function<double(int64_t, int64_t)> &value) {
    const Desc &md = argument == BNORM_ARG_SRC ? src : argument == BNORM_ARG_SRC_1 ? dst : diff_dst;
    const Type type = md.get_data_type();
    const Channels channels(md.get_dims());
    Values &values = inputs[argument] = Values(count_of(md.get_dims()));
    for (int64_t c = 0; c < channels.count; ++c) {
        for (int64_t p = 0; p < channels.length; ++p) {
            values[channels.index(c, p)] = round_to(type, value(c, p));
        }
    }
}

void Problem::fill_the_rest(unsigned seed) {
    std::minstd_rand random(seed + 1);
    const auto uniform = [&](double low, double high) {
        return std::uniform_real_distribution<double>(low, high)(random);
    };
    const auto fill_data = [&](int argument, double spread_of_means) {
        if (inputs.count(argument) != 0) return;
        fill(argument, [&](int64_t c, int64_t /*position*/) {
            return spread_of_means * std::cos(c) + uniform(-2, 2);
        });
    };
    const auto fill_vector = [&](int argument, double low, double high) {
        if (inputs.count(argument) != 0) return;
        Values &values = inputs[argument] = Values(src.get_dims()[1]);
        for (double &value : values) value = round_to(Type::f32, uniform(low, high));
    };
    fill_data(BNORM_ARG_SRC, 5);
    if (has(Flags::fuse_norm_add_relu)) fill_data(BNORM_ARG_SRC_1, 0);
    if (has(Flags::use_scale)) fill_vector(BNORM_ARG_SCALE, -2, 2);
    if (has(Flags::use_shift)) fill_vector(BNORM_ARG_SHIFT, -1, 1);
    if (has(Flags::use_global_stats)) {
        fill_vector(BNORM_ARG_MEAN, -3, 3);
        fill_vector(BNORM_ARG_VARIANCE, 0.5, 4);
    }
    if (!is_backward()) return;
    fill_data(BNORM_ARG_DIFF_DST, 0.5);
    if (!fuses_relu()) return;
    // At ReLU's kink, rounding decides the mask. A zero gradient there makes either choice right.
    const Values before_relu = forward_oracle(*this).before_activation;
    for (size_t i = 0; i < before_relu.size(); ++i) {
        if (std::fabs(before_relu[i]) < 1e-3) inputs[BNORM_ARG_DIFF_DST][i] = 0;
    }
}

ForwardDesc Problem::forward_desc() const {
    return {engine(),
            is_backward() ? Pass::forward_training : pass,
            src,
            dst,
            epsilon,
            flags,
            attributes_of(*this, true)};
}

BackwardDesc Problem::backward_desc(const ForwardDesc &hint) const {
    return {
        engine(), pass, diff_src, diff_dst, src, epsilon, flags, hint, attributes_of(*this, false)};
}

std::vector<std::string> Problem::implementations() const {
    bnorm::primitive_desc desc = forward_desc();
    if (is_backward()) desc = backward_desc(forward_desc());
    std::vector<std::string> names{desc.impl_info_str()};
    while (desc.next_impl()) names.emplace_back(desc.impl_info_str());
    return names;
}

std::string Problem::text() const {
    std::ostringstream out;
    out << bnorm_prop_kind2str(bnorm::convert_to_c(pass)) << ", flags "
        << static_cast<unsigned>(flags) << ", epsilon " << epsilon << (in_place ? ", in place" : "")
        << (relu_post_op ? ", post-op" : "") << "\nsrc " << text_of(src) << "\ndst "
        << text_of(dst);
    if (is_backward()) {
        out << "\ndiff_dst " << text_of(diff_dst) << "\ndiff_src " << text_of(diff_src);
    }
    return out.str();
}

Call::Call(const bnorm::primitive_desc &desc, const ValuesByArgument &inputs) : primitive(desc) {
    for (const int id : {BNORM_ARG_SRC, BNORM_ARG_SRC_1, BNORM_ARG_DST, BNORM_ARG_MEAN,
                         BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT, BNORM_ARG_WORKSPACE,
                         BNORM_ARG_SCRATCHPAD, BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1,
                         BNORM_ARG_DIFF_DST, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}) {
        // The descriptor answers for both scale and shift if it has either.
        if ((id == BNORM_ARG_SCALE || id == BNORM_ARG_DIFF_SCALE) &&
            (desc.get_flags() & bnorm_use_scale) == 0)
            continue;
        if ((id == BNORM_ARG_SHIFT || id == BNORM_ARG_DIFF_SHIFT) &&
            (desc.get_flags() & bnorm_use_shift) == 0)
            continue;
        const Desc md = desc.query_md(bnorm::query::exec_arg_md, id);
        if (!md.is_zero()) {
            tensors.emplace(id, inputs.count(id) != 0 ? Tensor(md, inputs.at(id)) : Tensor(md));
        }
    }
}

void Call::run_on(const bnorm::stream &target) const {
    std::unordered_map<int, bnorm::memory> args;
    for (const auto &[id, tensor] : tensors) args[id] = tensor.memory();
    primitive.execute(target, args);
}

ValuesByArgument run(const Problem &problem, const std::string &forward_implementation,
                     const std::string &backward_implementation) {
    ValuesByArgument results;
    const ForwardDesc forward_desc =
        desc_on(forward_implementation, [&] { return problem.forward_desc(); });
    Call forward(forward_desc, problem.inputs);
    if (problem.in_place) forward.tensors.at(BNORM_ARG_DST) = forward.tensors.at(BNORM_ARG_SRC);
    forward.run();
    collect(forward, {BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_WORKSPACE},
            results);
    if (!problem.is_backward()) return results;

    Call backward(
        desc_on(backward_implementation, [&] { return problem.backward_desc(forward_desc); }),
        problem.inputs);
    for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_WORKSPACE}) {
        if (backward.tensors.count(id) != 0) backward.tensors.at(id) = forward.tensors.at(id);
    }
    if (problem.in_place) {
        backward.tensors.at(BNORM_ARG_DIFF_SRC) = backward.tensors.at(BNORM_ARG_DIFF_DST);
    }
    backward.run();
    collect(backward,
            {BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT},
            results);
    return results;
}

void for_each_implementation(const Problem &problem,
                             const std::function<void(const ValuesByArgument &)> &check) {
    INFO(problem.text());
    for (const std::string &implementation : problem.implementations()) {
        INFO(implementation);
        check(run(problem, implementation));
    }
}

}  // namespace test
