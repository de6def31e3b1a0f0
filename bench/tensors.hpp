// The buffers that all contenders of a row share.
#pragma once

#include <bnorm.hpp>

#include <vector>

#include "problem.hpp"

namespace bench {

class Tensors {
public:
    // The problem's pass does not matter.
    explicit Tensors(const Problem &problem);

    const Buffers &buffers() const { return buffers_; }
    size_t data_bytes() const { return data_bytes_; }

private:
    bnorm::memory add(int id, const bnorm::memory::desc &md);

    bnorm::engine cpu_{bnorm::engine::kind::cpu, 0};
    std::vector<bnorm::memory> memories_;
    Buffers buffers_;
    size_t data_bytes_ = 0;
};

}  // namespace bench
