// Counts calls by operator and shape. The first of each is timed with and without the library, on its own inputs.
#pragma once

#include "context.hpp"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/FunctionRef.h>

#include <chrono>
#include <map>
#include <mutex>

namespace linalg_backend {

struct outcome {
    bool is_served;
    const char *words; // the route, or the reason for declining
};

struct report_entry {
    bool is_timed = false;
    double seconds = 0, stock_seconds = 0; // 0 if the call could not be repeated
    std::map<std::pair<bool, const char *>, int64_t> calls;
};

inline std::mutex report_mutex;
inline std::map<std::pair<const char *, std::string>, report_entry> report;

// Such as "cpu Float 8x64 64x32'", where a prime marks column-major matrices.
inline std::string shapes_of(const c10::FunctionSchema &schema, c10::ArrayRef<c10::IValue> arguments) {
    const at::Tensor &first = arguments[0].toTensor();
    std::string words = first.device().str() + " " + c10::toString(first.scalar_type());
    for (size_t i = 0; i < arguments.size(); i++) {
        const c10::IValue &argument = arguments[i];
        if (argument.isString())
            words += " " + argument.toStringRef();
        else if (argument.isBool() && argument.toBool())
            words += " " + schema.arguments()[i].name();
        if (!argument.isTensor() || schema.arguments()[i].is_out() || !argument.toTensor().defined())
            continue;
        const at::Tensor &x = argument.toTensor();
        words += x.dim() > 0 ? " " : " ()";
        for (int axis = 0; axis < x.dim(); axis++)
            words += (axis > 0 ? "x" : "") + std::to_string(x.size(axis));
        words += x.dim() >= 2 && x.layout() == at::kStrided && x.size(-1) > 1 && x.stride(-1) > x.stride(-2) ? "'" : "";
    }
    return words;
}

inline bool is_capturing(c10::Device device) {
    using query = int (*)(void *stream, int *status);
    if (!device.is_cuda())
        return false;
    static const auto ask = reinterpret_cast<query>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuStreamIsCapturing"));
    int status = 0;
    return !ask || ask(current_stream(device.index()), &status) != 0 || status != 0;
}

inline void wait_for(c10::Device device) {
    if (device.is_cuda()) {
        const c10::impl::VirtualGuardImpl gpus(c10::kCUDA);
        gpus.synchronizeStream(gpus.getStream(device));
    }
}

// What the call would write to is copied, so that the program sees nothing of the timing.
inline torch::jit::Stack with_own_outputs(const c10::FunctionSchema &schema, c10::ArrayRef<c10::IValue> arguments,
                                          bool only_empty_ones) {
    torch::jit::Stack stack = arguments.vec();
    for (size_t i = 0; i < stack.size(); i++) {
        const c10::AliasInfo *alias = schema.arguments()[i].alias_info();
        if (!alias || !alias->isWrite())
            continue;
        const at::Tensor x = stack[i].toTensor();
        if (x.numel() == 0)
            stack[i] = at::empty_strided(x.sizes(), x.strides(), x.options());
        else if (!only_empty_ones)
            stack[i] = at::empty_strided(x.sizes(), x.strides(), x.options()).copy_(x);
    }
    return stack;
}

// The least mean over three rounds. A first call warms up, and tells how many make a round.
inline double seconds_of(c10::function_ref<void(torch::jit::Stack *)> run, const c10::FunctionSchema &schema,
                         const torch::jit::Stack &arguments) {
    const c10::Device device = arguments[0].toTensor().device();
    const auto mean_of = [&](int calls) {
        std::vector<torch::jit::Stack> stacks; // a call resizes an empty output, so each needs its own
        for (int i = 0; i < calls; i++)
            stacks.push_back(with_own_outputs(schema, arguments, true));
        wait_for(device);
        const auto start = std::chrono::steady_clock::now();
        for (; !stacks.empty(); stacks.pop_back())
            run(&stacks.back());
        wait_for(device);
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
    };
    double least = mean_of(1);
    for (int round = 0; round < 3 && round * least < 0.1; round++)
        least = std::min(least, mean_of(static_cast<int>(std::clamp(1e-3 / least, 1.0, 50.0))));
    return least;
}

// What this thread is in the middle of. One of PyTorch's kernels may call another, which is then part of its row.
enum class activity { nothing, running, timing_ours, timing_stock };

class activity_guard {
public:
    static inline thread_local activity current = activity::nothing;

    explicit activity_guard(activity begun) : before(std::exchange(current, begun)) {}
    ~activity_guard() {
        current = before;
    }

private:
    activity before;
};

// Returns the outcome, unless the call is only part of a timing.
inline std::optional<outcome> run_and_report(const char *name, const c10::FunctionSchema &schema,
                                             torch::jit::Stack *stack,
                                             c10::function_ref<outcome(torch::jit::Stack *)> ours,
                                             c10::function_ref<void(torch::jit::Stack *)> stock) {
    switch (activity_guard::current) {
    case activity::timing_stock: return stock(stack), std::nullopt;
    case activity::timing_ours: return ours(stack), std::nullopt;
    case activity::running: return ours(stack);
    case activity::nothing: break;
    }
    const auto arguments = torch::jit::last(*stack, schema.arguments().size());
    std::unique_lock<std::mutex> lock(report_mutex);
    report_entry &entry = report[{name, shapes_of(schema, arguments)}];
    const bool times = !entry.is_timed && !is_capturing(arguments[0].toTensor().device());
    entry.is_timed |= times;
    lock.unlock();
    if (times) {
        try {
            const at::AutoDispatchBelowADInplaceOrView unrecorded;
            const torch::jit::Stack copies = with_own_outputs(schema, arguments, false);
            const activity_guard first(activity::timing_stock);
            const double stock_seconds = seconds_of(stock, schema, copies);
            const activity_guard second(activity::timing_ours);
            const double seconds = seconds_of([&](torch::jit::Stack *copy) { ours(copy); }, schema, copies);
            const std::lock_guard<std::mutex> relock(report_mutex);
            entry.seconds = seconds;
            entry.stock_seconds = stock_seconds;
        } catch (const c10::Error &) { // the call itself raises it, unless only the copies were too much
        }
    }
    const activity_guard guard(activity::running);
    const outcome result = ours(stack);
    lock.lock();
    entry.calls[{result.is_served, result.words}]++;
    return result;
}

} // namespace linalg_backend
