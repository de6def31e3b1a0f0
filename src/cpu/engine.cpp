#include "cpu/engine.hpp"

#include "common/system/system.hpp"
#include "cpu/channels/view.hpp"
#include "cpu/impl_list.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/threads.hpp"

namespace bnorm::impl::cpu {
namespace {

class CpuEngine final : public Engine {
public:
    bnorm_engine_kind_t kind() const override { return bnorm_cpu; }

    std::unique_ptr<Stream> create_stream(unsigned flags) override {
        auto stream = std::make_unique<CpuStream>(*this);
        stream->stays_on_caller = (flags & bnorm_stream_calling_thread) != 0;
        return stream;
    }

    std::unique_ptr<Storage> create_storage(size_t bytes, void *handle) override {
        return std::make_unique<HostStorage>(bytes, handle);
    }

    bool can_access(const Engine &other) const override { return other.kind() == bnorm_cpu; }

    const ImplLists &impls() const override { return impl_lists(); }

    Workspace workspace_for(const MemoryDesc &src, AxisSet kept) const override {
        const MemoryDesc layout = workspace_layout_for(src, kept);
        return {layout, divide_up(layout.extent(), 8)};
    }
};

}  // namespace

std::shared_ptr<Engine> create_engine() {
    system::stay_loaded();
    return std::make_shared<CpuEngine>();
}

}  // namespace bnorm::impl::cpu
