#include "cpu/reorder/boxes.hpp"

#include <algorithm>

namespace bnorm::impl::cpu {
namespace {

// Every block is a power of two, so the smaller of two divides the larger. An axis is then whole
// large blocks, whole small ones, and single elements.
void split_along(const AxisLayout &from, const AxisLayout &to, dim_t size, const Box &box,
                 std::vector<Box> &parts) {
    const dim_t units[] = {larger(from.block, to.block), smaller(from.block, to.block), 1};
    dim_t done = 0;
    for (int level = 0; level < 3; ++level) {
        const dim_t count = (size - done) / units[level];
        if (count == 0) continue;
        Box &part = parts.emplace_back(box);
        part.from_start += from.offset(done);
        part.to_start += to.offset(done);
        for (int inner = level; inner < 3; ++inner) {
            const dim_t steps = inner == level ? count : units[inner - 1] / units[inner];
            if (steps > 1)
                part.axes.push_back({steps, from.offset(units[inner]), to.offset(units[inner])});
        }
        done += count * units[level];
    }
}

void merge_axes_of(Box &box) {
    std::vector<CopyAxis> &axes = box.axes;
    std::sort(axes.begin(), axes.end(),
              [](const CopyAxis &a, const CopyAxis &b) { return a.to < b.to; });
    for (size_t i = 1; i < axes.size();) {
        CopyAxis &inner = axes[i - 1];
        if (axes[i].from == inner.from * inner.size && axes[i].to == inner.to * inner.size) {
            inner.size *= axes[i].size;
            axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
        } else {
            ++i;
        }
    }
    if (axes.empty()) axes.push_back({1, 1, 1});
    if (axes.size() == 1) axes.push_back({1, 0, 0});
}

}  // namespace

std::vector<Box> boxes_of(const MemoryDesc &from, const MemoryDesc &to) {
    std::vector<Box> boxes(1);
    for (int axis = 0; axis < to.ndims; ++axis) {
        std::vector<Box> parts;
        for (const Box &box : boxes)
            split_along(from.axis(axis), to.axis(axis), to.dims[axis], box, parts);
        boxes.swap(parts);
    }
    for (Box &box : boxes) merge_axes_of(box);
    return boxes;
}

}  // namespace bnorm::impl::cpu
