#include "cpu/reorder/with_steps.hpp"

#include <algorithm>

#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/thread_memory.hpp"
#include "cpu/platform/threads.hpp"
#include "cpu/platform/tuning.hpp"
#include "cpu/strip/chain.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t tile_elements = 2048;
constexpr dim_t transposed_row = 64;

struct TileBuffers {
    Buffer<tile_elements * sizeof(double)> stored;
    Buffer<tile_elements * sizeof(double)> values;
    ChainBuffers chain;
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

// A tile is some rows by some columns of both tensors, which the steps take in a dense buffer.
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

    void prepare() override { const ThreadMemory ready(parts_for(Threads::usual_count())); }

    void execute(Stream &stream, const Arguments &args) const override {
        const Threads threads(stream);
        const int parts = parts_for(threads.count());
        const ThreadMemory memory(parts);
        threads.run_in_rounds(1, parts, [&](int /*round*/, int part) {
            const Range tiles = even_part(tiles_, parts, part);
            for (dim_t tile = tiles.begin; tile < tiles.end; ++tile)
                convert(window_of(tile), args, *static_cast<TileBuffers *>(memory.of(part)));
        });
        zero_padding(request_.dst(), host_data(args[BNORM_ARG_TO]));
    }

private:
    int parts_for(int threads) const {
        const dim_t bytes = request_.dst().elements() * size_of(real_);
        return tuning().threads_for(bytes, threads);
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
        const MemoryDesc &src = request_.src();
        const MemoryDesc &dst = request_.dst();
        const StageKernels &stages = set_.stages_in(real_);
        const Span span{buffers.values.data(),
                        length(window.channels.range) * length(window.positions.range)};
        window.read(src, host_data(args[BNORM_ARG_FROM]), stages.load_of(src.type), span.values,
                    buffers.stored.data());
        Chain(set_, real_, args, buffers.chain).run(request_.steps(), 0, span, window);
        window.write(dst, host_data(args[BNORM_ARG_TO]), stages.store_of(dst.type), span.values,
                     buffers.stored.data());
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
