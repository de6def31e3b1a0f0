// Finds the elements of each channel among values in logical order.
#pragma once

#include <vector>

#include "tensor.hpp"

namespace test {

// Channels and positions are numbered in logical order too.
class Channels {
public:
    Channels(const Dims &dims, const std::vector<bool> &reduced) {
        size_t stride = 1;
        for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) {
            std::vector<size_t> &offsets = reduced[axis] ? by_position_ : by_channel_;
            std::vector<size_t> longer;
            for (int64_t i = 0; i < dims[axis]; ++i) {
                for (const size_t offset : offsets) longer.push_back(offset + i * stride);
            }
            offsets.swap(longer);
        }
        count = static_cast<int64_t>(by_channel_.size());
        length = static_cast<int64_t>(by_position_.size());
    }

    size_t index(int64_t channel, int64_t position) const {
        return by_channel_[channel] + by_position_[position];
    }

    int64_t count;
    int64_t length;

private:
    std::vector<size_t> by_channel_{0};
    std::vector<size_t> by_position_{0};
};

}  // namespace test
