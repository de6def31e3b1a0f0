// Tensors for tests: filled and read in logical order, by arithmetic of their own.
#pragma once

#include <bnorm.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "floats.hpp"

namespace test {

using Desc = bnorm::memory::desc;
using Dims = bnorm::memory::dims;
using Tag = bnorm::memory::format_tag;
using Values = std::vector<double>;
using Bytes = std::vector<uint8_t>;

// The engine under test is the first GPU if BNORM_TEST_ENGINE is gpu, and else the CPU.
bool on_gpu();
const bnorm::engine &engine();
bnorm::stream &stream();

int64_t count_of(const Dims &dims);
Dims indices_of(const Dims &dims, int64_t element);  // In row-major order.
std::string text_of(const Desc &md);

enum class Layout { plain, channels_last, blocked8, blocked16 };

// Blocked layouts have ranks 3 to 5. At other ranks they fall back to plain.
Desc describe(const Dims &dims, Type type, Layout layout);

// An f32 tensor for each order of the axes, with `gap` unused indices after each axis.
std::vector<Desc> in_every_order(const Dims &dims, int64_t gap = 0);

// Every byte starts as 0xff, which is NaN in each float type. On the CPU the buffer lies between
// two inaccessible pages, and touches one of them.
class Tensor {
public:
    explicit Tensor(const Desc &md);

    // Also zeroes the padding of a blocked layout.
    Tensor(const Desc &md, const Values &values);

    const bnorm::memory &memory() const { return memory_; }
    Values values() const;
    Bytes bytes() const;

    bool is_untouched() const;

    // Whether the padding of a blocked layout is zero, and gaps between elements are untouched.
    bool is_tidy() const;

private:
    std::vector<size_t> byte_offsets(const Dims &dims) const;
    void set_bytes(Bytes bytes);

    Desc md_;
    size_t size_;
    std::shared_ptr<void> mapping_;
    bnorm::memory memory_;
};

}  // namespace test
