#include "common/arguments.hpp"

#include "common/data_type.hpp"
#include "common/error.hpp"
#include "common/overlap.hpp"

namespace bnorm::impl {
namespace {

using Access = Parameter::Access;
using Match = Parameter::Match;

const Memory *find(const Parameter &parameter, const bnorm_exec_arg_t *given, int count) {
    const Memory *found = nullptr;
    for (int i = 0; i < count; ++i) {
        if (given[i].arg != parameter.id || given[i].memory == nullptr) continue;
        require(found == nullptr, ArgumentName{parameter.id}, " is given twice");
        found = given[i].memory;
    }
    require(found != nullptr || parameter.access == Access::optional_output,
            ArgumentName{parameter.id}, " is missing; the primitive needs ", *parameter.md);
    return found;
}

// Whether the elements follow each other in logical order.
bool is_contiguous(const MemoryDesc &md) {
    dim_t stride = 1;
    for (int i = md.ndims - 1; i >= 0; --i) {
        if (md.dims[i] > 1 && md.strides[i] != stride) return md.elements() == 0;
        stride *= md.dims[i];
    }
    return md.nblocks == 0;
}

void check_descriptor(const Parameter &parameter, const Memory &memory) {
    const ArgumentName name{parameter.id};
    const MemoryDesc &given = memory.md;
    const MemoryDesc &wanted = *parameter.md;
    switch (parameter.match) {
        case Match::tensor:
            require(equal(given, wanted), name, " is ", given, "; the primitive was created for ",
                    wanted);
            break;
        case Match::vector:
            require(given.type == wanted.type && given.elements() == wanted.dims[0] &&
                        is_contiguous(given),
                    name, " is ", given, "; it must be ", wanted.dims[0], " contiguous ",
                    wanted.type, " values");
            break;
        case Match::bytes:
            require(length(memory.bytes) >= wanted.dims[0] && is_contiguous(given), name, " is ",
                    given, "; it must be at least ", wanted.dims[0], " contiguous bytes");
            break;
    }
}

void check_buffer(const Parameter &parameter, const Memory &memory) {
    const ArgumentName name{parameter.id};
    const Storage::Place &place = memory.storage->place();
    const auto alignment = static_cast<uintptr_t>(size_of(parameter.md->type));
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

bool overlap(const Memory &a, const Memory &b) {
    const dim_t apart = distance(a, b);
    return apart < length(a.bytes) && apart > -length(b.bytes) &&
           a.storage->place().space == b.storage->place().space && share_bytes(a.md, b.md, apart);
}

bool exactly_in_place(const Memory &a, const Memory &b) {
    return distance(a, b) == 0 && size_of(a.md.type) == size_of(b.md.type) &&
           same_layout(a.md, b.md);
}

}  // namespace

Arguments::Arguments(const std::vector<Parameter> &parameters, const bnorm_exec_arg_t *given,
                     int count, bool allow_no_data)
    : parameters_(parameters) {
    require(count >= 0, "nargs is ", count, "; it may not be negative");
    require(count == 0 || given != nullptr, "args is null; nargs is ", count);
    for (size_t i = 0; i < parameters.size(); ++i) {
        const Parameter &parameter = parameters[i];
        const Memory *memory = find(parameter, given, count);
        if (memory == nullptr) continue;
        require(memory->engine.get() == parameter.engine ||
                    parameter.engine->can_access(*memory->engine),
                ArgumentName{parameter.id}, " is on another engine; it must be on the primitive's");
        check_descriptor(parameter, *memory);
        if (memory->storage->handle() == nullptr || length(memory->bytes) == 0) {
            require(allow_no_data, ArgumentName{parameter.id},
                    " has a null data handle; it needs a buffer");
            continue;
        }
        check_buffer(parameter, *memory);
        memories_[i] = memory;
    }
    check_overlaps();
}

void Arguments::check_overlaps() const {
    for (size_t i = 0; i < parameters_.size(); ++i) {
        const Parameter &output = parameters_[i];
        if (output.access == Access::input || memories_[i] == nullptr) continue;
        for (size_t j = 0; j < parameters_.size(); ++j) {
            const Parameter &other = parameters_[j];
            if (j == i || memories_[j] == nullptr) continue;
            if (other.access == Access::input && output.match == Match::tensor &&
                other.match == Match::tensor && exactly_in_place(*memories_[i], *memories_[j])) {
                continue;
            }
            if (overlap(*memories_[i], *memories_[j])) {
                fail(bnorm_invalid_arguments, ArgumentName{output.id}, " overlaps ",
                     ArgumentName{other.id}, ", which starts ",
                     distance(*memories_[i], *memories_[j]),
                     " bytes from it; only an input and an output tensor of one layout may share "
                     "memory, exactly in place");
            }
        }
    }
}

}  // namespace bnorm::impl
