#include "torch/passes.hpp"

#include <limits>

namespace bnorm::python::torch {
namespace {

bool is_rms(Kind kind) { return kind >= Kind::rms; }
bool has_rows(Kind kind) { return kind == Kind::layer || is_rms(kind); }

Type real_of(Type type) { return type == Type::f64 ? Type::f64 : Type::f32; }

bool is_piecewise_linear(const Activation &activation) {
    return activation.algorithm == bnorm_eltwise_relu ||
           activation.algorithm == bnorm_eltwise_clip_v2;
}

// A hook on saved tensors may change the layout of x between the passes. So a byte after the
// library's part says whether the channels were innermost.
OwnedTensor new_workspace(size_t bytes, const Order &order) {
    OwnedTensor workspace = empty_vector(Type::u8, static_cast<dim>(bytes) + 1);
    static_cast<uint8_t *>(workspace.data_to_write())[bytes] = order[0] == 1;
    return workspace;
}

Order order_of_workspace(const Tensor &workspace, int rank) {
    require(workspace.type == Type::u8 && workspace.is_contiguous() && workspace.elements() > 0);
    const auto *bytes = static_cast<const uint8_t *>(workspace.data_to_read());
    return bytes[workspace.elements() - 1] ? channels_last(rank) : row_major(rank);
}

// A normalization of one tensor.
class Problem {
public:
    Problem(const Norm &norm, const Tensor &x, std::initializer_list<Tensor> parameters)
        : norm_(norm), x_(x), parameter_type_(x.type) {
        require(x.is_float() && x.rank <= BNORM_MAX_NDIMS && x.elements() > 0);
        if (has_rows(norm.kind)) {
            kept_ = x.rank - static_cast<int>(norm.row->size());
            require(!norm.row->empty() && kept_ >= 0 &&
                    std::equal(norm.row->begin(), norm.row->end(), x.sizes + kept_));
        } else {
            require(x.rank >= 2);
            // PyTorch refuses statistics of one value, or gives NaN.
            const dim statistics = x.sizes[1] * (norm.kind == Kind::instance ? x.sizes[0] : 1);
            require(norm.frozen || x.elements() > (is_group() ? norm.groups : statistics));
        }
        check_parameters(parameters);
    }

    Settings settings(bool has_workspace) const {
        Settings settings;
        const unsigned all_axes = (1U << x_.rank) - 1;
        if (has_rows(norm_.kind)) {
            settings.operation = Operation::layer;
            settings.reduced_axes = all_axes >> kept_ << kept_;
        } else if (is_by_sample()) {
            settings.operation = Operation::group;
            settings.reduced_axes = all_axes & ~0b11U;
            settings.groups = groups();
        } else {
            settings.reduced_axes = all_axes & ~0b10U;
        }
        settings.epsilon =
            norm_.epsilon.value_or(x_.type == Type::f64 ? std::numeric_limits<double>::epsilon()
                                                        : std::numeric_limits<float>::epsilon());
        if (norm_.frozen) settings.flags |= bnorm_use_global_stats;
        if (is_rms(norm_.kind)) settings.flags |= bnorm_rms_norm;
        if (norm_.kind == Kind::rms_adding_one) settings.flags |= bnorm_add_one_to_scale;
        if (norm_.kind == Kind::rms_scaling_last && x_.type != Type::f32)
            settings.normalized_type = static_cast<int>(x_.type);
        settings.has_workspace = has_workspace;
        // As a post-op, a plain ReLU would record nothing.
        const Activation &activation = norm_.activation;
        if (has_workspace && activation.algorithm == bnorm_eltwise_relu && activation.alpha == 0) {
            settings.flags |= bnorm_fuse_norm_relu;
        } else {
            settings.activation = activation;
        }
        return settings;
    }

    Order result_order() const {
        switch (norm_.kind) {
            case Kind::layer:
            case Kind::instance: return row_major(x_.rank);
            case Kind::batch:
                if (x_.is_contiguous()) return row_major(x_.rank);
                if ((x_.rank == 4 || x_.rank == 5) && x_.is_dense(channels_last(x_.rank)))
                    return channels_last(x_.rank);
                [[fallthrough]];
            case Kind::group:
            case Kind::rms:
                return x_.suggests_channels_last() ? channels_last(x_.rank) : row_major(x_.rank);
            default: return x_.own_order();
        }
    }

    OwnedTensor empty_statistic(Saving saving) const {
        const bool is_narrow = saving == Saving::as_pytorch && !is_rms(norm_.kind);
        const Type type = is_narrow ? parameter_type_ : real_of(x_.type);
        if (has_rows(norm_.kind)) {
            std::array<dim, BNORM_MAX_NDIMS> sizes{};
            std::fill(std::copy_n(x_.sizes, kept_, sizes.begin()), sizes.end(), 1);
            return empty(type, x_.rank, sizes.data(), row_major(x_.rank));
        }
        if (!is_by_sample()) return empty_vector(type, norm_.frozen ? 0 : x_.sizes[1]);
        const dim sizes[] = {x_.sizes[0], groups()};
        return empty(type, 2, sizes, row_major(2));
    }

    // Those of rows lose their axes of size 1.
    Tensor as_statistic(Tensor tensor) const {
        require(!tensor || (tensor.is_float() && tensor.rank >= kept_));
        if (has_rows(norm_.kind)) tensor.rank = kept_;
        return tensor;
    }

    OwnedTensor empty_parameter() const {
        const auto [sizes, rank] = parameter_shape();
        return empty(parameter_type_, rank, sizes, row_major(rank));
    }

private:
    bool is_group() const { return norm_.kind == Kind::group; }
    bool is_by_sample() const {
        return is_group() || (norm_.kind == Kind::instance && !norm_.frozen);
    }
    dim groups() const { return is_group() ? norm_.groups : x_.sizes[1]; }

    std::pair<const dim *, int> parameter_shape() const {
        if (has_rows(norm_.kind)) return {x_.sizes + kept_, x_.rank - kept_};
        return {x_.sizes + 1, 1};
    }

    void check_parameters(std::initializer_list<Tensor> parameters) {
        const auto [sizes, rank] = parameter_shape();
        bool is_first = true;
        for (const Tensor &parameter : parameters) {
            if (!parameter) continue;
            if (std::exchange(is_first, false)) parameter_type_ = parameter.type;
            require(parameter.is_float() && parameter.has_sizes(sizes, rank));
            require(norm_.takes_any_types || parameter.type == parameter_type_);
        }
        require(norm_.takes_any_types || parameter_type_ == x_.type ||
                (parameter_type_ == real_of(x_.type) && !is_rms(norm_.kind)));
    }

    const Norm &norm_;
    const Tensor &x_;
    Type parameter_type_;
    int kept_ = 0;  // The axes before a row.
};

}  // namespace

void add_input(Call &call, int argument, const Tensor &tensor) {
    if (!tensor) return;
    call.add(argument, tensor.type, tensor.rank, tensor.sizes, tensor.strides,
             tensor.data_to_read());
}

void add_output(Call &call, int argument, const Tensor &tensor) {
    if (!tensor) return;
    call.add(argument, tensor.type, tensor.rank, tensor.sizes, tensor.strides,
             tensor.data_to_write());
}

Outputs forward(const Norm &norm, const Inputs &inputs, Saving saving) {
    const auto &[x, weight, bias, running_mean, running_variance, residual, mask] = inputs;
    const Problem problem(norm, x, {weight, bias, running_mean, running_variance});
    require(!running_mean == !running_variance);
    const bool is_batch = norm.kind == Kind::batch;
    const bool saves = saving != Saving::nothing;
    // Only a workspace could give an activation after a residual its slope. The same calls are
    // declined without a gradient, so that they have the same bits either way.
    const bool activates_sum = is_batch && residual && norm.activation.algorithm;
    require(!activates_sum || is_piecewise_linear(norm.activation));
    const bool has_workspace = saves && activates_sum;
    const Order order = problem.result_order();
    Settings settings = problem.settings(has_workspace);
    if (running_mean && !norm.frozen) settings.flags |= bnorm_unbiased_running_variance;

    Call call(settings);
    Outputs outputs;
    OwnedTensor copies[2];
    // The workspace follows the layout of x, so that is made the same as the result's.
    add_input(call, BNORM_ARG_SRC, activates_sum ? dense(x, order, copies[0]) : x);
    add_input(call, BNORM_ARG_SCALE, weight);
    add_input(call, BNORM_ARG_SHIFT, bias);
    add_input(call, BNORM_ARG_MASK, mask);
    // The library would blank the residual too, where the mask is 0.
    require(!residual || (residual.type == x.type && !mask));
    if (residual && is_batch) {
        require(residual.has_sizes(x.sizes, x.rank));
        add_input(call, BNORM_ARG_SRC_1, dense(residual, order, copies[1]));
    } else if (residual) {
        require(x.is_contiguous());
        add_input(call, BNORM_ARG_RESIDUAL, residual);
        add_output(call, BNORM_ARG_SUM, outputs.sum = empty_like(x, order));
    }
    add_output(call, BNORM_ARG_DST, outputs.y = empty_like(x, order));

    if (norm.frozen ? saving == Saving::as_pytorch : saves || running_mean) {
        if (!is_rms(norm.kind)) outputs.mean = problem.empty_statistic(saving);
        outputs.inv_std = problem.empty_statistic(saving);
    }
    if (norm.frozen) {
        add_input(call, BNORM_ARG_MEAN, running_mean);
        add_input(call, BNORM_ARG_VARIANCE, running_variance);
    } else {
        add_output(call, BNORM_ARG_MEAN, problem.as_statistic(outputs.mean));
        add_output(call, BNORM_ARG_INV_STD, problem.as_statistic(outputs.inv_std));
        add_output(call, BNORM_ARG_RUNNING_MEAN, running_mean);
        add_output(call, BNORM_ARG_RUNNING_VARIANCE, running_variance);
        call.batch_weight = norm.momentum;
    }
    if (has_workspace) {
        outputs.workspace = new_workspace(call.workspace_bytes(), order);
        call.workspace = outputs.workspace.data_to_write();
    }
    call.run(torch_stream());
    return outputs;
}

Gradients backward(const Norm &norm, const Saved &saved, const Tensor &diff_y,
                   const Tensor &diff_sum, const Wanted &wanted) {
    const auto &[x, weight, bias, mean, spread, workspace, mask] = saved;
    const Problem problem(norm, x, {weight, bias, norm.frozen ? mean : Tensor()});
    require(diff_y.type == x.type && diff_y.has_sizes(x.sizes, x.rank) && spread);
    const Order order = workspace ? order_of_workspace(workspace, x.rank) : problem.result_order();

    Call call(problem.settings(static_cast<bool>(workspace)));
    OwnedTensor copies[2];
    add_input(call, BNORM_ARG_SRC, workspace ? dense(x, order, copies[0]) : x);
    add_input(call, BNORM_ARG_DIFF_DST, workspace ? dense(diff_y, order, copies[1]) : diff_y);
    add_input(call, BNORM_ARG_DIFF_SUM, wanted[0] ? diff_sum : Tensor());
    add_input(call, BNORM_ARG_SCALE, weight);
    add_input(call, BNORM_ARG_SHIFT, norm.activation.algorithm ? bias : Tensor());
    add_input(call, BNORM_ARG_MASK, mask);
    add_input(call, BNORM_ARG_MEAN, problem.as_statistic(mean));
    add_input(call, norm.frozen ? BNORM_ARG_VARIANCE : BNORM_ARG_INV_STD,
              problem.as_statistic(spread));

    Gradients gradients;
    require((weight || !wanted[1]) && (weight || bias || !wanted[2]));
    if (wanted[0]) add_output(call, BNORM_ARG_DIFF_SRC, gradients[0] = empty_like(x, order));
    if (wanted[1]) add_output(call, BNORM_ARG_DIFF_SCALE, gradients[1] = problem.empty_parameter());
    if (wanted[2]) add_output(call, BNORM_ARG_DIFF_SHIFT, gradients[2] = problem.empty_parameter());
    if (wanted[3]) add_output(call, BNORM_ARG_DIFF_SRC_1, gradients[3] = empty_like(x, order));
    if (workspace) {
        require(workspace.elements() == static_cast<dim>(call.workspace_bytes()) + 1);
        call.workspace = workspace.data_to_read();
    }
    call.run(torch_stream());
    return gradients;
}

}  // namespace bnorm::python::torch
