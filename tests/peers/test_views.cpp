// bnorm_onednn.hpp.
#include <bnorm_onednn.hpp>

#include <numeric>

#include "support/catch.hpp"

namespace interop = bnorm::onednn_interop;
using Theirs = dnnl::memory;
using Ours = bnorm::memory;

TEST_CASE("A view has the elements that oneDNN sees, slices of blocked tensors included") {
    const auto tag = GENERATE(Theirs::format_tag::nchw, Theirs::format_tag::nhwc,
                              Theirs::format_tag::nChw8c, Theirs::format_tag::nChw16c,
                              Theirs::format_tag::NChw16n16c, Theirs::format_tag::ABcd8b8a);
    const dnnl::engine their_cpu(dnnl::engine::kind::cpu, 0);
    dnnl::stream their_stream(their_cpu);
    const Theirs::dims dims{2, 35, 3, 4};
    std::vector<float> values(dims[0] * dims[1] * dims[2] * dims[3]);
    std::iota(values.begin(), values.end(), 0.0F);
    Theirs plain({dims, Theirs::data_type::f32, Theirs::format_tag::nchw}, their_cpu,
                 values.data());
    Theirs tensor({dims, Theirs::data_type::f32, tag}, their_cpu);
    dnnl::reorder(plain, tensor).execute(their_stream, plain, tensor);
    their_stream.wait();

    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const auto values_of = [&](const Ours &view) {
        const Ours::desc dense(view.get_desc().get_dims(), Ours::data_type::f32,
                               Ours::format_tag::nchw);
        std::vector<float> copied(dense.get_size() / sizeof(float));
        const Ours copy(dense, cpu, copied.data());
        bnorm::reorder(view, copy).execute(bnorm::stream(cpu), view, copy);
        CHECK(view.get_data_handle() == tensor.get_data_handle());
        return copied;
    };
    CHECK((values_of(interop::make_memory(tensor, cpu)) == values));

    std::vector<float> expected;
    for (size_t i = 0; i < values.size(); ++i) {
        if (i / 12 % 35 >= 16 && i % 4 == 2) expected.push_back(values[i]);
    }
    const Theirs::desc slice = tensor.get_desc().submemory_desc({2, 19, 3, 1}, {0, 16, 0, 2});
    CHECK((values_of(interop::make_memory(tensor, slice, cpu)) == expected));
    const Theirs::desc larger({40, 35, 3, 4}, Theirs::data_type::f32, tag);
    CHECK_THROWS_AS(interop::make_memory(tensor, larger, cpu), bnorm::error);
}

TEST_CASE("What a view cannot describe is refused") {
    const auto status_of = [](const Theirs::desc &md) {
        try {
            interop::make_desc(md);
            return bnorm_success;
        } catch (const bnorm::error &failure) {
            return failure.status;
        }
    };
    const Theirs::dims dims{32, 32, 3, 3};
    const auto f32 = Theirs::data_type::f32;
    CHECK(status_of({}) == bnorm_success);
    CHECK(status_of({dims, f32, Theirs::format_tag::any}) == bnorm_success);
    CHECK(status_of({dims, f32, Theirs::format_tag::OIhw4i16o4i}) == bnorm_unimplemented);
    CHECK(status_of({dims, Theirs::data_type::s4, Theirs::format_tag::nhwc}) ==
          bnorm_invalid_arguments);
    const Theirs::desc blocked(dims, f32, Theirs::format_tag::nChw16c);
    CHECK(status_of(blocked.submemory_desc({32, 8, 3, 3}, {0, 0, 0, 0})) == bnorm_unimplemented);
}
