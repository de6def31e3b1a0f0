// The native half of the Python package, on the public C++ API. bnorm/_core.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include <bnorm.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace nb = nanobind;
using namespace bnorm;

namespace {

// A data type, dims and strides.
using Layout = std::tuple<int, memory::dims, memory::dims>;
// An address and a layout, by argument.
using Tensors = std::unordered_map<int, std::pair<uintptr_t, Layout>>;

const engine &cpu() {
    static const engine shared(engine::kind::cpu, 0);
    return shared;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): Python knows an address as a number.
void *pointer_to(uintptr_t address) { return reinterpret_cast<void *>(address); }

memory::data_type type_of(int type) { return static_cast<memory::data_type>(type); }

// The library has no rank 0, so a scalar is a vector of one.
memory::desc describe(const Layout &layout) {
    const auto &[type, dims, strides] = layout;
    return {dims.empty() ? memory::dims{1} : dims, type_of(type), strides};
}

bool takes_strides(const Layout &layout) {
    const auto &[type, dims, strides] = layout;
    const bool allow_empty = true;
    return static_cast<bool>(memory::desc(dims, type_of(type), strides, allow_empty));
}

// Sets the calling thread's number of OpenMP threads for a while. 0 leaves it alone.
class ThreadCount {
public:
#ifdef _OPENMP
    explicit ThreadCount(int threads) { omp_set_num_threads(threads > 0 ? threads : before_); }
    ~ThreadCount() { omp_set_num_threads(before_); }

private:
    int before_ = omp_get_max_threads();
#else
    explicit ThreadCount(int /*threads*/) {}
#endif
};

// The fields of _native.Options.
struct Options {
    explicit Options(nb::handle options)
        : layer(nb::cast<bool>(options.attr("layer"))),
          groups(nb::cast<std::optional<memory::dim>>(options.attr("groups"))),
          flags(static_cast<normalization_flags>(nb::cast<unsigned>(options.attr("flags")))),
          scale_shift_type(type_of(nb::cast<int>(options.attr("scale_shift_type")))),
          stats_type(type_of(nb::cast<int>(options.attr("stats_type")))) {
        attr.set_epsilon_f64(nb::cast<double>(options.attr("epsilon")));
        attr.set_reduced_axes(nb::cast<std::vector<int>>(options.attr("axes")));
        attr.set_phase(static_cast<phase>(nb::cast<int>(options.attr("phase"))));
        if (!layer)
            attr.set_parameter_types(scale_shift_type, stats_type,
                                     type_of(nb::cast<int>(options.attr("running_type"))));
        set_fusions(options);
        if (options.attr("activation").is_none()) return;
        const auto [function, alpha, beta] =
            nb::cast<std::tuple<int, float, float>>(options.attr("activation"));
        post_ops ops;
        ops.append_eltwise(static_cast<algorithm>(function), alpha, beta);
        attr.set_post_ops(ops);
    }

    void set_fusions(nb::handle options) {
        const auto tensor = [&](const char *name) {
            const auto layout = nb::cast<std::optional<Layout>>(options.attr(name));
            return layout ? describe(*layout) : memory::desc();
        };
        attr.set_residual(tensor("residual"), tensor("bias"), tensor("sum"));
        attr.set_mask(tensor("mask"));
        attr.set_normalized_type(type_of(nb::cast<int>(options.attr("normalized_type"))));
        if (const auto bound = nb::cast<std::optional<float>>(options.attr("row_bound")))
            attr.set_row_scales(true, *bound);
        if (nb::cast<bool>(options.attr("scales_dst"))) attr.set_scales_mask(BNORM_ARG_DST, 0);
    }

    float epsilon() const { return static_cast<float>(attr.get_epsilon_f64()); }

    // Row-major, as the arrays of statistics are, whatever the order of src.
    memory::desc layer_statistics(const memory::desc &src) const {
        std::vector<int> axes;
        attr.get_reduced_axes(axes);
        memory::dims dims;
        for (int axis = 0; axis < src.get_ndims(); ++axis) {
            if (std::count(axes.begin(), axes.end(), axis) == 0)
                dims.push_back(src.get_dims()[axis]);
        }
        return describe({static_cast<int>(stats_type), dims, {}});
    }

    bool layer;
    std::optional<memory::dim> groups;
    normalization_flags flags;
    memory::data_type scale_shift_type;
    memory::data_type stats_type;
    primitive_attr attr;
};

primitive forward(nb::handle given, bool training, const Layout &src_layout,
                  const Layout &dst_layout) {
    const Options options(given);
    const prop_kind pass = training ? prop_kind::forward_training : prop_kind::forward_inference;
    const memory::desc src = describe(src_layout);
    const memory::desc dst = describe(dst_layout);
    if (options.groups) {
        return group_normalization_forward({cpu(), pass, src, dst, *options.groups,
                                            options.epsilon(), options.flags, options.attr});
    }
    if (!options.layer) {
        return batch_normalization_forward(
            {cpu(), pass, src, dst, options.epsilon(), options.flags, options.attr});
    }
    return layer_normalization_forward({cpu(), pass, src, dst, options.layer_statistics(src),
                                        options.scale_shift_type, options.epsilon(), options.flags,
                                        options.attr});
}

primitive backward(nb::handle given, const Layout &src_layout, const Layout &diff_dst_layout,
                   const Layout &diff_src_layout) {
    const Options options(given);
    const memory::desc src = describe(src_layout);
    const memory::desc diff_dst = describe(diff_dst_layout);
    const memory::desc diff_src = describe(diff_src_layout);
    if (options.groups) {
        return group_normalization_backward({cpu(),
                                             prop_kind::backward,
                                             diff_src,
                                             diff_dst,
                                             src,
                                             *options.groups,
                                             options.epsilon(),
                                             options.flags,
                                             {},
                                             options.attr});
    }
    if (options.layer) {
        return layer_normalization_backward({cpu(),
                                             prop_kind::backward,
                                             diff_src,
                                             diff_dst,
                                             src,
                                             options.layer_statistics(src),
                                             options.scale_shift_type,
                                             options.scale_shift_type,
                                             options.epsilon(),
                                             options.flags,
                                             {},
                                             options.attr});
    }
    // Only a flag's ReLU needs the hint. Without one, a post-op needs no mask.
    batch_normalization_forward::primitive_desc hint;
    if ((options.flags & normalization_flags::fuse_norm_relu) != normalization_flags::none) {
        hint = {cpu(),
                prop_kind::forward_training,
                src,
                {src.get_dims(), src.get_data_type(), memory::format_tag::any},
                options.epsilon(),
                options.flags};
    }
    return batch_normalization_backward({cpu(), prop_kind::backward, diff_src, diff_dst, src,
                                         options.epsilon(), options.flags, hint, options.attr});
}

void execute(const primitive &ready, const Tensors &tensors, double batch_weight, int threads) {
    std::unordered_map<int, memory> args{
        {BNORM_ARG_BATCH_WEIGHT,
         {{{1}, memory::data_type::f64, memory::format_tag::x}, cpu(), &batch_weight}}};
    for (const auto &[id, tensor] : tensors) {
        args[id] = memory(describe(tensor.second), cpu(), pointer_to(tensor.first));
    }
    const ThreadCount count(threads);
    ready.execute(stream(cpu()), args);
}

// Only advice, so a refusal does not matter.
void prefer_huge_pages([[maybe_unused]] uintptr_t address, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
    const uintptr_t start = address - address % static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    madvise(pointer_to(start), address + size - start, MADV_HUGEPAGE);
#endif
}

// NumPy cannot import bf16, so that comes as its bits.
template <class... Access>
std::optional<std::pair<nb::object, bool>> borrow_as(nb::handle tensor) {
    nb::ndarray<nb::device::cpu, Access...> array;
    if (!nb::try_cast(tensor, array, false)) return std::nullopt;
    const bool is_bf16 = array.dtype().code == static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat);
    const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    nb::ndarray<nb::numpy, Access...> view(array.data(), array.ndim(), shape.data(),
                                           nb::cast(array), array.stride_ptr(),
                                           is_bf16 ? nb::dtype<uint16_t>() : array.dtype());
    return std::pair(nb::cast(view, nb::rv_policy::reference), is_bf16);
}

void translate(const std::exception_ptr &thrown, void * /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const error &failure) {
        PyErr_SetString(failure.status == bnorm_invalid_arguments ? PyExc_ValueError
                        : failure.status == bnorm_unimplemented   ? PyExc_TypeError
                        : failure.status == bnorm_out_of_memory   ? PyExc_MemoryError
                                                                  : PyExc_RuntimeError,
                        failure.what());
    }
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's signature.
    nb::register_exception_translator(translate);
    // The cache of primitives lives as long as the interpreter.
    nb::set_leak_warnings(false);
    module.attr("version") =
        nb::str("{}.{}.{}").format(version()->major, version()->minor, version()->patch);
    nb::class_<primitive>(module, "Primitive")
        .def("execute", execute, nb::call_guard<nb::gil_scoped_release>());
    module.def("forward", forward);
    module.def("backward", backward);
    module.def("merge", [](memory::dim shards, memory::dim channels) -> primitive {
        return moments_merge({cpu(), shards, channels});
    });
    module.def("takes_strides", takes_strides);
    module.def("prefer_huge_pages", prefer_huge_pages);
    module.def("borrow", [](nb::handle tensor) {
        auto writable = borrow_as<>(tensor);
        return writable ? writable : borrow_as<nb::ro>(tensor);
    });
}
