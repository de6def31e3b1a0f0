#include "problem.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "catch.hpp"
#include "oracle.hpp"

namespace test {
namespace {

Type or_default(Type type, const Desc &src) {
    if (type != Type::undef) return type;
    return src.get_data_type() == Type::f64 ? Type::f64 : Type::f32;
}

Values rounded(Values values, const Desc &md) {
    const Type type = md.get_data_type();
    for (double &value : values) value = round_to(type, value);
    return values;
}

// It goes past the check of the C++ API, so that tests can pass a hint of the wrong kind.
template <class Forward>
typename Forward::primitive_desc as_hint(const bnorm::primitive_desc &desc) {
    typename Forward::primitive_desc hint;
    static_cast<bnorm::primitive_desc &>(hint) = desc;
    return hint;
}

// The thread's rounding mode, for as long as this lives.
class Rounding {
public:
    explicit Rounding(int mode) { std::fesetround(mode); }
    Rounding(const Rounding &) = delete;
    Rounding &operator=(const Rounding &) = delete;
    ~Rounding() { std::fesetround(FE_TONEAREST); }
};

}  // namespace

Type Problem::type_of(int vector_argument) const {
    switch (vector_argument) {
        case BNORM_ARG_MEAN:
        case BNORM_ARG_VARIANCE:
        case BNORM_ARG_INV_STD: return or_default(layer ? stats.get_data_type() : stats_type, src);
        case BNORM_ARG_RUNNING_MEAN:
        case BNORM_ARG_RUNNING_VARIANCE: return or_default(running_type, src);
        default: return or_default(scale_shift_type, src);
    }
}

// Tests give f64 to src whenever they give it to a gradient or to dst.
bool Problem::is_wide() const {
    const std::set<Type> types{src.get_data_type(), type_of(BNORM_ARG_MEAN),
                               type_of(BNORM_ARG_SCALE), type_of(BNORM_ARG_RUNNING_MEAN)};
    return types.count(Type::f64) != 0;
}

bool Problem::has_padded_output() const {
    return dst.get_padded_dims() != dst.get_dims() || sum.get_padded_dims() != sum.get_dims();
}

int64_t Problem::parameter_count() const {
    return groups > 0 ? src.get_dims()[1] : layer ? channels().length : channels().count;
}

std::function<int64_t(int64_t, int64_t)> Problem::parameter_index() const {
    if (groups == 0) return [layer = layer](int64_t c, int64_t p) { return layer ? p : c; };
    const int64_t size = src.get_dims()[1] / groups;
    return [size, groups = groups, plane = channels().length / size](int64_t c, int64_t p) {
        return c % groups * size + p / plane;
    };
}

Channels Problem::channels() const {
    if (groups > 0) {
        Dims dims = src.get_dims();
        const int64_t samples = std::exchange(dims[0], 1);
        return {{samples * groups, count_of(dims) / groups}, {false, true}};
    }
    const int rank = src.get_ndims();
    std::vector<bool> reduced(rank, !axes && !layer);
    if (!axes) reduced[layer ? rank - 1 : 1] = layer;
    for (const int axis : axes.value_or(std::vector<int>())) reduced[(axis + rank) % rank] = true;
    return {src.get_dims(), reduced};
}

std::vector<PostOp> Problem::post_ops() const {
    std::vector<PostOp> all = more_post_ops;
    if (post_op) all.insert(all.begin(), *post_op);
    return all;
}

bool Problem::has_mask() const {
    if (layer || groups > 0) return false;
    if (fuses_relu() || !post_op || !post_op->is_rectifier()) return fuses_relu();
    return adds_residual() || post_op->algorithm != Algorithm::eltwise_relu || post_op->alpha != 0;
}

double Problem::activation_slope(double y) const {
    if (fuses_relu() && y <= 0) return 0;
    return post_op ? post_op->slope(y) : 1;
}

Values Problem::summed_src() const {
    Values x = inputs.at(BNORM_ARG_SRC);
    if (residual.is_zero()) return x;
    const Dims dims = src.get_dims();
    const auto add = [&](int argument, const Desc &md) {
        if (md.is_zero()) return;
        const Dims own = md.get_dims();
        const Type real = is_wide() ? Type::f64 : Type::f32;
        for (int64_t i = 0; i < count_of(dims); ++i)
            x[i] = round_to(real, x[i] + inputs.at(argument)[broadcast_index(own, dims, i)]);
    };
    add(BNORM_ARG_RESIDUAL, residual);
    add(BNORM_ARG_BIAS, bias);
    return has(Flags::use_unrounded_sum) ? x : rounded(x, sum.is_zero() ? src : sum);
}

Values Problem::stored_src() const { return rounded(summed_src(), src); }

std::vector<bool> Problem::validity() const {
    const Dims dims = src.get_dims();
    const Dims own = mask.get_dims();
    std::vector<bool> valid(count_of(dims), true);
    for (int64_t i = 0; !own.empty() && i < count_of(dims); ++i)
        valid[i] = inputs.at(BNORM_ARG_MASK)[broadcast_index(own, dims, i)] != 0;
    return valid;
}

void Problem::fill(int argument, const std::function<double(int64_t, int64_t)> &value) {
    const Desc &md = argument == BNORM_ARG_SRC ? src : argument == BNORM_ARG_SRC_1 ? dst : diff_dst;
    const Type type = md.get_data_type();
    const Channels channels = this->channels();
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
        const bool is_parameter = argument == BNORM_ARG_SCALE || argument == BNORM_ARG_SHIFT;
        const bool by_group = groups > 0 && (argument == BNORM_ARG_RUNNING_MEAN ||
                                             argument == BNORM_ARG_RUNNING_VARIANCE);
        Values &values = inputs[argument] = Values(is_parameter ? parameter_count()
                                                   : by_group   ? groups
                                                                : channels().count);
        const Type type = type_of(argument);
        for (double &value : values) value = round_to(type, uniform(low, high));
    };
    fill_data(BNORM_ARG_SRC, 5);
    if (adds_residual()) fill_data(BNORM_ARG_SRC_1, 0);
    if (has(Flags::use_scale)) fill_vector(BNORM_ARG_SCALE, -2, 2);
    if (has(Flags::use_shift)) fill_vector(BNORM_ARG_SHIFT, -1, 1);
    if (has(Flags::use_global_stats)) {
        if (!has(Flags::rms_norm)) fill_vector(BNORM_ARG_MEAN, -3, 3);
        fill_vector(has(Flags::use_inv_std) ? BNORM_ARG_INV_STD : BNORM_ARG_VARIANCE, 0.5, 4);
    }
    if (has(Flags::update_running_stats)) {
        fill_vector(BNORM_ARG_RUNNING_MEAN, -3, 3);
        fill_vector(BNORM_ARG_RUNNING_VARIANCE, 0.5, 4);
    }
    // Operands stay away from zero, which they may divide by. A condition does not.
    const auto fill_operand = [&](int argument, const Desc &md, double low) {
        if (md.is_zero() || inputs.count(argument) != 0) return;
        Values &values = inputs[argument] = Values(count_of(md.get_dims()));
        const Type type = md.get_data_type();
        for (double &value : values) {
            const double sign = type == Type::u8 || uniform(0, 1) < 0.5 ? 1 : -1;
            value = round_to(type, sign * uniform(low, 2));
        }
    };
    const std::vector<PostOp> ops = post_ops();
    for (int i = 0; i < static_cast<int>(ops.size()); ++i) {
        fill_operand(operand_of(i, ops[i].argument()), ops[i].src1, 0.6);
        fill_operand(operand_of(i, BNORM_ARG_SRC_2), ops[i].src2, -1);
    }
    fill_operand(BNORM_ARG_RESIDUAL, residual, 0);
    fill_operand(BNORM_ARG_BIAS, bias, 0);
    fill_operand(BNORM_ARG_DIFF_SUM, is_backward() ? sum : Desc(), 0);
    fill_operand(BNORM_ARG_MASK, mask, -1);
    for (const int argument : scaled) {
        inputs.try_emplace(
            BNORM_ARG_ATTR_SCALES | argument, 1,
            round_to(Type::f32, argument == BNORM_ARG_SRC ? uniform(0.5, 2) : uniform(0.01, 0.1)));
    }
    if (!is_backward()) return;
    fill_data(BNORM_ARG_DIFF_DST, 0.5);
    if (!has_mask()) return;
    // At a kink, rounding decides the mask. A zero gradient there makes either choice right.
    const Values before = forward_oracle(*this).before_activation;
    for (size_t i = 0; i < before.size(); ++i) {
        if (activation_slope(before[i] - 1e-3) != activation_slope(before[i] + 1e-3))
            inputs[BNORM_ARG_DIFF_DST][i] = 0;
    }
}

bnorm::primitive_attr Problem::attributes() const {
    bnorm::primitive_attr attr;
    if (user_scratchpad) attr.set_scratchpad_mode(bnorm::scratchpad_mode::user);
    bnorm::post_ops ops;
    for (const PostOp &op : post_ops()) {
        if (op.algorithm == binary_prelu) {
            int axes = 0;
            for (int axis = 0; axis < op.src1.get_ndims(); ++axis)
                axes |= op.src1.get_dims()[axis] == 1 ? 0 : 1 << axis;
            ops.append_prelu(axes);
        } else if (op.is_binary()) {
            ops.append_binary(op.algorithm, op.src1, op.src2);
        } else {
            ops.append_eltwise(op.algorithm, op.alpha, op.beta);
        }
    }
    attr.set_post_ops(ops);
    for (const int argument : scaled) attr.set_scales_mask(argument, 0);
    attr.set_residual(residual, bias, sum);
    attr.set_mask(mask);
    attr.set_normalized_type(normalized_type);
    if (row_bound) attr.set_row_scales(true, *row_bound);
    if (axes) attr.set_reduced_axes(*axes);
    if (!layer) attr.set_parameter_types(scale_shift_type, stats_type, running_type);
    if (epsilon > 0 && static_cast<float>(epsilon) != epsilon) attr.set_epsilon_f64(epsilon);
    if (one_step) attr.set_variance_mode(bnorm::variance_mode::one_step);
    attr.set_phase(phase);
    return attr;
}

bnorm::primitive_desc Problem::forward_desc() const {
    const Pass forward = is_backward() ? Pass::forward_training : pass;
    const auto eps = static_cast<float>(epsilon);
    if (groups > 0) {
        return bnorm::group_normalization_forward::primitive_desc(engine(), forward, src, dst,
                                                                  groups, eps, flags, attributes());
    }
    if (!layer) return ForwardDesc(engine(), forward, src, dst, eps, flags, attributes());
    return bnorm::layer_normalization_forward::primitive_desc(
        engine(), forward, src, dst, stats, scale_shift_type, eps, flags, attributes());
}

bnorm::primitive_desc Problem::backward_desc(const bnorm::primitive_desc &hint) const {
    const auto eps = static_cast<float>(epsilon);
    if (groups > 0) {
        return bnorm::group_normalization_backward::primitive_desc(
            engine(), pass, diff_src, diff_dst, src, groups, eps, flags,
            as_hint<bnorm::group_normalization_forward>(hint), attributes());
    }
    if (!layer)
        return BackwardDesc(engine(), pass, diff_src, diff_dst, src, eps, flags,
                            as_hint<bnorm::batch_normalization_forward>(hint), attributes());
    return bnorm::layer_normalization_backward::primitive_desc(
        engine(), pass, diff_src, diff_dst, src, forward_desc().arg_desc(BNORM_ARG_MEAN),
        scale_shift_type, scale_shift_type, eps, flags,
        as_hint<bnorm::layer_normalization_forward>(hint), attributes());
}

std::vector<std::string> Problem::implementations() const {
    bnorm::primitive_desc desc = forward_desc();
    if (is_backward()) desc = backward_desc(forward_desc());
    std::vector<std::string> names{desc.impl_info_str()};
    // Emulation is slow, so each run leaves out what another one covers.
    const char *covered = std::getenv("BNORM_TEST_COVERED_IMPLS");
    while (desc.next_impl()) {
        if (covered == nullptr || std::strstr(covered, desc.impl_info_str()) == nullptr)
            names.emplace_back(desc.impl_info_str());
    }
    return names;
}

std::string Problem::text() const {
    std::ostringstream out;
    out << bnorm_prop_kind2str(bnorm::convert_to_c(pass)) << ", flags "
        << static_cast<unsigned>(flags) << ", epsilon " << epsilon << (in_place ? ", in place" : "")
        << (layer ? ", layer" : "") << "\nsrc " << text_of(src) << "\ndst " << text_of(dst);
    for (const PostOp &op : post_ops()) {
        out << "\n" << bnorm_alg_kind2str(bnorm::convert_to_c(op.algorithm));
        if (op.is_binary()) out << " " << text_of(op.src1);
    }
    for (const auto &[name, md] : {std::pair("residual", residual), std::pair("bias", bias),
                                   std::pair("sum", sum), std::pair("mask", mask)}) {
        if (!md.is_zero()) out << "\n" << name << " " << text_of(md);
    }
    if (normalized_type != Type::undef)
        out << "\nnormalized " << bnorm_dt2str(bnorm::memory::convert_to_c(normalized_type));
    if (row_bound) out << "\nrow scales up to " << *row_bound;
    if (groups > 0) out << "\ngroups " << groups;
    if (axes) out << "\naxes " << Catch::Detail::stringify(*axes);
    if (is_backward()) {
        out << "\ndiff_dst " << text_of(diff_dst) << "\ndiff_src " << text_of(diff_src);
    }
    return out.str();
}

Problem column_of(const Values &values, Type type) {
    Problem problem({{static_cast<int64_t>(values.size()), 1}, type, Tag::nc});
    problem.pass = Pass::forward_training;
    problem.fill(BNORM_ARG_SRC,
                 [&](int64_t /*channel*/, int64_t position) { return values[position]; });
    return problem;
}

Call::Call(const bnorm::primitive_desc &desc, const ValuesByArgument &inputs)
    : primitive(desc), weight_type(desc.arg_desc(BNORM_ARG_BATCH_WEIGHT).get_data_type()) {
    for (const int id : {BNORM_ARG_SRC,
                         BNORM_ARG_SRC_1,
                         BNORM_ARG_DST,
                         BNORM_ARG_MEAN,
                         BNORM_ARG_VARIANCE,
                         BNORM_ARG_SCALE,
                         BNORM_ARG_SHIFT,
                         BNORM_ARG_WORKSPACE,
                         BNORM_ARG_SCRATCHPAD,
                         BNORM_ARG_DIFF_SRC,
                         BNORM_ARG_DIFF_SRC_1,
                         BNORM_ARG_DIFF_DST,
                         BNORM_ARG_DIFF_SCALE,
                         BNORM_ARG_DIFF_SHIFT,
                         BNORM_ARG_INV_STD,
                         BNORM_ARG_RUNNING_MEAN,
                         BNORM_ARG_RUNNING_VARIANCE,
                         BNORM_ARG_MOMENTS,
                         BNORM_ARG_SHARD_MOMENTS,
                         BNORM_ARG_GRADIENT_SUMS,
                         BNORM_ARG_WEIGHTS,
                         BNORM_ARG_BIAS,
                         BNORM_ARG_FOLDED_WEIGHTS,
                         BNORM_ARG_FOLDED_BIAS,
                         BNORM_ARG_SUM,
                         BNORM_ARG_ROW_SCALES}) {
        // The descriptor answers for both scale and shift if it has either.
        if ((id == BNORM_ARG_SCALE || id == BNORM_ARG_DIFF_SCALE) &&
            (desc.get_flags() & bnorm_use_scale) == 0)
            continue;
        if ((id == BNORM_ARG_SHIFT || id == BNORM_ARG_DIFF_SHIFT) &&
            (desc.get_flags() & bnorm_use_shift) == 0)
            continue;
        const Desc md = desc.arg_desc(id);
        if (!md.is_zero()) {
            tensors.emplace(id, inputs.count(id) != 0 ? Tensor(md, inputs.at(id)) : Tensor(md));
        }
    }
    for (const auto &[id, values] : inputs) {
        const Desc md = desc.arg_desc(id);
        if (id >= BNORM_ARG_ATTR_SCALES && !md.is_zero()) tensors.try_emplace(id, md, values);
    }
}

void Call::take_saved_state(const Call &forward) {
    for (const int id :
         {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD, BNORM_ARG_WORKSPACE}) {
        if (tensors.count(id) != 0) tensors.at(id) = forward.tensors.at(id);
    }
}

ValuesByArgument Call::values_of(std::initializer_list<int> outputs) const {
    ValuesByArgument results;
    for (const int id : outputs) {
        if (tensors.count(id) == 0) continue;
        INFO("argument " << id);
        CHECK(tensors.at(id).is_tidy());
        results[id] = tensors.at(id).values();
    }
    return results;
}

void Call::run_on(const bnorm::stream &target) const {
    static const bnorm::engine host(bnorm::engine::kind::cpu, 0);
    double weight = batch_weight;
    std::unordered_map<int, bnorm::memory> args{
        {BNORM_ARG_BATCH_WEIGHT, bnorm::memory({{1}, Type::f64, Tag::x}, host, &weight)}};
    for (const auto &[id, tensor] : tensors) args[id] = tensor.memory();
    const Rounding callers(rounding);
    primitive.execute(target, args);
    if (std::fegetround() != rounding) throw std::logic_error("the rounding mode has changed");
}

void Call::run_directly(int64_t samples, int part, int parts) const {
    const auto narrow_weight = static_cast<float>(batch_weight);
    std::vector<bnorm_direct_arg_t> args{{BNORM_ARG_BATCH_WEIGHT, &narrow_weight}};
    if (weight_type == Type::f64) args[0].data = &batch_weight;
    for (const auto &[id, tensor] : tensors)
        args.push_back({id, tensor.memory().get_data_handle()});
    const Rounding callers(rounding);
    primitive.execute_direct(args, samples, part, parts);
}

bnorm::primitive_desc on_implementation(const std::string &name,
                                        const std::function<bnorm::primitive_desc()> &make_desc) {
    bnorm::primitive_desc desc = make_desc();
    while (desc.impl_info_str() != name) {
        if (!desc.next_impl()) return make_desc();
    }
    return desc;
}

bool is_vectorized(const std::string &implementation) {
    return implementation != "ref:any" && implementation != "ocl:strided";
}

ValuesByArgument run(const Problem &problem, const std::string &forward_implementation,
                     const std::string &backward_implementation) {
    const bnorm::primitive_desc forward_desc =
        on_implementation(forward_implementation, [&] { return problem.forward_desc(); });
    Call forward(forward_desc, problem.inputs);
    forward.batch_weight = problem.batch_weight;
    forward.rounding = problem.rounding;
    if (problem.in_place) forward.tensors.at(BNORM_ARG_DST) = forward.tensors.at(BNORM_ARG_SRC);
    if (problem.in_place && !problem.sum.is_zero() && problem.sum == problem.residual)
        forward.tensors.at(BNORM_ARG_SUM) = forward.tensors.at(BNORM_ARG_RESIDUAL);
    for (const int id : problem.left_out) forward.tensors.erase(id);
    forward.run();
    ValuesByArgument results =
        forward.values_of({BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD,
                           BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE, BNORM_ARG_WORKSPACE,
                           BNORM_ARG_SUM, BNORM_ARG_ROW_SCALES});
    if (!problem.is_backward()) return results;

    Call backward(on_implementation(backward_implementation,
                                    [&] { return problem.backward_desc(forward_desc); }),
                  problem.inputs);
    backward.take_saved_state(forward);
    backward.rounding = problem.rounding;
    if (!problem.residual.is_zero())
        backward.tensors.at(BNORM_ARG_SRC) = Tensor(problem.src, problem.stored_src());
    if (problem.in_place && problem.sum == problem.diff_src) {
        backward.tensors.at(BNORM_ARG_DIFF_SRC) = backward.tensors.at(BNORM_ARG_DIFF_SUM);
    } else if (problem.in_place) {
        backward.tensors.at(BNORM_ARG_DIFF_SRC) = backward.tensors.at(BNORM_ARG_DIFF_DST);
    }
    for (const int id : problem.left_out) backward.tensors.erase(id);
    backward.run();
    results.merge(backward.values_of(
        {BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}));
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
