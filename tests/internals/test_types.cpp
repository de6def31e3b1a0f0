// No part of the CPU engine takes a data type that it does not know for one that it does.
#include "common/base/data_type.hpp"
#include "cpu/kernels/kernel_set.hpp"
#include "cpu/kernels/tables.hpp"
#include "support/catch.hpp"

BNORM_DECLARE_TABLES(baseline)

using namespace bnorm::impl;
using namespace bnorm::impl::cpu;

TEST_CASE("Each type has the size of what stores it, and an unknown one has none") {
    for (int value = 0; value < 16; ++value) {
        const auto type = static_cast<bnorm_data_type_t>(value);
        dim_t size = 0;
        visit_type(type, [&](auto element) { size = sizeof element; });
        CHECK(size_of(type) == size);
    }
}

TEST_CASE("An unknown type has no stage and no kernel") {
    const auto unknown = static_cast<bnorm_data_type_t>(15);
    for (const StageKernels *stages : {&baseline::stages.f32, &baseline::stages.f64}) {
        CHECK(stages->load_of(bnorm_s8) != nullptr);
        CHECK(stages->load_of(unknown) == nullptr);
        CHECK(stages->store_of(unknown) == nullptr);
    }
    CHECK(of_type(baseline::run_kernels, unknown) == nullptr);
}
