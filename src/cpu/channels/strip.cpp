#include "cpu/channels/strip.hpp"

#include <algorithm>
#include <cstring>

namespace bnorm::impl::cpu {

void Strip::move_to_buffer(Role role) {
    if (tile_.data[role] == nullptr) return;
    tile_.data[role] = buffers_.strips[static_cast<int>(role)].data();
    tile_.run_stride[role] = dense_run_stride(tile_);
    tile_.outer_stride[role] = tile_.runs * dense_run_stride(tile_);
}

void Strip::read(Role role, void *tensor, LoadStage load) const {
    void *values = tile_.data[role];
    if (values == nullptr) return;
    if (tensor == nullptr) return for_each_line(role, values, load);
    void *unconverted = load ? buffers_.unconverted.data() : values;
    rearrange(role, tensor, unconverted, true);
    if (load) load(unconverted, values, elements());
}

void Strip::write(Role role, void *tensor, StoreStage store) const {
    void *values = tile_.data[role];
    if (values == nullptr) return;
    if (tensor == nullptr) {
        const bool streaming = home_.reach == Reach::memory && role == Role::result;
        return for_each_line(role, values, [&](void *to, const void *line, dim_t count) {
            store(line, to, count, streaming);
        });
    }
    void *converted = store ? buffers_.unconverted.data() : values;
    if (store) store(values, converted, elements(), false);
    rearrange(role, tensor, converted, false);
}

// The buffer has the strides that the kernel sees.
Window Strip::window(Role role) const {
    const dim_t end = smaller(channel_ + tile_.runs * tile_.width, reduction_.channels.count());
    return {set_.copies,
            {reduction_.channels, {channel_, end}, {tile_.width, 1, tile_.run_stride[role]}},
            {reduction_.positions,
             {position_, position_ + tile_.outer * tile_.positions},
             {tile_.positions, tile_.width, tile_.outer_stride[role]}}};
}

void Strip::spread(Array by_channel, Array buffer) const {
    const auto fill = [&](auto *values, auto *to) {
        for (dim_t run = 0; run < tile_.runs; ++run, values += tile_.width) {
            if (tile_.width == 1) to = std::fill_n(to, tile_.positions, *values);
            for (dim_t i = 0; tile_.width > 1 && i < tile_.positions; ++i)
                to = std::copy_n(values, tile_.width, to);
        }
    };
    if (real_ == bnorm_f64) {
        fill(static_cast<double *>(by_channel.data), static_cast<double *>(buffer.data));
    } else {
        fill(static_cast<float *>(by_channel.data), static_cast<float *>(buffer.data));
    }
    const dim_t row = tile_.runs * dense_run_stride(tile_);
    for (dim_t outer = 1; outer < tile_.outer; ++outer)
        std::memcpy((buffer + outer * row).data, buffer.data, row * size_of(real_));
}

void Strip::measure(float *largest) const {
    for (dim_t outer = 0; outer < tile_.outer; ++outer) {
        void *row = (Array{tile_.data.result, real_} + outer * tile_.outer_stride.result).data;
        set_.steps_in(real_).measure(
            {tile_.runs, tile_.positions, row, nullptr, tile_.positions, nullptr, 0, false},
            largest);
    }
}

Upcoming Strip::upcoming() const {
    Upcoming next{{}, size_of(type_of(Role::src))};
    const dim_t distance = larger(home_.lookahead, elements());
    for (const Role role : {Role::src, Role::diff_dst}) {
        if (home_.reach != Reach::near && home_.data[role])
            next.addresses[static_cast<int>(role)] =
                address_in(home_.data[role], role, type_of(role), distance);
    }
    return next;
}

void Strip::rearrange(Role role, void *tensor, void *buffer, bool inward) const {
    const Window own = window(role);
    // A parked gradient's padding is that of the result, which is zero already.
    if (inward && length(own.channels.range) < tile_.runs * tile_.width &&
        buffer != home_.data.result)
        std::memset(buffer, 0, elements() * size_of(type_of(role)));
    own.copy(*reduction_.layouts[role], tensor, buffer,
             inward ? Window::Direction::into_buffer : Window::Direction::into_tensor,
             home_.reach != Reach::near);
}

}  // namespace bnorm::impl::cpu
