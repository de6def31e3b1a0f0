// The fuzzer's bytes as arguments of the C API: mostly sensible, so that calls get far, and now and
// then anything at all.
#pragma once

#include <bnorm.h>
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <memory>
#include <vector>

namespace fuzz {

using Dims = std::array<bnorm_dim_t, BNORM_MAX_NDIMS>;

template <class Object>
using Owned = std::shared_ptr<Object>;

inline void expect(bool condition, const char *rule) {
    if (condition) return;
    std::fprintf(stderr, "broken rule: %s\nlast error: %s\n", rule, bnorm_get_last_error());
    std::abort();
}

// A runtime error would be an exception that no check foresaw.
inline bool succeeded(bnorm_status_t status) {
    if (status == bnorm_success) return true;
    expect(status >= bnorm_out_of_memory && status <= bnorm_unimplemented, "a known failure");
    expect(*bnorm_get_last_error() != 0, "a failure has a message");
    return false;
}

// Null if the call fails, so that later calls get that too.
template <class Object, class Create, class... Args>
Owned<Object> make(bnorm_status_t (*destroy)(Object *), Create create, Args... args) {
    Object *handle = nullptr;
    const bool made = succeeded(create(&handle, args...));
    expect(made == (handle != nullptr), "only success gives a handle");
    return {handle, destroy};
}

class Input : public FuzzedDataProvider {
public:
    using FuzzedDataProvider::FuzzedDataProvider;

    int up_to(int highest) { return ConsumeIntegralInRange(0, highest); }

    // Never once the bytes have run out.
    bool rarely() { return ConsumeIntegral<uint8_t>() >= 248; }

    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[up_to(static_cast<int>(choices.size()) - 1)];
    }

    template <class T>
    T usually(T value) {
        if (!rarely()) return value;
        if constexpr (std::is_pointer_v<T>) {
            return nullptr;
        } else if constexpr (std::is_floating_point_v<T>) {
            using Limits = std::numeric_limits<T>;
            return pick<T>({-1, 0, Limits::denorm_min(), Limits::max(), Limits::infinity(),
                            Limits::quiet_NaN()});
        } else if constexpr (sizeof(T) == sizeof(int64_t)) {
            const uint64_t near_a_power = (uint64_t{1} << up_to(63)) + up_to(2) - 1;
            return ConsumeBool() ? ConsumeIntegral<T>() : static_cast<T>(near_a_power);
        } else {
            return static_cast<T>(ConsumeBool() ? ConsumeIntegral<int>() : up_to(300) - 20);
        }
    }

    template <class T>
    T usually(std::initializer_list<T> choices) {
        return usually(pick(choices));
    }

    bnorm_data_type_t type() {
        return usually({bnorm_f32, bnorm_f32, bnorm_bf16, bnorm_f16, bnorm_f64, bnorm_s8, bnorm_u8,
                        bnorm_f8_e4m3, bnorm_f8_e5m2});
    }
    bnorm_data_type_t optional_type() { return up_to(3) == 3 ? type() : bnorm_data_type_undef; }

    Dims dims() {
        Dims dims;
        for (bnorm_dim_t &size : dims)
            size = usually<bnorm_dim_t>({2, 1, 3, 1, 4, 7, 8, 17, 33, 0, 130, 2100});
        return dims;
    }

    std::array<int, BNORM_MAX_NDIMS> axes() {
        std::array<int, BNORM_MAX_NDIMS> axes{};
        for (size_t i = 0; i < axes.size(); ++i) {
            axes[i] = usually(static_cast<int>(i));
            std::swap(axes[i], axes[i - up_to(static_cast<int>(i))]);
        }
        return axes;
    }
};

// A memory on a heap block of just its size, where AddressSanitizer sees any stray access.
class Buffer {
public:
    // With a `host` that has room, it lies somewhere inside that instead.
    Buffer(Input &input, const_bnorm_memory_desc_t md, bnorm_engine_t engine,
           Buffer *host = nullptr);

    bnorm_memory_t memory() const { return memory_.get(); }

    // Such a request is right, but would take long.
    bool is_too_large() const { return is_too_large_; }
    bool is_unchanged() const { return bytes_ == before_; }

private:
    std::vector<uint8_t> bytes_;
    std::vector<uint8_t> before_;
    Owned<bnorm_memory> memory_;
    bool is_too_large_ = false;
};

void drive_primitive(Input &input, bnorm_engine_t engine, bnorm_stream_t stream);
void drive_graph(Input &input, bnorm_engine_t engine, bnorm_stream_t stream);

}  // namespace fuzz
