#include "common/runtime/arguments.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/memory/overlap.hpp"

namespace bnorm::impl {
namespace {

bnorm_memory_t value_of(const bnorm_exec_arg_t &argument) { return argument.memory; }
const void *value_of(const bnorm_direct_arg_t &argument) { return argument.data; }

[[gnu::noinline]] int slot_of_attribute(const Signature &signature, int id) {
    for (const ArgumentSpec &spec : signature.specs) {
        if (spec.id == id) return spec.slot;
    }
    return 0;
}

// What the caller gave for each slot.
template <class Given>
class GivenValues {
public:
    using Value = decltype(value_of(Given{}));

    [[gnu::always_inline]] GivenValues(const Signature &signature, const Given *given, int count) {
        require(count >= 0, "nargs is ", count, "; it may not be negative");
        require(count == 0 || given != nullptr, "args is null; nargs is ", count);
        for (int i = 0; i < count; ++i) {
            if (value_of(given[i]) == nullptr) continue;
            const int id = given[i].arg;
            const int slot = is_for_attribute(id) ? slot_of_attribute(signature, id) : slot_of(id);
            repeated_ |= given_ & uint64_t{1} << slot;
            given_ |= uint64_t{1} << slot;
            values_[slot] = value_of(given[i]);
        }
    }

    [[gnu::always_inline]] Value operator[](const ArgumentSpec &spec) const {
        require((repeated_ >> spec.slot & 1) == 0, ArgumentName{spec.id}, " is given twice");
        return (given_ >> spec.slot & 1) != 0 ? values_[spec.slot] : nullptr;
    }

private:
    uint64_t given_ = 0;
    uint64_t repeated_ = 0;
    std::array<Value, argument_slots> values_;
};

[[gnu::noinline]] void check_engine(const ArgumentSpec &spec, const Memory &memory) {
    const ArgumentName name{spec.id};
    if (spec.match == Match::scalar) {
        require(memory.engine->kind() == bnorm_cpu, name,
                " is on a GPU engine; it must be on a CPU engine");
    } else {
        require(memory.engine.get() == spec.engine || spec.engine->can_access(*memory.engine), name,
                " is on another engine; it must be on the primitive's");
    }
}

bool fits_pattern(const MemoryDesc &md, const MemoryDesc &pattern) {
    const auto fits = [](dim_t value, dim_t wanted) {
        return wanted == BNORM_RUNTIME_DIM_VAL || value == wanted;
    };
    bool same = md.type == pattern.type && md.ndims == pattern.ndims && same_blocks(md, pattern);
    for (int i = 0; same && i < md.ndims; ++i)
        same = fits(md.dims[i], pattern.dims[i]) &&
               (md.padded_dims[i] <= 1 || fits(md.strides[i], pattern.strides[i]));
    return same;
}

[[gnu::always_inline]] inline bool is_vector_like(const Memory &memory, const ArgumentSpec &spec) {
    return memory.is_contiguous && memory.type == spec.type &&
           length(memory.bytes) == length(spec.bytes);
}

// Returns the descriptor that the execution goes by, which is the primitive's if it was given the
// parent of a submemory.
[[gnu::noinline]] const MemoryDesc &check_descriptor(const ArgumentSpec &spec, const Memory &memory,
                                                     Sizes batch) {
    const ArgumentName name{spec.id};
    const MemoryDesc &given = memory.md;
    const MemoryDesc &wanted = *spec.md;
    switch (spec.match) {
        case Match::tensor:
            if (wanted.is_submemory && is_submemory_of(wanted, given)) return wanted;
            require(equal(given, wanted), name, " is ", given, "; the primitive was created for ",
                    wanted);
            break;
        case Match::samples:
            fail(bnorm_invalid_arguments, name, " is ", given, "; the primitive was created for ",
                 wanted, ", and BNORM_ARG_SRC starts with the sizes ", batch,
                 ". A runtime stride must leave no gap");
        case Match::pattern:
            require(fits_pattern(given, wanted), name, " is ", given,
                    "; the primitive was created for ", wanted);
            break;
        case Match::later: break;
        case Match::vector:
            require(is_vector_like(memory, spec), name, " is ", given, "; it must be ",
                    wanted.elements(), " contiguous ", wanted.type, " values");
            break;
        case Match::bytes:
            require(length(memory.bytes) >= length(spec.bytes) && memory.is_contiguous, name,
                    " is ", given, "; it must be at least ", length(spec.bytes),
                    " contiguous bytes");
            break;
        case Match::scalar:
            require((given.type == bnorm_f32 || given.type == bnorm_f64) && given.elements() == 1 &&
                        memory.is_contiguous,
                    name, " is ", given, "; it must be one f32 or f64 value");
            break;
    }
    return given;
}

bool is_tensor(const ArgumentSpec &spec) { return spec.match <= Match::samples; }

}  // namespace

[[gnu::always_inline]] inline void Arguments::add(const ArgumentSpec &spec, uintptr_t address,
                                                  Range bytes) {
    Argument &argument = arguments_[spec.slot];
    const auto alignment = static_cast<uintptr_t>(
        spec.match == Match::scalar ? size_of(argument.md->type) : spec.alignment);
    require((address & (alignment - 1)) == 0, ArgumentName{spec.id}, " is ",
            address & (alignment - 1), " bytes past a multiple of ", alignment,
            "; it must be aligned to its elements");
    argument.begin = address + bytes.begin;
    argument.end = address + bytes.end;
    present_ |= uint64_t{1} << spec.slot;
    written_ |= uint64_t{spec.access == Access::output} << spec.slot;
}

// The usual matches are settled here, and all others by functions that a call seldom reaches.
[[gnu::always_inline]] inline void Arguments::take(const ArgumentSpec &spec, bnorm_memory &memory) {
    if (memory.engine.get() != spec.engine || spec.match == Match::scalar)
        check_engine(spec, memory);
    const bool matches = spec.match == Match::vector ? is_vector_like(memory, spec)
                         : spec.match == Match::samples
                             ? signature_.batch.fits(memory.md, spec, sizes_)
                             : spec.match == Match::tensor && equal(memory.md, *spec.md);
    const MemoryDesc &md =
        matches ? memory.md
                : check_descriptor(spec, memory, {sizes_.data(), signature_.batch.rank()});
    const Range bytes = &md == spec.md ? spec.bytes : memory.bytes;
    arguments_[spec.slot].md = &md;
    if (length(bytes) == 0) return;

    const ArgumentName name{spec.id};
    if (memory.storage->handle() == nullptr)
        return require(signature_.allows_no_data || samples_ == 0, name,
                       " has a null data handle; it needs a buffer");
    const Storage::Place &place = memory.storage->place();
    add(spec, place.address, bytes);
    require(static_cast<uint64_t>(bytes.end) <= place.capacity, name, " has a buffer of ",
            place.capacity, " bytes; its descriptor needs ", bytes.end);
}

[[gnu::always_inline]] inline void Arguments::count_samples() {
    const OpenBatch &batch = signature_.batch;
    samples_ = batch.count_samples(signature_.specs.front(), sizes_);
    slice_samples_ =
        std::min({samples_, batch.count_even_samples(sizes_), batch.planned_samples()});
}

inline const ArgumentSpec &Arguments::spec_in(int slot) const {
    return *std::find_if(signature_.specs.begin(), signature_.specs.end(),
                         [&](const ArgumentSpec &spec) { return spec.slot == slot; });
}

// Comparing addresses settles nearly every pair.
[[gnu::always_inline]] inline void Arguments::check_overlaps() const {
    for (uint64_t outputs = written_; outputs != 0; outputs &= outputs - 1) {
        const int output = __builtin_ctzll(outputs);
        const Argument &written = arguments_[output];
        // Two outputs are compared once, in the turn of the first.
        for (uint64_t others = (present_ & ~written_) | (outputs & (outputs - 1)); others != 0;
             others &= others - 1) {
            const int other = __builtin_ctzll(others);
            if (arguments_[other].begin < written.end && written.begin < arguments_[other].end)
                check_overlap(spec_in(output), spec_in(other));
        }
    }
}

[[gnu::hot]] Arguments::Arguments(const Signature &signature, const bnorm_exec_arg_t *given,
                                  int count)
    : signature_(signature) {
    const GivenValues values(signature, given, count);
    const OpenBatch &batch = signature.batch;
    for (const ArgumentSpec &spec : signature.specs) {
        bnorm_memory *memory = arguments_[spec.slot].memory = values[spec];
        require(memory || spec.optional, ArgumentName{spec.id}, " is missing; the primitive needs ",
                *spec.md);
        if (memory == nullptr) continue;
        if (batch && spec.id == BNORM_ARG_SRC) {
            for (int axis = 0; axis < batch.rank(); ++axis) sizes_[axis] = memory->md.dims[axis];
            count_samples();
        }
        take(spec, *memory);
    }
    check_overlaps();
}

[[gnu::hot]] Arguments::Arguments(const Signature &signature, const bnorm_direct_arg_t *given,
                                  int count, dim_t samples)
    : signature_(signature) {
    const GivenValues values(signature, given, count);
    const OpenBatch &batch = signature.batch;
    if (batch || samples != 1) {
        batch.find_sizes(samples, sizes_);
        count_samples();
    }
    for (const ArgumentSpec &spec : signature.specs) {
        if (spec.id == BNORM_ARG_SCRATCHPAD) continue;
        const void *data = values[spec];
        if (length(spec.bytes) == 0 || samples_ == 0) continue;
        require(data || spec.optional || signature.allows_no_data, ArgumentName{spec.id},
                " is missing or null; the primitive needs ", *spec.md);
        if (data == nullptr) continue;
        arguments_[spec.slot].md = spec.md;
        arguments_[spec.slot].memory = nullptr;
        const dim_t further = (batch.count_samples(spec, sizes_) - 1) * spec.sample_bytes;
        add(spec, reinterpret_cast<uintptr_t>(data), {spec.bytes.begin, spec.bytes.end + further});
    }
    check_overlaps();
}

void Arguments::set_scratchpad(bnorm_memory &scratchpad) {
    constexpr int slot = slot_of(BNORM_ARG_SCRATCHPAD);
    const uintptr_t address = scratchpad.storage->place().address;
    arguments_[slot] = {address, address + scratchpad.bytes.end, &scratchpad.md, &scratchpad};
    present_ |= uint64_t{1} << slot;
}

// For two arguments whose addresses interleave.
[[gnu::hot]] void Arguments::check_overlap(const ArgumentSpec &output,
                                           const ArgumentSpec &other) const {
    const Argument &written = arguments_[output.slot];
    const Argument &near = arguments_[other.slot];
    const auto apart = static_cast<dim_t>(near.begin - written.begin);
    const bool is_in_place =
        other.access == Access::input && apart == 0 &&
        (output.in_place_of == other.id ||
         (is_tensor(output) && is_tensor(other) && output.alignment == other.alignment &&
          same_layout(*written.md, *near.md)));
    if (is_in_place || (written.memory && written.memory->storage->place().space !=
                                              near.memory->storage->place().space))
        return;
    const auto layout_of = [&](const ArgumentSpec &spec) {
        const MemoryDesc &md = *arguments_[spec.slot].md;
        if (!md.has_runtime_values()) return md;
        const OpenBatch &batch = signature_.batch;
        MemoryDesc known = batch.with_samples(md, batch.count_samples(spec, sizes_));
        known.strides[batch.rank() - 1] = spec.sample_bytes / spec.alignment;
        return known;
    };
    require(!share_bytes(layout_of(output), layout_of(other), apart), ArgumentName{output.id},
            " overlaps ", ArgumentName{other.id}, ", which starts ", apart,
            " bytes from it; only an input and an output tensor of one layout may share memory, "
            "exactly in place");
}

void Arguments::cut(const Arguments &whole, dim_t first) {
    const OpenBatch &batch = signature_.batch;
    const dim_t even = batch.count_even_samples(sizes_);
    samples_ = smaller(slice_samples_, even - first % even);
    for (const ArgumentSpec &spec : signature_.specs) {
        if (const Argument *argument = whole.in_slot(spec.slot))
            arguments_[spec.slot].begin =
                argument->begin + batch.index_in(spec, sizes_, first) * spec.sample_bytes;
    }
}

}  // namespace bnorm::impl
