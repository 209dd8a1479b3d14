// A kernel that stands in front of another. It hands a call to the library if that would be faster. Everything else,
// and every error, goes on to the other.
#pragma once

#include "call.hpp"
#include "report.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <map>
#include <mutex>

namespace linalg_backend {

struct replacement {
    const char *name, *overload, *out_overload;
    bool (*serve)(call &);
    bool has_in_place = false;
    // Makes the original's results follow the library's conventions.
    void (*conform)(c10::ArrayRef<c10::IValue> results) = nullptr;
};

enum class variant { functional, out, in_place };

using boxed_function = std::function<void(const c10::OperatorHandle &, c10::DispatchKeySet, torch::jit::Stack *)>;

// Of one operator's calls. The declined ones take no lock.
struct tally {
    std::atomic<int64_t> declined{0};
    std::map<const char *, int64_t> by_route;
};

inline std::mutex tallies_mutex;
inline std::map<std::string, tally> tallies;

// It changes whenever a call that was no faster might now be.
inline std::atomic<uint64_t> revision{1};

// Of all that a plan depends on. A collision only leaves a call to PyTorch.
inline uint64_t hash_of(const void *kernel, c10::ArrayRef<c10::IValue> arguments) {
    uint64_t hash = revision.load(std::memory_order_relaxed);
    const auto add = [&](uint64_t word) { hash = (hash << 7 | hash >> 57) + (word + 1) * 0x9e3779b97f4a7c15U; };
    add(reinterpret_cast<uintptr_t>(kernel));
    for (const c10::IValue &argument : arguments) {
        if (!argument.isTensor()) {
            add(argument.isInt()      ? argument.toInt()
                : argument.isDouble() ? std::hash<double>()(argument.toDouble())
                : argument.isBool()   ? argument.toBool()
                : argument.isString() ? std::hash<std::string_view>()(argument.toStringView())
                                      : 0);
            continue;
        }
        const at::Tensor &x = argument.toTensor();
        if (!x.defined() || x.layout() != at::kStrided || !x.has_storage())
            return 0;
        const uint64_t address = x.is_cuda() ? reinterpret_cast<uintptr_t>(x.const_data_ptr()) % 256 : 0;
        add(address << 24 | static_cast<uint64_t>(x.scalar_type()) << 16 | static_cast<uint8_t>(x.device().index()));
        for (const int64_t size : x.sizes())
            add(size);
        for (const int64_t stride : x.strides())
            add(stride);
    }
    add(arguments[0].toTensor().is_cuda() ? allows_tf32() : at::get_num_threads());
    return hash;
}

class kernel final : public c10::OperatorKernel {
public:
    kernel(const replacement &replaced, variant kind, boxed_function original)
        : replaced(replaced), kind(kind), original(std::move(original)), counts(tally_of(replaced.name)) {}

    void operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys, torch::jit::Stack *stack) {
        if (!settings.reports)
            return count(run(op, keys, stack));
        const auto ours = [&](torch::jit::Stack *arguments) { return run(op, keys, arguments); };
        const auto stock = [&](torch::jit::Stack *arguments) { original(op, keys, arguments); };
        if (const auto result = run_and_report(replaced.name, op.schema(), stack, ours, stock))
            count(*result);
    }

private:
    const replacement &replaced;
    variant kind;
    boxed_function original;
    tally &counts;

    static tally &tally_of(const char *name) {
        const std::lock_guard<std::mutex> lock(tallies_mutex);
        return tallies[name];
    }

    void count(outcome result) {
        if (!result.is_served) {
            counts.declined.fetch_add(1, std::memory_order_relaxed);
            return;
        }
        const std::lock_guard<std::mutex> lock(tallies_mutex);
        counts.by_route[result.words]++;
    }

    // A call that is served leaves its results on the stack.
    outcome offer(torch::jit::Stack *stack, size_t count, size_t returned) const {
        const auto arguments = torch::jit::last(*stack, count);
        call c(arguments, kind == variant::out ? arguments.slice(count - returned)
                                               : arguments.slice(0, kind == variant::in_place));
        if ((kind == variant::in_place && arguments[0].toTensor().numel() == 0) || !replaced.serve(c))
            return {false, c.reason};
        torch::jit::drop(*stack, count);
        for (at::Tensor &output : c.outputs)
            stack->emplace_back(std::move(output));
        return {true, c.route};
    }

    outcome run(const c10::OperatorHandle &op, c10::DispatchKeySet keys, torch::jit::Stack *stack) const {
        static std::atomic<uint64_t> recently_no_faster[1024];
        const size_t count = op.schema().arguments().size();
        const size_t returned = op.schema().returns().size();
        const uint64_t hash = hash_of(this, torch::jit::last(*stack, count));
        std::atomic<uint64_t> &remembered = recently_no_faster[hash * 0x9e3779b97f4a7c15U >> 54];
        outcome result{false, reasons::no_gain};
        if (hash == 0 || remembered.load(std::memory_order_relaxed) != hash) {
            result = offer(stack, count, returned);
            if (result.words == reasons::no_gain)
                remembered.store(hash, std::memory_order_relaxed);
        }
        if (result.is_served)
            return result;
        original(op, keys, stack);
        if (replaced.conform) {
            const at::AutoDispatchBelowADInplaceOrView unrecorded;
            replaced.conform(torch::jit::last(*stack, returned));
        }
        return result;
    }
};

} // namespace linalg_backend
