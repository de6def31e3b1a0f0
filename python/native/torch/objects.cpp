#include "torch/objects.hpp"

namespace bnorm::python::torch {
namespace {

// They are never released, because kernels may run until the interpreter ends.
nb::handle handles_of;
nb::handle tensors_of;

}  // namespace

void use_converters(nb::handle to_handles, nb::handle to_tensors) {
    handles_of = to_handles.inc_ref();
    tensors_of = to_tensors.inc_ref();
}

std::vector<OwnedTensor> from_python(nb::handle tensors) {
    nb::list present;
    for (const nb::handle tensor : tensors) {
        if (!tensor.is_none()) present.append(tensor);
    }
    const auto capsules = nb::cast<nb::list>(handles_of(present));
    std::vector<OwnedTensor> converted;
    converted.reserve(nb::len(tensors));
    size_t next = 0;
    for (const nb::handle tensor : tensors) {
        if (tensor.is_none()) {
            converted.emplace_back();
        } else {
            void *handle = nb::borrow<nb::capsule>(capsules[next++]).data();
            converted.emplace_back(static_cast<TensorHandle>(handle));
        }
    }
    return converted;
}

nb::list to_python(std::initializer_list<TensorHandle> taken_over) {
    nb::list capsules;
    for (TensorHandle handle : taken_over) {
        if (handle) capsules.append(nb::steal(PyCapsule_New(handle, nullptr, nullptr)));
    }
    auto tensors = nb::cast<nb::list>(tensors_of(capsules));
    Py_ssize_t place = 0;
    for (TensorHandle handle : taken_over) {
        if (!handle) tensors.insert(place, nb::none());
        ++place;
    }
    return tensors;
}

}  // namespace bnorm::python::torch
