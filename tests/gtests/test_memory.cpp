// Memory descriptors, and memory objects.
#include "support/refusal.hpp"
#include "support/tensor.hpp"

using namespace test;

TEST_CASE("Tags give dense strides and padded blocks") {
    CHECK(Desc({2, 3, 4, 5}, Type::f32, Tag::nchw).get_strides() == Dims{60, 20, 5, 1});
    CHECK(Desc({2, 3, 4, 5}, Type::f32, Tag::nhwc).get_strides() == Dims{60, 1, 15, 3});
    CHECK(Desc({2, 3, 4, 5}, Type::f32, Tag::nchw) == Desc({2, 3, 4, 5}, Type::f32, Dims()));

    const Desc blocked({2, 35, 3, 3}, Type::bf16, Tag::nChw16c);
    CHECK(blocked.get_padded_dims() == Dims{2, 48, 3, 3});
    CHECK(blocked.get_strides() == Dims{432, 144, 48, 16});
    CHECK(blocked.get_inner_blks() == Dims{16});
    CHECK(blocked.get_inner_idxs() == Dims{1});
    CHECK(blocked.get_size() == 1728);
}

TEST_CASE("Equality ignores the stride of a single index, but not the offset") {
    CHECK(Desc({4, 8, 1, 1}, Type::f32, Tag::nchw) == Desc({4, 8, 1, 1}, Type::f32, Tag::nhwc));
    const Desc parent({4, 8}, Type::f32, Tag::nc);
    CHECK(parent.submemory_desc({2, 8}, {0, 0}) == Desc({2, 8}, Type::f32, Tag::nc));
    CHECK(parent.submemory_desc({2, 8}, {1, 0}) != Desc({2, 8}, Type::f32, Tag::nc));
    CHECK(Desc() == Desc({2, 8}, Type::f32, Tag::undef));
    CHECK(Desc().is_zero());
}

TEST_CASE("A wrong descriptor is refused with its reason") {
    const auto by_tag = [](const Dims &dims, Type type, Tag tag) {
        return [=] { return Desc(dims, type, tag); };
    };
    const auto by_strides = [](const Dims &dims, const Dims &strides) {
        return [=] { return Desc(dims, Type::f32, strides); };
    };
    constexpr int64_t huge = int64_t{1} << 40;
    check_invalid(by_tag({2, -3}, Type::f32, Tag::nc), {"dims[1] is -3", "negative"});
    check_invalid(by_tag(Dims(13, 1), Type::f32, Tag::any), {"ndims is 13", "12"});
    check_invalid(by_tag({2, 3}, Type::undef, Tag::nc), {"data_type is undef"});
    check_invalid(by_tag({2, 3}, Type::f32, Tag::nchw), {"abcd has 4 axes", "ndims is 2"});
    check_invalid(by_tag({2, 3}, Type::f32, static_cast<Tag>(999)), {"tag is 999"});
    check_invalid(by_tag({huge, huge}, Type::f32, Tag::nc), {"2^56"});
    check_invalid(by_tag({1, INT64_MAX, 1}, Type::f32, Tag::nCw16c), {"2^56"});
    check_invalid(by_strides({huge, 2}, {huge, 1}), {"2^56"});
    check_invalid(by_strides({2, 3}, {2, 1}), {"strides[0] is 2", "at least 3"});
    check_invalid(by_strides({2, 3}, {-3, 1}), {"strides[0] is -3"});
    CHECK_FALSE(Desc({2, -3}, Type::f32, Tag::nc, true));
}

TEST_CASE("A submemory is a box inside its parent") {
    const Desc parent({4, 35, 3}, Type::f32, Tag::nCw8c);
    const Desc box = parent.submemory_desc({2, 19, 2}, {1, 16, 1});
    CHECK(box.get_submemory_offset() == 120 + 2 * 24 + 8);
    CHECK(box.get_padded_dims() == Dims{2, 24, 2});
    CHECK(box.submemory_desc({1, 8, 1}, {1, 0, 0}).get_submemory_offset() ==
          box.get_submemory_offset() + 120);
    check_invalid(
        [&] {
            parent.submemory_desc({2, 8, 3}, {3, 0, 0});
        },
        {"offsets[0] is 3", "size of 4"});
    check_unimplemented(
        [&] {
            parent.submemory_desc({2, 8, 3}, {0, 4, 0});
        },
        {"offsets[1] is 4", "block of 8"});
    check_unimplemented(
        [&] {
            parent.submemory_desc({2, 4, 3}, {0, 0, 0});
        },
        {"dims[1] is 4", "block of 8"});
}

TEST_CASE("Reshaping and permuting keep every element where it is") {
    CHECK(Desc({2, 3, 4, 5}, Type::f32, Tag::nhwc).reshape({2, 3, 20}) ==
          Desc({2, 3, 20}, Type::f32, Tag::nwc));
    CHECK(Desc({6, 4}, Type::f32, Tag::ab).reshape({1, 4, 3, 2}) ==
          Desc({1, 4, 3, 2}, Type::f32, Tag::abcd));
    CHECK(Desc({2, 9, 12}, Type::f32, Tag::nCw8c).reshape({2, 9, 3, 4}) ==
          Desc({2, 9, 3, 4}, Type::f32, Tag::nChw8c));
    CHECK(Desc({2, 1, 1, 1}, Type::f32, Tag::nChw8c).reshape({2, 1, 1}).get_size() == 64);
    CHECK(Desc({2, 3, 4}, Type::f32, Tag::abc).permute_axes({0, 2, 1}) ==
          Desc({2, 4, 3}, Type::f32, Tag::acb));

    const Desc nhwc({2, 3, 4, 5}, Type::f32, Tag::nhwc);
    check_invalid([&] { nhwc.reshape({2, 60}); }, {"2x60", "contiguous"});
    check_invalid([&] { nhwc.reshape({2, 61}); }, {"2x61", "as many elements"});
    check_invalid([&] { nhwc.permute_axes({0, 1, 1, 3}); }, {"permutation[2] is 1"});
}

TEST_CASE("A memory uses the caller's buffer or its own, and writes to neither") {
    const Desc md({3, 3, 2}, Type::f32, Tag::nCw8c);
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    std::vector<float> buffer(48, 7);

    const bnorm::memory memory(md, cpu);
    CHECK(reinterpret_cast<uintptr_t>(memory.get_data_handle()) % 64 == 0);
    CHECK(memory.get_desc() == md);
    CHECK(memory.get_engine().get() == cpu.get());
    memory.set_data_handle(buffer.data());
    auto *mapped = memory.map_data<float>();
    CHECK(mapped == buffer.data());
    memory.unmap_data(mapped);
    CHECK(buffer == std::vector<float>(48, 7));
    CHECK(bnorm::memory(md, cpu, BNORM_MEMORY_NONE).get_data_handle() == nullptr);

    check_invalid([&] { memory.get_data_handle(1); }, {"index is 1"});
    check_invalid([&] { bnorm::memory({{3, 3}, Type::f32, Tag::any}, cpu); }, {"any"});
    check_invalid(
        [&] {
            bnorm::memory({{BNORM_RUNTIME_DIM_VAL, 3}, Type::f32, Tag::nc}, cpu);
        },
        {"?x3"});
    check_throws(
        [&] {
            bnorm::memory({{int64_t{1} << 55}, Type::f32, Tag::x}, cpu);
        },
        bnorm_out_of_memory, {"144115188075855872 bytes"});
}
