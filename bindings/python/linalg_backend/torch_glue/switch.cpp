// Registers the kernels with PyTorch's dispatcher, and has the entry points that _torch_glue.py calls.
#include "linear.hpp"
#include "signs.hpp"
#include "solvers.hpp"

#include <torch/library.h>

#define ENTRY_POINT extern "C" __attribute__((visibility("default")))

using namespace linalg_backend;

namespace {

// PyTorch builds solve, det and slogdet from lu_factor_ex and lu_solve.
constexpr replacement replacements[] = {{"mm", "", "out", matrix_product<2, false>},
                                        {"bmm", "", "out", matrix_product<3, false>},
                                        {"addmm", "", "out", matrix_product<2, true>, true},
                                        {"baddbmm", "", "out", matrix_product<3, true>, true},
                                        {"mm", "dtype", "dtype_out", matrix_product<2, false, true>},
                                        {"bmm", "dtype", "dtype_out", matrix_product<3, false, true>},
                                        {"addmm", "dtype", "dtype_out", matrix_product<2, true, true>},
                                        {"baddbmm", "dtype", "dtype_out", matrix_product<3, true, true>},
                                        {"_addmm_activation", "", "out", addmm_activation},
                                        {"_int_mm", "", "out", int_mm},
                                        {"_weight_int8pack_mm", "", "out", weight_int8pack_mm},
                                        {"addbmm", "", "out", addbmm, true},
                                        {"addmv", "", "out", addmv, true},
                                        {"addr", "", "out", addr},
                                        {"dot", "", "out", dot},
                                        {"linalg_cholesky_ex", "", "L", cholesky},
                                        {"linalg_lu_factor_ex", "", "out", lu},
                                        {"linalg_lu_solve", "", "out", lu_solve},
                                        {"linalg_inv_ex", "", "inverse", inverse},
                                        {"linalg_solve_triangular", "", "out", solve_triangular},
                                        {"triangular_solve", "", "X", triangular_solve},
                                        {"_cholesky_solve_helper", "", "out", cholesky_solve},
                                        {"cholesky_inverse", "", "out", cholesky_inverse},
                                        {"linalg_qr", "", "out", qr},
                                        {"geqrf", "", "a", geqrf},
                                        {"linalg_householder_product", "", "out", householder_product},
                                        {"ormqr", "", "out", ormqr},
                                        {"linalg_lstsq", "", "out", lstsq},
                                        {"_linalg_eigh", "", "eigenvalues", eigh, false, sign_eigenvectors},
                                        {"_linalg_svd", "", "U", svd, false, sign_singular_vectors}};

constexpr c10::DispatchKey devices[] = {c10::DispatchKey::CPU, c10::DispatchKey::CUDA};

std::vector<torch::Library> registrations;

void replace(torch::Library &library, c10::DispatchKey device, const replacement &replaced, variant kind) {
    const std::string name = std::string("aten::") + replaced.name + (kind == variant::in_place ? "_" : "");
    const std::string overload = kind == variant::out ? replaced.out_overload : replaced.overload;
    const auto op = c10::Dispatcher::singleton().findSchema({name, overload});
    if (!op || !op->hasKernelForDispatchKey(device))
        return;
    const auto original = [found = op->getComputedKernelForDispatchKey(device)](auto &&...arguments) {
        found.callBoxed(arguments...);
    };
    library.impl((overload.empty() ? name : name + "." + overload).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<kernel>(replaced, kind, original)));
}

// PyTorch warns that its kernels are being overridden, which is what was asked for.
struct silence final : c10::WarningHandler {
    void process(const c10::Warning &) override {}
};

} // namespace

TORCH_LIBRARY(linalg_backend, library) {
    static constexpr replacement fused{"linear", "", "", serve_linear};
    const std::string arguments = "(Tensor x, Tensor weight, Tensor? bias, str activation, Tensor? packed) -> Tensor";
    library.def(("linear" + arguments).c_str());
    library.def(("_fused_linear" + arguments).c_str());
    library.def("pack(Tensor weight) -> Tensor");
    library.impl("linear", c10::DispatchKey::CompositeImplicitAutograd, TORCH_FN(linear));
    for (const c10::DispatchKey device : devices) {
        library.impl("pack", device, TORCH_FN(packed_weight::make));
        library.impl("_fused_linear", device,
                     torch::CppFunction::makeFromBoxedFunctor(
                         std::make_unique<kernel>(fused, variant::functional, stock_linear)));
    }
}

ENTRY_POINT void linalg_torch_apply(const switch_settings *wanted) {
    settings = *wanted;
    revision++;
    if (!settings.is_on)
        registrations.clear();
    if (!settings.is_on || !registrations.empty())
        return;
    silence quiet;
    const c10::WarningUtils::WarningHandlerGuard guard(&quiet);
    for (const c10::DispatchKey device : devices) {
        torch::Library &library = registrations.emplace_back(torch::Library::IMPL, "aten", device, __FILE__, __LINE__);
        for (const replacement &replaced : replacements)
            for (const variant kind : {variant::functional, variant::out, variant::in_place})
                if (kind != variant::in_place || replaced.has_in_place)
                    replace(library, device, replaced, kind);
    }
}

ENTRY_POINT void linalg_torch_forget_plans() {
    revision++;
}

// A visitor is Python's, and takes the GIL, so no lock is held while it runs.
ENTRY_POINT void linalg_torch_visit_stats(void (*visit)(const char *, const char *, int64_t), int reset) {
    std::vector<std::tuple<const char *, const char *, int64_t>> rows;
    std::unique_lock<std::mutex> lock(tallies_mutex);
    for (auto &[name, counts] : tallies) {
        for (const auto &[route, calls] : reset ? std::exchange(counts.by_route, {}) : counts.by_route)
            rows.emplace_back(name.c_str(), route, calls);
        if (const int64_t calls = reset ? counts.declined.exchange(0) : counts.declined.load())
            rows.emplace_back(name.c_str(), "torch", calls);
    }
    lock.unlock();
    for (const auto &row : rows)
        std::apply(visit, row);
}

ENTRY_POINT void linalg_torch_visit_report(void (*visit)(const char *, const char *, bool, const char *, int64_t,
                                                         double, double)) {
    std::unique_lock<std::mutex> lock(report_mutex);
    const auto entries = report;
    lock.unlock();
    for (const auto &[names, entry] : entries)
        for (const auto &[result, calls] : entry.calls)
            visit(names.first, names.second.c_str(), result.first, result.second, calls, entry.seconds,
                  entry.stock_seconds);
}
