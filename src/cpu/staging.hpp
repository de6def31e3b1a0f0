// Lets the vector kernels take tensors that are not laid out like src. Each piece of a tile passes
// through a buffer on the stack, in the layout of src.
#pragma once

#include "common/problem.hpp"
#include "cpu/view.hpp"

namespace bnorm::impl::cpu {

// The tensors that are staged, each with the residual that is described like it.
struct Staged {
    bool diff_dst = false;
    bool result = false;
};

class Staging {
public:
    // A piece has this many channels where it can, which is whole cache lines of any layout.
    static constexpr dim_t piece_channels = 32;

    // What to do with a piece: `call(context, job, piece, channels_before)`.
    struct Visitor {
        void (*call)(const void *context, const Job &, const Tile &, dim_t);
        const void *context;

        template <class Visit>
        static Visitor of(const Visit &visit) {
            return {[](const void *own, const Job &job, const Tile &piece, dim_t before) {
                        (*static_cast<const Visit *>(own))(job, piece, before);
                    },
                    &visit};
        }
    };

    Staging(const Problem &problem, const View &view, Staged staged);

    bool is_needed() const { return staged_.diff_dst || staged_.result; }

    // Whether a job that reduces and applies can keep its staged diff_dst in its result meanwhile,
    // and so stage it only once.
    bool can_park_gradient(const Job &job) const {
        return staged_.diff_dst && !staged_.result && job.result.data &&
               job.result.data != job.src.data && job.result.type == job.diff_dst.type &&
               !job.residual.data;
    }

    // `channel` and `position` are the tile's first. Outputs are copied out only if it `applies`.
    void for_each_piece(const Job &job, const Tile &tile, dim_t channel, dim_t position,
                        bool applies, const Visitor &visitor) const;

private:
    class Piece;

    // The gradient is in the result already, so the whole tile needs no staging.
    static void visit_parked(Job job, Tile tile, const Visitor &visitor);

    const Problem &problem_;
    Staged staged_;
    // Those of the largest piece. They do not depend on the tile, so nor do the sums' roundings.
    dim_t groups_;
    dim_t positions_;
    dim_t outer_;
};

}  // namespace bnorm::impl::cpu
