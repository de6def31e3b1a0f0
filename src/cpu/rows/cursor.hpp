// Goes through some rows a batch at a time, and says where the kernels find each tensor: as it
// lies, or in a copy that a strip reads or writes.
#pragma once

#include "cpu/rows/plan.hpp"

namespace bnorm::impl::cpu {

class BatchCursor {
public:
    BatchCursor(const RowPlan &plan, const Execution &execution, Buffers &buffers, Range rows);

    // Moves to the next batch, or to the first. Returns false after the last.
    bool advance();
    Range rows() const { return rows_; }

    bool is_copied(Role role) const {
        return plan_.copied[role] || plan_.fusion.staged[role] || plan_.transposes();
    }
    // An input is read if it has to be copied.
    Rows locate(Role role) const;
    // The src of the next batch, or null unless that has as many rows.
    Rows following() const;
    // Where the adder writes, and then where the other kernels find what it wrote.
    Rows adder_result() const;
    Rows adder_result_as_src() const;
    // A copy in f32 as the input, which has a narrower type.
    Rows narrowed(const Rows &copy) const;
    Rows copy_of(Role role) const;

    // Here and below, a part is some rows of the batch, which are counted from its first.
    Window window_of(Range part) const;
    // Those of some copy, which has this type.
    Strip strip_of(const Window &window, const Rows &copy, bnorm_data_type_t type) const;
    // Writes what the kernels have not: a result that they left in its copy, and what is stored of
    // the `input`.
    void write(Range part, const Rows &input) const;

private:
    Offsets start_of(const Division &row) const;
    Rows in_tensor(Role role, dim_t start, dim_t ahead) const;

    const RowPlan &plan_;
    const Execution &execution_;
    RowBuffers &buffers_;
    Workbench bench_;
    dim_t end_;
    Range rows_;
    Division next_row_;  // Its tile, and its place in that.
    Offsets start_{};
    Offsets next_;
    bool fetches_next_ = false;
};

}  // namespace bnorm::impl::cpu
