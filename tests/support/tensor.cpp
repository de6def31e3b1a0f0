#include "tensor.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "pages.hpp"

namespace test {
namespace {

constexpr uint8_t untouched = 0xff;

size_t element_size(const Desc &md) { return bnorm::memory::data_type_size(md.get_data_type()); }

std::string joined(const Dims &values) {
    std::string text;
    for (const int64_t value : values) text += (text.empty() ? "" : "x") + std::to_string(value);
    return text;
}

// The descriptor is queried once, because that takes far longer than finding an offset.
auto offsets_along(const Desc &md, int axis) {
    return [axis, blocks = md.get_inner_blks(), block_axes = md.get_inner_idxs(),
            outer_stride = md.get_strides()[axis]](int64_t index) {
        int64_t offset = 0;
        int64_t stride = 1;
        for (size_t i = blocks.size(); i-- > 0; stride *= blocks[i]) {
            if (block_axes[i] != axis) continue;
            offset += index % blocks[i] * stride;
            index /= blocks[i];
        }
        return offset + index * outer_stride;
    };
}

size_t bytes_needed(const Desc &md) {
    if (md.get_size() == 0) return 0;
    const Dims dims = md.get_padded_dims();
    int64_t last = md.get_submemory_offset();
    for (int axis = 0; axis < md.get_ndims(); ++axis) {
        last += offsets_along(md, axis)(dims[axis] - 1);
    }
    return (last + 1) * element_size(md);
}

}  // namespace

bool on_gpu() {
    const char *kind = std::getenv("BNORM_TEST_ENGINE");
    return kind != nullptr && std::string(kind) == "gpu";
}

const bnorm::engine &engine() {
    using Kind = bnorm::engine::kind;
    // Never destroyed, because a driver may be gone by the time that statics are.
    static const auto *shared = new bnorm::engine(on_gpu() ? Kind::gpu : Kind::cpu, 0);
    return *shared;
}

bnorm::stream &stream() {
    static auto *shared = new bnorm::stream(engine());
    return *shared;
}

int64_t count_of(const Dims &dims) {
    return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

Dims indices_of(const Dims &dims, int64_t element) {
    Dims indices(dims.size());
    for (size_t axis = dims.size(); axis-- > 0; element /= dims[axis])
        indices[axis] = element % dims[axis];
    return indices;
}

std::string text_of(const Desc &md) {
    return std::string(bnorm_dt2str(bnorm::memory::convert_to_c(md.get_data_type()))) + " " +
           joined(md.get_dims()) + " strides " + joined(md.get_strides()) + " blocks [" +
           joined(md.get_inner_blks()) + "] offset " + std::to_string(md.get_submemory_offset());
}

Desc describe(const Dims &dims, Type type, Layout layout) {
    const Tag tags[3][3] = {{Tag::nwc, Tag::nhwc, Tag::ndhwc},
                            {Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c},
                            {Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}};
    if (layout == Layout::plain || dims.size() < 3 || dims.size() > 5) return {dims, type, Dims()};
    return {dims, type, tags[static_cast<int>(layout) - 1][dims.size() - 3]};
}

std::vector<Desc> in_every_order(const Dims &dims, int64_t gap) {
    std::vector<size_t> order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<Desc> all;
    do {
        Dims strides(dims.size());
        int64_t stride = 1;
        for (const size_t axis : order) {
            strides[axis] = stride;
            stride *= dims[axis] + gap;
        }
        all.emplace_back(dims, Type::f32, strides);
    } while (std::next_permutation(order.begin(), order.end()));
    return all;
}

Tensor::Tensor(const Desc &md) : md_(md), size_(bytes_needed(md)) {
    void *buffer = on_gpu()    ? BNORM_MEMORY_ALLOCATE
                   : size_ > 0 ? map_between_guards(size_, mapping_)
                               : nullptr;
    memory_ = bnorm::memory(md, engine(), buffer);
    set_bytes(Bytes(size_, untouched));
}

Tensor::Tensor(const Desc &md, const Values &values) : Tensor(md) {
    Bytes contents(size_, untouched);
    const size_t size = element_size(md);
    if (md.get_padded_dims() != md.get_dims()) {
        for (const size_t offset : byte_offsets(md.get_padded_dims())) {
            std::fill_n(&contents[offset], size, 0);
        }
    }
    const std::vector<size_t> offsets = byte_offsets(md.get_dims());
    if (offsets.size() != values.size()) throw std::logic_error("wrong number of values");
    const Type type = md.get_data_type();
    for (size_t i = 0; i < values.size(); ++i) encode(type, values[i], &contents[offsets[i]]);
    set_bytes(std::move(contents));
}

std::vector<size_t> Tensor::byte_offsets(const Dims &dims) const {
    const size_t size = element_size(md_);
    std::vector<size_t> offsets(md_.is_zero() ? 0 : 1, md_.get_submemory_offset() * size);
    for (int axis = 0; axis < md_.get_ndims(); ++axis) {
        std::vector<size_t> steps(dims[axis]);
        const auto offset_of = offsets_along(md_, axis);
        for (int64_t i = 0; i < dims[axis]; ++i) steps[i] = offset_of(i) * size;
        std::vector<size_t> next;
        next.reserve(offsets.size() * steps.size());
        for (const size_t offset : offsets) {
            for (const size_t step : steps) next.push_back(offset + step);
        }
        offsets.swap(next);
    }
    return offsets;
}

Values Tensor::values() const {
    const Bytes contents = bytes();
    const Type type = md_.get_data_type();
    const std::vector<size_t> offsets = byte_offsets(md_.get_dims());
    Values result(offsets.size());
    for (size_t i = 0; i < offsets.size(); ++i) result[i] = decode(type, &contents[offsets[i]]);
    return result;
}

Bytes Tensor::bytes() const {
    stream().wait();
    auto *data = memory_.map_data<uint8_t>();
    Bytes contents(data, data + size_);
    memory_.unmap_data(data);
    return contents;
}

void Tensor::set_bytes(Bytes bytes) {
    if (!on_gpu()) {
        std::copy(bytes.begin(), bytes.end(), static_cast<uint8_t *>(memory_.get_data_handle()));
        return;
    }
    // Not through a mapping, whose writes Oclgrind does not count as initializing.
    const Desc raw({static_cast<int64_t>(size_)}, Type::u8, Tag::x);
    const bnorm::memory from(raw, bnorm::engine(bnorm::engine::kind::cpu, 0), bytes.data());
    const bnorm::memory to(raw, engine(), memory_.get_data_handle());
    bnorm::reorder(from, to).execute(stream(), from, to);
}

bool Tensor::is_untouched() const { return bytes() == Bytes(size_, untouched); }

bool Tensor::is_tidy() const {
    const size_t size = element_size(md_);
    if (count_of(md_.get_dims()) * size == size_) return true;
    const Bytes actual = bytes();
    const Type type = md_.get_data_type();
    Bytes expected(size_, untouched);
    for (const size_t offset : byte_offsets(md_.get_padded_dims())) {
        // Either sign of zero will do.
        if (decode(type, &actual[offset]) == 0) {
            std::copy_n(&actual[offset], size, &expected[offset]);
        } else {
            expected[offset] = ~actual[offset];
        }
    }
    for (const size_t offset : byte_offsets(md_.get_dims())) {
        std::copy_n(&actual[offset], size, &expected[offset]);
    }
    return actual == expected;
}

}  // namespace test
