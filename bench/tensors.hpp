// The buffers that all contenders of a row share.
#pragma once

#include <bnorm.hpp>

#include <vector>

#include "problem.hpp"

namespace bench {

class Tensors {
public:
    // The problem's pass does not matter.
    Tensors(const Problem &problem, const bnorm::engine &device);

    const Buffers &buffers() const { return buffers_; }
    size_t data_bytes() const { return data_bytes_; }

    // The bytes of reading each input once and writing the output once.
    double traffic(Pass pass) const {
        return static_cast<double>(data_bytes_) * (pass == Pass::backward ? 3 : 2);
    }

private:
    std::vector<bnorm::memory> memories_;
    Buffers buffers_;
    size_t data_bytes_ = 0;
};

}  // namespace bench
