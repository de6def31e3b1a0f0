#include "common/runtime/arguments.hpp"

#include <algorithm>
#include <bitset>
#include <new>

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"
#include "common/memory/derived_desc.hpp"
#include "common/memory/overlap.hpp"

namespace bnorm::impl {
namespace {

int slot_in(const std::vector<ArgumentSpec> &specs, int id) {
    if (!is_for_attribute(id)) return slot_of(id);
    for (const ArgumentSpec &spec : specs) {
        if (spec.id == id) return spec.slot;
    }
    return 0;
}

void check_engine(const ArgumentSpec &spec, const Memory &memory) {
    const ArgumentName name{spec.id};
    if (spec.match == Match::scalar) {
        require(memory.engine->kind() == bnorm_cpu, name,
                " is on a GPU engine; it must be on a CPU engine");
    } else {
        require(memory.engine == spec.engine || spec.engine->can_access(*memory.engine), name,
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

void check_descriptor(const ArgumentSpec &spec, const Memory &memory) {
    const ArgumentName name{spec.id};
    const MemoryDesc &given = memory.md;
    const MemoryDesc &wanted = *spec.md;
    switch (spec.match) {
        case Match::tensor:
            require(equal(given, wanted), name, " is ", given, "; the primitive was created for ",
                    wanted);
            break;
        case Match::pattern:
            require(fits_pattern(given, wanted), name, " is ", given,
                    "; the primitive was created for ", wanted);
            break;
        case Match::later: break;
        case Match::vector:
            require(given.type == wanted.type && memory.vector_length == spec.elements, name,
                    " is ", given, "; it must be ", spec.elements, " contiguous ", wanted.type,
                    " values");
            break;
        case Match::bytes:
            require(length(memory.bytes) >= spec.elements && memory.vector_length >= 0, name,
                    " is ", given, "; it must be at least ", spec.elements, " contiguous bytes");
            break;
        case Match::scalar:
            require(
                (given.type == bnorm_f32 || given.type == bnorm_f64) && memory.vector_length == 1,
                name, " is ", given, "; it must be one f32 or f64 value");
            break;
    }
}

void check_buffer(const ArgumentSpec &spec, const Memory &memory) {
    const ArgumentName name{spec.id};
    const Storage::Place &place = memory.storage->place();
    const auto alignment =
        static_cast<uintptr_t>(spec.match == Match::bytes ? 1 : size_of(memory.md.type));
    require((place.address & (alignment - 1)) == 0, name, " is ", place.address & (alignment - 1),
            " bytes past a multiple of ", alignment, "; it must be aligned to its elements");
    require(static_cast<uint64_t>(memory.bytes.end) <= place.capacity, name, " has a buffer of ",
            place.capacity, " bytes; its descriptor needs ", memory.bytes.end);
}

// Bytes from the first element of `a` to that of `b`.
dim_t distance(const Memory &a, const Memory &b) {
    return static_cast<dim_t>(b.storage->place().address - a.storage->place().address) +
           b.bytes.begin - a.bytes.begin;
}

bool is_in_place(const ArgumentSpec &output, const Memory &written, const ArgumentSpec &input,
                 const Memory &read) {
    if (input.access != Access::input || distance(written, read) != 0) return false;
    return output.in_place_of == input.id ||
           (output.match == Match::tensor && input.match == Match::tensor &&
            size_of(written.md.type) == size_of(read.md.type) && same_layout(written.md, read.md));
}

// For two memories whose addresses interleave.
void check_overlap(const ArgumentSpec &output, const Memory &written, const ArgumentSpec &other,
                   const Memory &memory) {
    const dim_t apart = distance(written, memory);
    require(written.storage->place().space != memory.storage->place().space ||
                is_in_place(output, written, other, memory) ||
                !share_bytes(written.md, memory.md, apart),
            ArgumentName{output.id}, " overlaps ", ArgumentName{other.id}, ", which starts ", apart,
            " bytes from it; only an input and an output tensor of one layout may share memory, "
            "exactly in place");
}

}  // namespace

Arguments::Arguments(const std::vector<ArgumentSpec> &specs, const bnorm_exec_arg_t *given,
                     int count, bool allow_no_data) {
    require(count >= 0, "nargs is ", count, "; it may not be negative");
    require(count == 0 || given != nullptr, "args is null; nargs is ", count);
    std::bitset<argument_slots> repeated;
    for (int i = 0; i < count; ++i) {
        if (given[i].memory == nullptr) continue;
        const int slot = slot_in(specs, given[i].arg);
        if (given_[slot]) repeated[slot] = true;
        given_[slot] = given[i].memory;
    }

    for (const ArgumentSpec &spec : specs) {
        const ArgumentName name{spec.id};
        const Memory *memory = given_[spec.slot];
        require(!repeated[spec.slot], name, " is given twice");
        require(memory || spec.optional, name, " is missing; the primitive needs ", *spec.md);
        if (memory == nullptr) continue;
        check_engine(spec, *memory);
        memory = &match(spec, *memory);
        if (length(memory->bytes) == 0) continue;
        if (memory->storage->handle() == nullptr) {
            require(allow_no_data, name, " has a null data handle; it needs a buffer");
            continue;
        }
        check_buffer(spec, *memory);
        memories_[spec.slot] = memory;
    }
    check_overlaps(specs);
}

const Memory &Arguments::match(const ArgumentSpec &spec, const Memory &given) {
    if (spec.match == Match::tensor && spec.md->is_submemory && is_submemory_of(*spec.md, given.md))
        return *new (&slices_[spec.slot].memory) Memory(*spec.md, *given.engine, *given.storage);
    check_descriptor(spec, given);
    return given;
}

// Comparing addresses settles nearly every pair.
void Arguments::check_overlaps(const std::vector<ArgumentSpec> &specs) const {
    struct Span {
        uintptr_t begin;
        uintptr_t end;
        const ArgumentSpec *spec;
    };
    std::array<Span, argument_slots> spans;
    size_t count = 0;
    for (const ArgumentSpec &spec : specs) {
        const Memory *memory = memories_[spec.slot];
        if (memory == nullptr) continue;
        const uintptr_t address = memory->storage->place().address;
        const Span span{address + memory->bytes.begin, address + memory->bytes.end, &spec};
        for (size_t i = 0; i < count; ++i) {
            if (std::max(span.begin, spans[i].begin) >= std::min(span.end, spans[i].end)) continue;
            const ArgumentSpec &earlier = *spans[i].spec;
            if (earlier.access == Access::output) {
                check_overlap(earlier, *memories_[earlier.slot], spec, *memory);
            } else if (spec.access == Access::output) {
                check_overlap(spec, *memory, earlier, *memories_[earlier.slot]);
            }
        }
        spans[count++] = span;
    }
}

}  // namespace bnorm::impl
