#include "cpu/reorder/in_tiles.hpp"

#include <algorithm>
#include <utility>

#include "cpu/copy/matrix.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/thread_memory.hpp"
#include "cpu/platform/threads.hpp"
#include "cpu/platform/tuning.hpp"
#include "cpu/reorder/boxes.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr dim_t tile_bytes = 16384;
constexpr dim_t transposed_row_bytes = 256;

// A box as matrices. Their rows lie along the destination's innermost axis, and their columns along
// that of the source if that is another one.
class TiledBox {
public:
    struct Place {
        dim_t from;
        dim_t to;
        dim_t rows;
        dim_t columns;
    };

    TiledBox(const Box &box, dim_t element_bytes)
        : from_start_(box.from_start), to_start_(box.to_start) {
        std::vector<CopyAxis> axes = box.axes;
        const auto contiguous = std::find_if(axes.begin() + 1, axes.end(),
                                             [](const CopyAxis &a) { return a.from == 1; });
        const bool transposes = axes[0].from != 1 && contiguous != axes.end();
        const dim_t capacity = tile_bytes / element_bytes;
        // Without a transposition the second axis is free, and a short one would make tiny tiles.
        auto second = transposes ? contiguous : axes.begin() + 1;
        if (!transposes && axes.size() > 2 && 4 * axes[0].size * axes[1].size < capacity &&
            axes[2].size > axes[1].size)
            ++second;
        std::rotate(axes.begin() + 1, second, second + 1);
        along = axes[0];
        down = axes[1];

        const dim_t widest =
            transposes ? larger(transposed_row_bytes / element_bytes, capacity / down.size)
                       : capacity;
        const dim_t columns = along.size <= widest ? along.size : round_down(widest, max_lanes);
        const dim_t rows =
            down.size * columns <= capacity ? down.size : floor_power_of_two(capacity / columns);
        for (size_t i = 0; i < axes.size(); ++i) {
            const dim_t size = i == 0 ? columns : i == 1 ? rows : 1;
            cuts_.push_back({axes[i], size, divide_up(axes[i].size, size), i});
            tiles *= cuts_.back().count;
        }
        // Tiles that follow each other are neighbours in one of the tensors.
        const auto order = [](const Cuts &cuts) {
            return std::pair(cuts.size * smaller(cuts.axis.from, cuts.axis.to), cuts.index);
        };
        std::sort(cuts_.begin(), cuts_.end(),
                  [&](const Cuts &a, const Cuts &b) { return order(a) < order(b); });
    }

    Place place_of(dim_t tile) const {
        Place place{from_start_, to_start_, 0, 0};
        for (const Cuts &cuts : cuts_) {
            const auto [rest, index] = divide(tile, cuts.count);
            const dim_t first = index * cuts.size;
            place.from += first * cuts.axis.from;
            place.to += first * cuts.axis.to;
            if (cuts.index < 2)
                (cuts.index == 0 ? place.columns : place.rows) =
                    smaller(cuts.size, cuts.axis.size - first);
            tile = rest;
        }
        return place;
    }

    CopyAxis along{};
    CopyAxis down{};
    dim_t tiles = 1;

private:
    struct Cuts {
        CopyAxis axis;
        dim_t size;
        dim_t count;
        size_t index;  // 0 for `along`, and 1 for `down`.
    };

    dim_t from_start_;
    dim_t to_start_;
    std::vector<Cuts> cuts_;
};

// Copies one tile, and converts it if the types differ.
class TileCopier {
public:
    TileCopier(bnorm_data_type_t from, bnorm_data_type_t to, const KernelSet &set)
        : from_type_(from),
          to_type_(to),
          real_(from != to ? real_for(from, to) : bnorm_f32),
          reader_(size_of(from), set.copies),
          writer_(size_of(to), set.copies),
          load_(set.stages_in(real_).load_of(from)),
          store_(set.stages_in(real_).store_of(from == to ? real_ : to)) {}

    dim_t bytes_for_each() const { return size_of(from_type_ == to_type_ ? to_type_ : real_); }

    // `room` is for two tiles.
    void copy(Matrix source, const Matrix &target, dim_t rows, dim_t columns, bool streaming,
              std::byte *room) const {
        // Stages take contiguous rows, and pay for each. Any others pass through a buffer.
        const auto suits_stages = [&](const Matrix &matrix) {
            return matrix.column_stride == 1 &&
                   (columns >= 2 * max_lanes || matrix.row_stride == columns || rows == 1);
        };
        const dim_t row_bytes = columns * size_of(to_type_);
        streaming = streaming && suits_stages(target);
        const bool fills_lines =
            (target.row_stride == columns ? rows * row_bytes : row_bytes) % 64 == 0;
        if (from_type_ == to_type_ && !(streaming && fills_lines && row_bytes % 4 == 0))
            return reader_.copy(source, target, rows, columns);

        const Matrix buffers[] = {{room, columns, 1}, {room + tile_bytes + 256, columns, 1}};
        if (!suits_stages(source))
            reader_.copy(std::exchange(source, buffers[0]), buffers[0], rows, columns);
        const auto store = [&](const void *from, void *to, dim_t count) {
            store_(from, to, count, streaming);
        };
        if (from_type_ == to_type_) {
            // The stage for f32 keeps every bit, so it can stream any type.
            return for_each_row(source, to_type_, target, to_type_, rows, columns,
                                [&](void *from, void *to, dim_t count) {
                                    store(from, to, count * size_of(to_type_) / size_of(bnorm_f32));
                                });
        }
        if (to_type_ == real_ && suits_stages(target) && !streaming)
            return for_each_row(source, from_type_, target, real_, rows, columns, load_);
        if (from_type_ != real_)
            for_each_row(std::exchange(source, buffers[1]), from_type_, buffers[1], real_, rows,
                         columns, load_);
        if (suits_stages(target))
            return for_each_row(source, real_, target, to_type_, rows, columns, store);
        const Matrix &unused = buffers[source.data == buffers[0].data ? 1 : 0];
        for_each_row(source, real_, unused, to_type_, rows, columns, store);
        writer_.copy(unused, target, rows, columns);
    }

private:
    template <class Stage>
    static void for_each_row(const Matrix &from, bnorm_data_type_t from_type, const Matrix &to,
                             bnorm_data_type_t to_type, dim_t rows, dim_t columns,
                             const Stage &stage) {
        if (from.row_stride == columns && to.row_stride == columns)
            columns *= std::exchange(rows, 1);
        for (dim_t i = 0; i < rows; ++i) {
            stage((Array{from.data, from_type} + i * from.row_stride).data,
                  (Array{to.data, to_type} + i * to.row_stride).data, columns);
        }
    }

    bnorm_data_type_t from_type_;
    bnorm_data_type_t to_type_;
    bnorm_data_type_t real_;
    MatrixCopier reader_;
    MatrixCopier writer_;
    LoadStage load_;
    StoreStage store_;
};

class TiledReorder final : public Implementation {
public:
    TiledReorder(const Reorder &request, const TileCopier &copier)
        : request_(request), copier_(copier) {
        for (const Box &box : boxes_of(request.src(), request.dst()))
            boxes_.emplace_back(box, copier.bytes_for_each());
    }

    void prepare() override { const ThreadMemory ready(Threads::usually_up_to(useful_threads())); }

    void execute(Stream &stream, const Arguments &args) const override {
        const Array from{host_data(args[BNORM_ARG_FROM]), request_.src().type};
        const Array to{host_data(args[BNORM_ARG_TO]), request_.dst().type};
        const Threads threads(stream);
        const int parts = threads.up_to(useful_threads());
        const ThreadMemory memory(parts);
        const Reach reach = tuning().reach_of(bytes(), parts);
        threads.run_in_rounds(1, parts, [&](int /*round*/, int part) {
            for (const TiledBox &tiled : boxes_) {
                copy_tiles(tiled, even_part(tiled.tiles, parts, part), from, to, reach,
                           static_cast<std::byte *>(memory.of(part)));
            }
            if (reach == Reach::memory) finish_streaming();
        });
        zero_padding(request_.dst(), to.data);
    }

private:
    dim_t bytes() const {
        return request_.dst().elements() *
               (size_of(request_.src().type) + size_of(request_.dst().type));
    }

    dim_t useful_threads() const { return tuning().threads_for(bytes()); }

    void copy_tiles(const TiledBox &tiled, Range tiles, Array from, Array to, Reach reach,
                    std::byte *room) const {
        const CopyAxis along = tiled.along;
        const CopyAxis down = tiled.down;
        for (dim_t tile = tiles.begin; tile < tiles.end; ++tile) {
            const TiledBox::Place place = tiled.place_of(tile);
            const Matrix source{(from + place.from).data, down.from, along.from};
            const Matrix target{(to + place.to).data, down.to, along.to};
            copier_.copy(source, target, place.rows, place.columns, reach == Reach::memory, room);
        }
    }

    const Reorder &request_;
    TileCopier copier_;
    std::vector<TiledBox> boxes_;
};

class ReferenceReorder final : public Implementation {
public:
    explicit ReferenceReorder(const Reorder &request)
        : request_(request), elements_(request.dst(), ~AxisSet()) {}

    void execute(Stream &stream, const Arguments &args) const override {
        if (request_.is_empty()) return;
        const void *from = host_data(args[BNORM_ARG_FROM]);
        void *to = host_data(args[BNORM_ARG_TO]);
        Threads(stream).share_out(elements_.count(), 1, [&](Range part) {
            for_each_piece(part, batch_size, [&](Range range) {
                Values values;
                Batch(&request_.src(), elements_, range).read(from, 0, values);
                Batch(&request_.dst(), elements_, range).write(to, 0, values);
            });
        });
        zero_padding(request_.dst(), to);
    }

private:
    const Reorder &request_;
    Numbering elements_;
};

}  // namespace

Verdict reorder_in_tiles(const Reorder &request, const KernelSet &set) {
    return accept<TiledReorder>(request, TileCopier(request.src().type, request.dst().type, set));
}

Verdict reorder_by_reference(const Reorder &request) {
    if (!request.steps().empty()) return decline("it takes no scales, zero points or sum");
    return request.src().type == request.dst().type
               ? decline("a trip through f64 would change a NaN's bits")
               : accept<ReferenceReorder>(request);
}

}  // namespace bnorm::impl::cpu
