// Turns a function on tensors into a kernel that PyTorch's dispatcher can call.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <optional>
#include <tuple>

#include "torch/objects.hpp"

namespace bnorm::python::torch {

// The types of a schema that C++ does not have.
struct OptionalTensor : OwnedTensor {};
struct OutputMask : std::vector<bool> {};

// An absent one is an undefined tensor.
using Results = std::array<OwnedTensor, 3>;

template <class T>
T from_bits(Value value) {
    T converted;
    std::memcpy(&converted, &value, sizeof converted);  // NOLINT(bugprone-sizeof-expression)
    return converted;
}

inline std::optional<Value> take_optional(Value value) {
    auto *box = from_bits<Value *>(value);
    if (!box) return std::nullopt;
    const Value content = *box;
    if (abi.delete_value) {
        abi.delete_value(box);
    } else {
        delete box;
    }
    return content;
}

template <class Item>
void take_list(Value value, std::vector<Item> &items) {
    auto *list = from_bits<ListHandle>(value);
    size_t size = 0;
    abi.list_size(list, &size);
    for (size_t i = 0; i < size; ++i) {
        Value item = 0;
        abi.list_get_item(list, i, &item);
        items.push_back(from_bits<Item>(item));
    }
    abi.delete_list(list);
}

inline OwnedTensor take_tensor(Value value) {
    auto *handle = from_bits<TensorHandle>(value);
    bool is_defined = false;
    abi.is_defined(handle, &is_defined);
    if (is_defined) return OwnedTensor(handle);
    abi.delete_tensor(handle);
    return {};
}

// Takes over an argument from the stack.
template <class T>
T take(Value value) {
    T taken{};
    if constexpr (std::is_same_v<T, OwnedTensor>) {
        taken = take_tensor(value);
    } else if constexpr (std::is_same_v<T, OptionalTensor>) {
        if (const auto content = take_optional(value)) taken = {take_tensor(*content)};
    } else if constexpr (std::is_same_v<T, std::optional<double>>) {
        if (const auto content = take_optional(value)) taken = from_bits<double>(*content);
    } else if constexpr (std::is_arithmetic_v<T>) {
        taken = from_bits<T>(value);
    } else {
        take_list(value, taken);
    }
    return taken;
}

template <class T>
nb::object give_to_python(T &argument) {
    if constexpr (std::is_base_of_v<OwnedTensor, T>) {
        return to_python({argument.release()})[0];
    } else if constexpr (std::is_same_v<T, OutputMask>) {
        return nb::cast(static_cast<std::vector<bool> &>(argument));
    } else {
        return nb::cast(argument);
    }
}

template <auto kernel>
class Boxed;

template <class... Arguments, Results (*kernel)(const Arguments &...)>
class Boxed<kernel> {
public:
    // A Python function that runs PyTorch's own kernel.
    static inline nb::handle original;

    static void run(Value *stack, uint64_t /*arguments*/, uint64_t count) {
        auto arguments = take_all(stack, std::index_sequence_for<Arguments...>());
        Results results;
        try {
            results = std::apply(kernel, arguments);
        } catch (const error &) {
            results = std::apply(run_original, arguments);
        }
        for (uint64_t i = 0; i < count; ++i) {
            TensorHandle handle = results[i].release();
            if (!handle) abi.new_uninitialized_tensor(&handle);
            stack[i] = reinterpret_cast<uintptr_t>(handle);
        }
    }

private:
    template <size_t... i>
    static std::tuple<Arguments...> take_all(const Value *stack,
                                             std::index_sequence<i...> /*all*/) {
        return {take<Arguments>(stack[i])...};
    }

    static Results run_original(Arguments &...arguments) {
        const nb::gil_scoped_acquire python_may_run;
        try {
            std::vector<OwnedTensor> tensors = from_python(original(give_to_python(arguments)...));
            Results results;
            std::move(tensors.begin(), tensors.end(), results.begin());
            return results;
        } catch (const nb::python_error &failure) {
            // The stable ABI has no way to keep the exception's class.
            throw std::runtime_error(nb::str(failure.value()).c_str());
        }
    }
};

}  // namespace bnorm::python::torch
