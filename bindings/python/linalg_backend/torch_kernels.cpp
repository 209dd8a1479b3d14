// Registers a kernel in front of PyTorch's own for each operator in `replacements`. It hands a call to the library if
// that would be faster. Everything else, and every error, goes on to the original.
#include "torch_operators.hpp"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <map>
#include <mutex>

using namespace linalg_backend;

namespace {

std::vector<torch::Library> registrations;
std::mutex stats_mutex;
std::map<std::pair<const char *, const char *>, int64_t> calls_by_route;

enum class variant { functional, out, in_place };

struct kernel final : c10::OperatorKernel {
    const replacement &replaced;
    variant kind;
    c10::SafeKernelFunction original;

    kernel(const replacement &replaced, variant kind, c10::SafeKernelFunction original)
        : replaced(replaced), kind(kind), original(std::move(original)) {}

    void operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys, c10::Stack *stack) {
        const size_t count = op.schema().arguments().size();
        const size_t returned = op.schema().returns().size();
        const auto arguments = torch::jit::last(*stack, count);
        call c(arguments, kind == variant::out ? arguments.slice(count - returned)
                                               : arguments.slice(0, kind == variant::in_place));
        const bool served = (kind != variant::in_place || arguments[0].toTensor().numel() > 0) && replaced.serve(c);
        {
            const std::lock_guard<std::mutex> lock(stats_mutex);
            calls_by_route[{replaced.name, c.route}]++;
        }
        if (!served) {
            c.outputs.clear();
            original.callBoxed(op, keys, stack);
            if (replaced.conform) {
                const at::AutoDispatchBelowADInplaceOrView unrecorded;
                replaced.conform(torch::jit::last(*stack, returned));
            }
            return;
        }
        torch::jit::drop(*stack, count);
        for (at::Tensor &output : c.outputs)
            stack->emplace_back(std::move(output));
    }
};

void replace(torch::Library &library, c10::DispatchKey device, const replacement &replaced, variant kind) {
    const std::string name = std::string("aten::") + replaced.name + (kind == variant::in_place ? "_" : "");
    const std::string overload = kind == variant::out ? replaced.out_overload : "";
    const auto op = c10::Dispatcher::singleton().findSchema({name, overload});
    if (op && op->hasKernelForDispatchKey(device))
        library.impl((overload.empty() ? name : name + "." + overload).c_str(),
                     torch::CppFunction::makeFromBoxedFunctor(
                         std::make_unique<kernel>(replaced, kind, op->getComputedKernelForDispatchKey(device))));
}

// PyTorch warns that its kernels are being overridden, which is what was asked for.
struct silence final : c10::WarningHandler {
    void process(const c10::Warning &) override {}
};

} // namespace

extern "C" void linalg_torch_set_mode(int wanted, int has_f16, int has_bf16) {
    current_mode = static_cast<mode>(wanted);
    onednn_has_f16 = has_f16;
    onednn_has_bf16 = has_bf16;
    if (current_mode == mode::off)
        registrations.clear();
    if (current_mode == mode::off || !registrations.empty())
        return;
    silence quiet;
    const c10::WarningUtils::WarningHandlerGuard guard(&quiet);
    for (const c10::DispatchKey device : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
        torch::Library &library = registrations.emplace_back(torch::Library::IMPL, "aten", device, __FILE__, __LINE__);
        for (const replacement &replaced : replacements)
            for (const variant kind : {variant::functional, variant::out, variant::in_place})
                if (kind != variant::in_place || replaced.has_in_place)
                    replace(library, device, replaced, kind);
    }
}

extern "C" void linalg_torch_visit_stats(void (*visit)(const char *, const char *, int64_t), int reset) {
    std::unique_lock<std::mutex> lock(stats_mutex);
    const auto counts = reset ? std::exchange(calls_by_route, {}) : calls_by_route;
    lock.unlock();
    for (const auto &[names, calls] : counts)
        visit(names.first, names.second, calls);
}
