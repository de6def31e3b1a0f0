// The tensors of one execution, checked against what the primitive takes.
#pragma once

#include <array>
#include <vector>

#include "common/runtime/memory.hpp"
#include "common/runtime/open_batch.hpp"

namespace bnorm::impl {

// What a primitive takes.
struct Signature {
    std::vector<ArgumentSpec> specs;
    OpenBatch batch;
    bool allows_no_data;  // Even a tensor that has elements needs no buffer.
};

struct Argument {
    // Bytes from the start of its memory's buffer to its first element.
    dim_t start() const { return static_cast<dim_t>(begin - memory->storage->place().address); }

    // The address of its first element, and that of the end of its last.
    uintptr_t begin;
    uintptr_t end;
    const MemoryDesc *md;
    bnorm_memory_t memory;  // Null in a direct call.
};

// The first element of an argument on the host, or null for null.
template <class T = void>
T *host_data(const Argument *argument) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): on the host, an address is a pointer.
    return argument ? reinterpret_cast<T *>(argument->begin) : nullptr;
}

class Arguments {
public:
    // These fail unless every argument is given once, matches, and overlaps nothing that it may
    // not.
    Arguments(const Signature &signature, const bnorm_exec_arg_t *given, int count);
    Arguments(const Signature &signature, const bnorm_direct_arg_t *given, int count,
              dim_t samples);

    // Adds the scratchpad that the primitive owns.
    void set_scratchpad(bnorm_memory &scratchpad);

    // Null if the argument is not used, or has no buffer.
    [[gnu::always_inline]] const Argument *operator[](int id) const { return in_slot(slot_of(id)); }
    const Argument *in_slot(int slot) const {
        return (present_ >> slot & 1) != 0 ? &arguments_[slot] : nullptr;
    }

    // The caller's handle, even if its tensor is empty.
    bnorm_memory_t as_given(const ArgumentSpec &spec) const { return arguments_[spec.slot].memory; }

    // Those of an open batch, or of a slice of it. Otherwise 1.
    dim_t samples() const { return samples_; }

    // Calls `visit(arguments)` for each slice, which has no more samples than were planned for.
    template <class Visit>
    [[gnu::always_inline]] void for_each_slice(const Visit &visit) const {
        if (slice_samples_ < samples_) return for_several_slices(visit);
        if (samples_ > 0) visit(*this);
    }

private:
    Arguments(const Arguments &) = default;

    template <class Visit>
    [[gnu::noinline]] void for_several_slices(const Visit &visit) const {
        Arguments slice = *this;
        for (dim_t first = 0; first < samples_; first += slice.samples_) {
            slice.cut(*this, first);
            visit(slice);
        }
    }

    void take(const ArgumentSpec &spec, bnorm_memory &memory);
    void add(const ArgumentSpec &spec, uintptr_t address, Range bytes);
    void count_samples();
    const ArgumentSpec &spec_in(int slot) const;
    void check_overlaps() const;
    void check_overlap(const ArgumentSpec &output, const ArgumentSpec &other) const;
    void cut(const Arguments &whole, dim_t first);

    static_assert(argument_slots <= 64);

    const Signature &signature_;
    uint64_t present_ = 0;  // A bit for each slot. The other slots are left as they are.
    uint64_t written_ = 0;
    dim_t samples_ = 1;
    dim_t slice_samples_ = 1;
    BatchSizes sizes_;
    std::array<Argument, argument_slots> arguments_;
};

}  // namespace bnorm::impl
