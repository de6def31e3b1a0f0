// The native half of the Python package, on the public C++ API.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace bnorm::python {
namespace {

// A data type, dims and strides.
using Layout = std::tuple<int, memory::dims, memory::dims>;

bool takes_strides(const Layout &layout) {
    const auto &[type, dims, strides] = layout;
    const bool allow_empty = true;
    return static_cast<bool>(memory::desc(dims, static_cast<Type>(type), strides, allow_empty));
}

// NumPy cannot import bf16, so that comes as its bits.
template <class... Access>
std::optional<std::pair<nb::object, bool>> borrow_as(nb::handle tensor) {
    using Export = nb::ndarray<nb::device::cpu, Access...>;
    Export array;
    // The codes after that of booleans are floats of 8 bits or fewer.
    if (!nb::try_cast(tensor, array, false) ||
        array.dtype().code > static_cast<uint8_t>(nb::dlpack::dtype_code::Bool))
        return std::nullopt;
    const bool is_bf16 = array.dtype().code == static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat);
    const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    // The view keeps the export alive, because that may own a copy that the tensor knows nothing
    // of.
    const nb::capsule owner(new Export(array),
                            [](void *kept) noexcept { delete static_cast<Export *>(kept); });
    nb::ndarray<nb::numpy, Access...> view(array.data(), array.ndim(), shape.data(), owner,
                                           array.stride_ptr(),
                                           is_bf16 ? nb::dtype<uint16_t>() : array.dtype());
    return std::pair(nb::cast(view, nb::rv_policy::reference), is_bf16);
}

void translate(const std::exception_ptr &thrown, void * /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const error &failure) {
        PyErr_SetString(failure.status == bnorm_invalid_arguments ? PyExc_ValueError
                        : failure.status == bnorm_unimplemented   ? PyExc_TypeError
                        : failure.status == bnorm_out_of_memory   ? PyExc_MemoryError
                                                                  : PyExc_RuntimeError,
                        failure.what());
    }
}

void bind_calls(nb::module_ &module) {
    nb::enum_<Operation>(module, "Operation")
        .value("batch", Operation::batch)
        .value("layer", Operation::layer)
        .value("group", Operation::group)
        .value("merge", Operation::merge);
    nb::class_<Settings>(module, "Settings")
        .def(nb::init<>())
        .def_rw("operation", &Settings::operation)
        .def_rw("flags", &Settings::flags)
        .def_rw("epsilon", &Settings::epsilon)
        .def_rw("groups", &Settings::groups)
        .def_rw("reduced_axes", &Settings::reduced_axes)
        .def_rw("phase", &Settings::phase)
        .def_rw("normalized_type", &Settings::normalized_type)
        .def_rw("row_bound", &Settings::row_bound)
        .def("set_activation", [](Settings &settings, const char *name, double alpha) {
            settings.activation = activation_named(name, alpha);
        });
    nb::class_<Call>(module, "Call")
        .def(nb::init<const Settings &>())
        .def_rw("batch_weight", &Call::batch_weight)
        .def("add",
             [](Call &call, int argument, uintptr_t address, const Layout &layout) {
                 const auto &[type, dims, strides] = layout;
                 call.add(argument, static_cast<Type>(type), static_cast<int>(dims.size()),
                          dims.data(), strides.data(), reinterpret_cast<void *>(address));
             })
        .def(
            "run", [](const Call &call) { call.run(usual_stream()); },
            nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace

const stream &usual_stream() {
    static const stream shared(cpu());
    return shared;
}

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's signature.
    nb::register_exception_translator(translate);
    // Replays and PyTorch's kernels live as long as the interpreter.
    nb::set_leak_warnings(false);
    // A fork could find it half made, if that were left to a call that has released the GIL.
    usual_stream();
    module.attr("version") =
        nb::str("{}.{}.{}").format(version()->major, version()->minor, version()->patch);
    module.def("set_verbose", [](int level) { set_verbose(level); });
    module.def("takes_strides", takes_strides);
    module.def("borrow", [](nb::handle tensor) {
        auto writable = borrow_as<>(tensor);
        return writable ? writable : borrow_as<nb::ro>(tensor);
    });
    bind_constants(module);
    bind_calls(module);
    bind_replays(module);
    bind_torch(module.def_submodule("torch"));
}

}  // namespace bnorm::python
