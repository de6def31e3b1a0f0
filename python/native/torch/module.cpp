// bnorm._core.torch: what bnorm.torch calls.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "torch/kernels.hpp"
#include "torch/objects.hpp"
#include "torch/passes.hpp"

#ifdef _OPENMP
#include <omp.h>
#else
#include <bnorm_threadpool.h>
#endif

namespace bnorm::python {
namespace torch {
namespace {

nb::handle get_num_threads;

// Returns the count that the calling thread had.
int exchange_thread_count(int threads) {
#ifdef _OPENMP
    const int before = omp_get_max_threads();
    omp_set_num_threads(threads);
#else
    const int before = detail::ask<int>(bnorm_threadpool_interop_get_max_concurrency);
    bnorm_threadpool_interop_set_max_concurrency(threads);
#endif
    return before;
}

// Lets other Python threads run. Where PyTorch does not lend its threads, we use as many of ours.
class Running {
public:
    Running() {
        if (!abi.parallel_for)
            usual_threads_ = exchange_thread_count(nb::cast<int>(get_num_threads()));
        others_may_run_.emplace();
    }
    Running(const Running &) = delete;
    Running &operator=(const Running &) = delete;
    ~Running() {
        if (usual_threads_) exchange_thread_count(usual_threads_);
    }

private:
    int usual_threads_ = 0;
    std::optional<nb::gil_scoped_release> others_may_run_;
};

// `fields` is a _formulas.Norm. A field of another type is for PyTorch to judge.
Norm norm_of(const nb::tuple &fields, memory::dims &row) {
    int kind = 0;
    Norm norm{};
    require(nb::try_cast(fields[0], kind) && nb::try_cast(fields[1], norm.epsilon) &&
            nb::try_cast(fields[2], row) && nb::try_cast(fields[3], norm.groups, false) &&
            nb::try_cast(fields[4], norm.frozen) && nb::try_cast(fields[5], norm.momentum));
    norm.row = &row;
    norm.kind = static_cast<Kind>(kind);
    norm.activation =
        activation_named(nb::cast<const char *>(fields[6]), nb::cast<double>(fields[7]));
    norm.takes_any_types = norm.kind < Kind::rms;
    return norm;
}

nb::list try_forward(const nb::tuple &fields, nb::handle inputs, bool saves) {
    const std::vector<OwnedTensor> t = from_python(inputs);
    Outputs out;
    try {
        memory::dims row;
        const Norm norm = norm_of(fields, row);
        const Running running;
        out = forward(norm, {t[0], t[1], t[2], t[3], t[4], t[5], t.at(6)},
                      saves ? Saving::precisely : Saving::nothing);
    } catch (const error &) {
        return {};
    }
    if (!saves) return to_python({out.y.release(), out.sum.release()});
    return to_python({out.y.release(), out.sum.release(), out.mean.release(), out.inv_std.release(),
                      out.workspace.release()});
}

nb::list try_backward(const nb::tuple &fields, nb::handle inputs, const Wanted &wanted) {
    const std::vector<OwnedTensor> t = from_python(inputs);
    Gradients out;
    try {
        memory::dims row;
        const Norm norm = norm_of(fields, row);
        const Running running;
        out = backward(norm, {t[2], t[3], t[4], t[5], t[6], t[7], t.at(8)}, t[0], t[1], wanted);
    } catch (const error &) {
        return {};
    }
    return to_python({out[0].release(), out[1].release(), out[2].release(), out[3].release()});
}

void execute(const Settings &settings, const nb::dict &arguments, double batch_weight) {
    const std::vector<OwnedTensor> tensors = from_python(arguments.values());
    Call call(settings);
    call.batch_weight = batch_weight;
    const OwnedTensor *tensor = tensors.data();
    for (const auto [argument, value] : arguments)
        add_output(call, nb::cast<int>(argument), *tensor++);
    const Running running;
    call.run(torch_stream());
}

void load(const nb::callable &address_of, nb::handle to_handles, nb::handle to_tensors,
          nb::handle count_threads) {
    load_abi([&](const char *name) { return nb::cast<uintptr_t>(address_of(name)); });
    use_converters(to_handles, to_tensors);
    get_num_threads = count_threads.inc_ref();
}

}  // namespace
}  // namespace torch

void bind_torch(nb::module_ module) {
    using namespace torch;
    nb::enum_<Kind>(module, "Kind", nb::is_arithmetic())
        .value("batch", Kind::batch)
        .value("layer", Kind::layer)
        .value("group", Kind::group)
        .value("instance", Kind::instance)
        .value("rms", Kind::rms)
        .value("rms_scaling_last", Kind::rms_scaling_last)
        .value("rms_scaling_first", Kind::rms_scaling_first)
        .value("rms_adding_one", Kind::rms_adding_one);
    module.def("load", load);
    module.def("forward", try_forward);
    module.def("backward", try_backward);
    module.def("execute", execute);
    nb::class_<Registration>(module, "Registration").def(nb::init<const nb::dict &>());
}

}  // namespace bnorm::python
