#include "cpu/reorder/with_steps.hpp"

#include <algorithm>

#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/thread_memory.hpp"
#include "cpu/platform/threads.hpp"
#include "cpu/platform/tuning.hpp"
#include "cpu/strip/strip.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t tile_elements = 2048;
constexpr dim_t transposed_row = 64;

struct TileBuffers {
    Buffer<tile_elements * sizeof(double)> values;
    StripBuffers strip;
};

int innermost_axis(const MemoryDesc &md) {
    if (md.nblocks > 0) return static_cast<int>(md.block_axes[md.nblocks - 1]);
    const Numbering all(md, ~AxisSet());
    return all.rank() > 0 ? all.axis(0) : 0;
}

// The inner axes of dst. If src runs along another axis, that one stays out, to be transposed.
AxisSet axes_of_rows(const MemoryDesc &src, const MemoryDesc &dst) {
    AxisSet axes = AxisSet().set(innermost_axis(dst));
    const Numbering all(dst, ~AxisSet());
    for (int i = 0; dst.nblocks == 0 && i < all.rank(); ++i) {
        if (i > 0 && all.axis(i) == innermost_axis(src)) break;
        axes.set(all.axis(i));
    }
    return axes;
}

// A tile is some rows by some columns of both tensors, and makes one strip.
class QuantizingReorder final : public Implementation {
public:
    QuantizingReorder(const Reorder &request, const KernelSet &set)
        : request_(request),
          set_(set),
          real_(real_for(request.src().type, request.dst().type)),
          row_axes_(axes_of_rows(request.src(), request.dst())),
          rows_(request.src(), ~row_axes_),
          columns_(request.dst(), row_axes_),
          width_(std::clamp<dim_t>(
              columns_.count(), 1,
              row_axes_[innermost_axis(request.src())]
                  ? tile_elements
                  : larger(transposed_row, tile_elements / larger(rows_.count(), 1)))),
          tiles_across_(divide_up(columns_.count(), width_)),
          tiles_(tiles_across_ * divide_up(rows_.count(), tile_elements / width_)) {}

    void prepare() override { const ThreadMemory ready(Threads::usually_up_to(useful_threads())); }

    void execute(Stream &stream, const Arguments &args) const override {
        const Threads threads(stream);
        const int parts = threads.up_to(useful_threads());
        const ThreadMemory memory(parts);
        threads.run_in_rounds(1, parts, [&](int /*round*/, int part) {
            const Range tiles = even_part(tiles_, parts, part);
            for (dim_t tile = tiles.begin; tile < tiles.end; ++tile)
                convert(window_of(tile), args, *static_cast<TileBuffers *>(memory.of(part)));
        });
        zero_padding(request_.dst(), host_data(args[BNORM_ARG_TO]));
    }

private:
    dim_t useful_threads() const {
        return tuning().threads_for(request_.dst().elements() * size_of(real_));
    }

    Window window_of(dim_t tile) const {
        const auto [down, across] = divide(tile, tiles_across_);
        const dim_t height = tile_elements / width_;
        const Range columns{across * width_, smaller((across + 1) * width_, columns_.count())};
        return {set_.copies,
                {rows_,
                 {down * height, smaller((down + 1) * height, rows_.count())},
                 {1, 0, length(columns)}},
                {columns_, columns, {1, 0, 1}}};
    }

    void convert(const Window &window, const Arguments &args, TileBuffers &buffers) const {
        const Workbench bench{set_, real_, args, buffers.strip};
        const Strip strip{bench, window, buffers.values.as(real_), window.elements()};
        strip.read({request_.src(), host_data(args[BNORM_ARG_FROM])});
        strip.run(request_.steps());
        strip.write({request_.dst(), host_data(args[BNORM_ARG_TO])});
    }

    const Reorder &request_;
    const KernelSet &set_;
    bnorm_data_type_t real_;
    AxisSet row_axes_;
    Numbering rows_;
    Numbering columns_;
    dim_t width_;
    dim_t tiles_across_;
    dim_t tiles_;
};

}  // namespace

Verdict reorder_with_steps(const Reorder &request, const KernelSet &set) {
    return accept<QuantizingReorder>(request, set);
}

}  // namespace bnorm::impl::cpu
