// Repeats a call on NumPy arrays without the Python code that checked and arranged it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

#include "bindings.hpp"

namespace bnorm::python {
namespace {

// An array's memory, for as long as something else keeps the array.
class Buffer : public Py_buffer {
public:
    Buffer(nb::handle array, int what) : Py_buffer() {
        if (PyObject_GetBuffer(array.ptr(), this, what) != 0) PyErr_Clear();
    }
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;
    ~Buffer() { PyBuffer_Release(this); }
};

// A value of a call: an argument, or an array that was made for it.
struct Slot {
    nb::object value;
    void *address = nullptr;
};

// All that Python's checks can see of some arguments, which is all but the arrays' contents.
class Signature {
public:
    Signature(const nb::tuple &args, const nb::dict &kwargs, nb::handle array_type)
        : array_type_(array_type) {
        text.reserve(256);
        slots.reserve(max_arguments);
        for (const nb::handle value : args) add_argument(value);
        for (const auto [name, value] : kwargs) {
            add_constant(name);
            text += '=';
            add_argument(value);
        }
    }

    std::string text;
    std::vector<Slot> slots;
    bool is_complete = true;

private:
    void add_bytes(const void *bytes, size_t size) {
        text.append(static_cast<const char *>(bytes), size);
    }

    template <class Number>
    void add_number(char tag, Number value) {
        text += tag;
        add_bytes(&value, sizeof value);
    }

    void add_argument(nb::handle value) {
        void *address = nullptr;
        if (value.type().is(array_type_)) {
            address = add_array(value);
        } else {
            add_constant(value);
        }
        slots.push_back({nb::borrow(value), address});
    }

    void *add_array(nb::handle array) {
        const Buffer buffer(array, PyBUF_RECORDS_RO);
        is_complete &= buffer.obj && buffer.itemsize > 0;
        if (!is_complete) return nullptr;
        const auto first_use = std::find_if(slots.begin(), slots.end(),
                                            [&](const Slot &slot) { return slot.value.is(array); });
        const bool is_aligned = reinterpret_cast<uintptr_t>(buffer.buf) % buffer.itemsize == 0;
        add_number('a', std::array<int, 4>{static_cast<int>(first_use - slots.begin()), buffer.ndim,
                                           buffer.readonly, is_aligned});
        add_bytes(buffer.shape, buffer.ndim * sizeof *buffer.shape);
        add_bytes(buffer.strides, buffer.ndim * sizeof *buffer.strides);
        text.append(buffer.format).push_back('\0');
        return buffer.buf;
    }

    void add_constant(nb::handle value) {
        if (!PyTuple_CheckExact(value.ptr())) return add_scalar(value);
        // A long one holds data, which a replay would have to keep.
        is_complete &= nb::len(value) <= BNORM_MAX_NDIMS;
        if (!is_complete) return;
        add_number('t', nb::len(value));
        for (const nb::handle item : value) add_scalar(item);
    }

    void add_scalar(nb::handle value) {
        int64_t integer = 0;
        const char *letters = nullptr;
        if (value.is_none() || PyBool_Check(value.ptr())) {
            add_number('o', static_cast<const void *>(value.ptr()));
        } else if (PyFloat_CheckExact(value.ptr())) {
            add_number('f', nb::cast<double>(value));
        } else if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, integer)) {
            add_number('i', integer);
        } else if (PyUnicode_CheckExact(value.ptr()) && nb::try_cast(value, letters)) {
            add_number('s', nb::len(value));
            text += letters;
        } else {
            is_complete = false;
        }
    }

    nb::handle array_type_;
};

// A function that returns an array, and the slot of its argument if it takes one.
using Maker = std::pair<nb::object, std::optional<size_t>>;

struct Replay {
    Call call;
    std::vector<Maker> makers;     // Each one's array takes the next slot.
    std::vector<size_t> operands;  // The slot of each argument of the call.
    std::vector<size_t> results;
    nb::object pack;  // Turns a list of several results into the value to return.
};

// Those of one function.
class Replays {
public:
    nb::object run(const nb::tuple &args, const nb::dict &kwargs) const {
        Signature signature(args, kwargs, array_type_);
        const auto found = signature.is_complete ? known_.find(signature.text) : known_.end();
        if (found == known_.end()) return nb::none();
        // Another thread may forget it while this one runs.
        const std::shared_ptr<const Replay> replay = found->second;
        std::vector<Slot> &slots = signature.slots;
        for (const auto &[make, from] : replay->makers) {
            const nb::object array = from ? make(slots[*from].value) : make();
            slots.push_back({array, Buffer(array, PyBUF_STRIDES).buf});
        }
        Call::Addresses addresses{};
        std::transform(replay->operands.begin(), replay->operands.end(), addresses.begin(),
                       [&](size_t slot) { return slots[slot].address; });
        {
            const nb::gil_scoped_release others_may_run;
            replay->call.run(usual_stream(), addresses);
        }
        if (replay->results.size() == 1) return slots[replay->results[0]].value;
        nb::list results;
        for (const size_t slot : replay->results) results.append(slots[slot].value);
        return replay->pack(results);
    }

    void remember(const nb::tuple &args, const nb::dict &kwargs, const Replay &replay) {
        constexpr size_t capacity = 256;
        const Signature signature(args, kwargs, array_type_);
        if (!signature.is_complete) return;
        if (known_.size() == capacity) known_.clear();
        known_[signature.text] = std::make_shared<const Replay>(replay);
    }

private:
    nb::object array_type_ = nb::module_::import_("numpy").attr("ndarray");
    std::unordered_map<std::string, std::shared_ptr<const Replay>> known_;
};

}  // namespace

void bind_replays(nb::module_ &module) {
    nb::class_<Replay>(module, "Replay")
        .def(nb::init<Call, std::vector<Maker>, std::vector<size_t>, std::vector<size_t>,
                      nb::object>());
    nb::class_<Replays>(module, "Replays")
        .def(nb::init<>())
        .def("run", &Replays::run)
        .def("remember", &Replays::remember);
}

}  // namespace bnorm::python
