// Registers a kernel in front of PyTorch's own for each operator in `replacements`. It hands a call to the library if
// that would be faster. Everything else, and every error, goes on to the original.
#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_linalg_check_errors.h>
#include <ATen/ops/empty_strided.h>
#include <torch/library.h>

#include <dlfcn.h>
#include <map>
#include <mutex>

#include <linalg/linalg.h>

namespace {

enum class mode { off, where_faster, always };

mode current_mode = mode::off;
bool onednn_has_f16, onednn_has_bf16;
std::vector<torch::Library> registrations;
std::mutex stats_mutex;
std::map<std::pair<const char *, const char *>, int64_t> calls_by_route;

void *allocate_on_gpu(void *, size_t bytes, void *) try {
    return c10::GetAllocator(c10::kCUDA)->raw_allocate(bytes);
} catch (const c10::Error &) {
    return nullptr;
}

void release_on_gpu(void *, void *memory, size_t, void *) {
    c10::GetAllocator(c10::kCUDA)->raw_deallocate(memory);
}

// Looked up by name, so that this file needs no CUDA header.
void *current_stream(int device) {
    static const auto find = reinterpret_cast<int32_t (*)(int32_t, void **)>(
        dlsym(dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
    void *stream = nullptr;
    TORCH_CHECK(find && find(device, &stream) == 0, "linalg_backend could not find the current CUDA stream");
    return stream;
}

// Null if the library cannot serve the device.
linalg_context *context_for(linalg_device device) {
    static const linalg_context_options on_gpu{sizeof on_gpu, {allocate_on_gpu, release_on_gpu, nullptr}, {}, 0, 0, 0,
                                               true};
    thread_local uint64_t unusable_gpus = 0;
    const uint64_t gpu = device.type == LINALG_CUDA ? uint64_t{1} << device.index % 64 : 0;
    linalg_context *ctx = nullptr;
    if (!(unusable_gpus & gpu) && linalg_thread_context(device, gpu ? &on_gpu : nullptr, &ctx) != LINALG_OK) {
        unusable_gpus |= gpu;
        TORCH_WARN("linalg_backend leaves this device to PyTorch: ", linalg_last_error());
    }
    return ctx;
}

linalg_tensor transposed(linalg_tensor x) {
    if (x.ndim >= 2) {
        std::swap(x.shape[x.ndim - 1], x.shape[x.ndim - 2]);
        std::swap(x.strides[x.ndim - 1], x.strides[x.ndim - 2]);
    }
    return x;
}

enum class order { by_rows, by_columns };

// One call of an operator. Outputs are first only described, so that a call that is declined has allocated nothing.
class call {
public:
    const char *route = "torch";
    c10::SmallVector<at::Tensor, 3> outputs;

    // `given` are the caller's outputs, if the overload has them.
    call(c10::ArrayRef<c10::IValue> arguments, c10::ArrayRef<c10::IValue> given)
        : arguments(arguments), given(given), first(arguments[0].toTensor()) {}

    const c10::IValue &operator[](int index) const {
        return arguments[index];
    }

    // Null for a tensor that is more than its memory says, such as a negated view.
    linalg_tensor *input(int index) {
        return describe(arguments[index].toTensor());
    }

    linalg_tensor *output(c10::IntArrayRef batch, c10::IntArrayRef shape, order layout, bool integers = false) {
        c10::SmallVector<int64_t, LINALG_MAX_DIMS> sizes(batch.begin(), batch.end());
        sizes.append(shape.begin(), shape.end());
        const linalg_dtype dtype = integers ? LINALG_I32 : views[0].dtype;
        const at::Tensor *callers = given.empty() ? nullptr : &given[output_count].toTensor();
        const bool fits = callers && callers->sizes() == c10::IntArrayRef(sizes);
        linalg_tensor *view = callers ? describe(*callers) : &views[view_count++];
        sound = sound && view && sizes.size() <= LINALG_MAX_DIMS &&
                (!callers || (view->dtype == dtype && (fits || callers->numel() == 0)));
        if (sound && !fits) {
            const bool turned = layout == order::by_columns && shape.size() == 2;
            if (turned)
                std::swap(sizes.back(), sizes[sizes.size() - 2]);
            *view = linalg_dense(nullptr, views[0].device, dtype, static_cast<int>(sizes.size()), sizes.data());
            *view = turned ? transposed(*view) : *view;
        }
        described[output_count++] = {view, fits};
        return view;
    }

    // Such as the eigenvectors when only the values are wanted.
    void unwanted_output() {
        output({}, {0}, order::by_rows);
    }

    bool multiply(const linalg_tensor *a, const linalg_tensor *b, const linalg_tensor *c, const linalg_tensor *d,
                  const linalg_gemm_options &options) {
        linalg_route planned;
        return open() && linalg_gemm_route(ctx, a, b, c, d, &options, &planned) == LINALG_OK &&
               wanted(planned, false) && allocate() && served(linalg_gemm_ex(ctx, a, b, c, d, &options));
    }

    // `bind` fills in the call's tensors. It runs again once the outputs have memory.
    template <class Bind>
    bool solve(linalg_operator op, Bind bind) {
        linalg_call solver{sizeof solver, op};
        linalg_route planned;
        if (!sound || views[0].dtype > LINALG_F64 || first.numel() == 0 || writes_to_an_input())
            return false;
        bind(solver);
        if (!open() || linalg_call_route(ctx, &solver, &planned) != LINALG_OK ||
            !wanted(planned, op >= LINALG_QR && first.numel() > first.size(-1) * first.size(-2)) || !allocate())
            return false;
        bind(solver);
        // The original knows best what a failure should return or raise. On a GPU, only those that wait anyway can ask
        // it.
        const bool asks = !on_gpu() || op == LINALG_SYEVD || op == LINALG_GESVD;
        const at::Tensor info = !asks || op == LINALG_TRSM ? at::Tensor()
                                : solver.info              ? outputs.back()
                                                           : info_for(solver);
        const linalg_tensor *own_info = info.defined() ? describe(info) : nullptr;
        solver.info = own_info ? own_info : solver.info;
        solver.lapack_info = !asks;
        if (served(linalg_run(ctx, &solver)) && !(info.defined() && has_failure(info)))
            return true;
        route = "torch";
        return false;
    }

    bool on_gpu() const {
        return first.is_cuda();
    }

private:
    struct output_view {
        linalg_tensor *view;
        bool has_memory;
    };

    c10::ArrayRef<c10::IValue> arguments, given;
    const at::Tensor &first;
    linalg_context *ctx = nullptr;
    linalg_tensor views[8];
    output_view described[3];
    int view_count = 0, output_count = 0;
    bool sound = true;

    linalg_tensor *describe(const at::Tensor &x) {
        using key = c10::DispatchKey;
        static const c10::DispatchKeySet plain{
            key::CPU,         key::CUDA,        key::AutogradCPU, key::AutogradCUDA, key::ADInplaceOrView,
            key::AutocastCPU, key::AutocastCUDA};
        static constexpr at::ScalarType dtypes[] = {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16,
                                                    at::kChar,  at::kByte,   at::kInt};
        const auto dtype = std::find(std::begin(dtypes), std::end(dtypes), x.scalar_type()) - dtypes;
        if ((x.key_set() | plain) != plain || x.device() != first.device() || dtype > LINALG_I32 ||
            x.dim() > LINALG_MAX_DIMS)
            return nullptr;
        linalg_tensor &view = views[view_count++];
        view.data = const_cast<void *>(x.const_data_ptr());
        view.device = {on_gpu() ? LINALG_CUDA : LINALG_CPU, on_gpu() ? x.get_device() : 0};
        view.dtype = static_cast<linalg_dtype>(dtype);
        view.ndim = static_cast<int>(x.dim());
        std::copy_n(x.sizes().data(), view.ndim, view.shape);
        std::copy_n(x.strides().data(), view.ndim, view.strides);
        return &view;
    }

    bool open() {
        ctx = sound ? context_for(views[0].device) : nullptr;
        return ctx != nullptr;
    }

    // PyTorch loops over a batch where the library's vendor routes do not. On the CPU its large products are as fast
    // as ours, if it has kernels for the dtype.
    bool wanted(linalg_route planned, bool is_batch_of_decompositions) const {
        if (current_mode == mode::always || (on_gpu() && is_batch_of_decompositions))
            return true;
        const bool lacks_kernels = first.scalar_type() == at::kHalf
                                       ? !onednn_has_f16
                                       : first.scalar_type() == at::kBFloat16 && !onednn_has_bf16;
        const std::string_view name = planned.name;
        return !planned.vendor && name != "none" && (on_gpu() || lacks_kernels || name != "blocked");
    }

    bool writes_to_an_input() const {
        for (const c10::IValue &out : given)
            for (const c10::IValue &in : arguments.slice(0, arguments.size() - given.size()))
                if (in.isTensor() && in.toTensor().is_alias_of(out.toTensor()))
                    return true;
        return false;
    }

    bool allocate() {
        for (int i = 0; i < output_count; i++) {
            linalg_tensor &view = *described[i].view;
            const c10::IntArrayRef sizes(view.shape, view.ndim), strides(view.strides, view.ndim);
            outputs.push_back(
                !given.empty()
                    ? given[i].toTensor()
                    : at::empty_strided(sizes, strides,
                                        view.dtype == LINALG_I32 ? first.options().dtype(at::kInt) : first.options()));
            if (!given.empty() && !described[i].has_memory)
                outputs[i].resize_(sizes).as_strided_(sizes, strides);
            view.data = outputs[i].mutable_data_ptr();
        }
        return !on_gpu() || linalg_context_set_stream(ctx, current_stream(views[0].device.index)) == LINALG_OK;
    }

    // Any other failure has written nothing.
    bool served(linalg_status status) {
        TORCH_CHECK(status != LINALG_DEVICE_ERROR, "linalg_backend: ", linalg_last_error());
        route = status == LINALG_OK ? linalg_context_last_route(ctx) : route;
        return status == LINALG_OK;
    }

    at::Tensor info_for(const linalg_call &solver) const {
        const linalg_tensor *batched = solver.b ? solver.out : solver.a;
        return first.new_empty(c10::IntArrayRef(batched->shape, batched->ndim - 2), first.options().dtype(at::kInt));
    }

    static bool has_failure(const at::Tensor &info) {
        const at::Tensor numbers = info.cpu().contiguous();
        const int32_t *first = numbers.const_data_ptr<int32_t>();
        return std::any_of(first, first + numbers.numel(), [](int32_t number) { return number != 0; });
    }
};

c10::IntArrayRef batch_of(const linalg_tensor *x) {
    return {x->shape, static_cast<size_t>(x->ndim - 2)};
}

int64_t rows_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 2];
}

int64_t columns_of(const linalg_tensor *x) {
    return x->shape[x->ndim - 1];
}

bool is_matrices(const linalg_tensor *x) {
    return x && x->ndim >= 2;
}

// mm and bmm, or with `Adds` addmm and baddbmm.
template <int Axes, bool Adds>
bool product(call &c) {
    const linalg_tensor *a = c.input(Adds), *b = c.input(Adds + 1), *term = Adds ? c.input(0) : nullptr;
    if (!a || !b || a->ndim != Axes || b->ndim != Axes || batch_of(a) != batch_of(b) || a->dtype > LINALG_BF16 ||
        b->dtype != a->dtype)
        return false;
    if (Adds && (!term || term->ndim > Axes || term->dtype != a->dtype || c[3].toScalar().isComplex() ||
                 c[4].toScalar().isComplex()))
        return false;
    const double beta = Adds ? c[3].toScalar().toDouble() : 0;
    const double alpha = Adds ? c[4].toScalar().toDouble() : 1;
    const bool is_bias = Adds && beta == 1 && term->ndim == 1 && term->shape[0] == columns_of(b);
    const bool allows_tf32 = c.on_gpu() && !at::NoTF32Guard::should_disable_tf32() &&
                             at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
                                 at::Float32Precision::TF32;
    linalg_gemm_options options{sizeof options, &alpha, is_bias ? nullptr : &beta};
    options.bias = is_bias ? term : nullptr;
    options.precision = allows_tf32 ? LINALG_PRECISION_TF32 : LINALG_PRECISION_DEFAULT;
    const linalg_tensor *d = c.output(batch_of(a), {rows_of(a), columns_of(b)}, order::by_rows);
    return c.multiply(a, b, is_bias ? nullptr : term, d, options);
}

// The factorizations that return a matrix of a's shape, and info.
bool factor(call &c, linalg_operator op, bool upper, int check_errors, const char *name) {
    const linalg_tensor *a = c.input(0);
    if (!is_matrices(a))
        return false;
    const linalg_tensor *out = c.output(batch_of(a), {rows_of(a), columns_of(a)}, order::by_columns);
    const linalg_tensor *pivots =
        op == LINALG_GETRF ? c.output(batch_of(a), {std::min(rows_of(a), columns_of(a))}, order::by_rows, true)
                           : nullptr;
    const linalg_tensor *info = c.output(batch_of(a), {}, order::by_rows, true);
    const bool served = c.solve(
        op, [&](linalg_call &s) { s.a = a, s.out = out, s.pivots = pivots, s.info = info, s.triangle.upper = upper; });
    if (served && c[check_errors].toBool())
        at::_linalg_check_errors(c.outputs.back(), name, a->ndim == 2);
    return served;
}

bool cholesky(call &c) {
    return factor(c, LINALG_POTRF, c[1].toBool(), 2, "linalg.cholesky_ex");
}

bool lu(call &c) {
    return c[1].toBool() && factor(c, LINALG_GETRF, false, 2, "torch.linalg.lu_factor_ex");
}

bool inverse(call &c) {
    return factor(c, LINALG_INVERSE, false, 1, "linalg.inv_ex");
}

// Null unless one operand's batch is the other's, or is absent.
const linalg_tensor *solution_for(call &c, const linalg_tensor *a, const linalg_tensor *b, order layout) {
    if (!is_matrices(a) || !is_matrices(b) || (a->ndim > 2 && b->ndim > 2 && batch_of(a) != batch_of(b)))
        return nullptr;
    return c.output(batch_of(a->ndim > 2 ? a : b), {rows_of(b), columns_of(b)}, layout);
}

bool solve_triangular(call &c) {
    const linalg_tensor *a = c.input(0), *b = c.input(1);
    const linalg_tensor *x = solution_for(c, a, b, order::by_columns);
    const linalg_triangle triangle{c[2].toBool(), !c[3].toBool(), false, c[4].toBool()};
    return x && c.solve(LINALG_TRSM, [&](linalg_call &s) { s.a = a, s.b = b, s.out = x, s.triangle = triangle; });
}

// From the right, x * a = b is a^T * x^T = b^T.
bool lu_solve(call &c) {
    const linalg_tensor *factors = c.input(0), *pivots = c.input(1), *b = c.input(2);
    const bool left = c[3].toBool();
    const linalg_tensor *x = solution_for(c, factors, b, left ? order::by_columns : order::by_rows);
    linalg_tensor turned[2];
    return x && pivots && pivots->ndim == factors->ndim - 1 &&
           batch_of(factors) == c10::IntArrayRef(pivots->shape, pivots->ndim - 1) &&
           c.solve(LINALG_GETRS, [&](linalg_call &s) {
               turned[0] = transposed(*b), turned[1] = transposed(*x);
               s.a = factors, s.pivots = pivots, s.b = left ? b : &turned[0], s.out = left ? x : &turned[1];
               s.triangle.transpose = c[4].toBool() == left;
           });
}

bool qr(call &c) {
    const linalg_tensor *a = c.input(0), *q = nullptr;
    const std::string_view kind = c[1].toStringView();
    if (!is_matrices(a) || !(kind == "reduced" || kind == "r" || (kind == "complete" && rows_of(a) <= columns_of(a))))
        return false;
    const int64_t rank = std::min(rows_of(a), columns_of(a));
    kind == "r" ? c.unwanted_output() : void(q = c.output(batch_of(a), {rows_of(a), rank}, order::by_columns));
    const linalg_tensor *r = c.output(batch_of(a), {rank, columns_of(a)}, order::by_columns);
    return c.solve(LINALG_QR, [&](linalg_call &s) { s.a = a, s.out = q, s.second = r; });
}

// The library reads the lower triangle, and its vectors are rows.
bool eigh(call &c) {
    const linalg_tensor *a = c.input(0), *vectors = nullptr;
    const std::string_view triangle = c[1].toStringView();
    if (!is_matrices(a) || (triangle != "L" && triangle != "U"))
        return false;
    const linalg_tensor *values = c.output(batch_of(a), {rows_of(a)}, order::by_rows);
    c[2].toBool() ? void(vectors = c.output(batch_of(a), {rows_of(a), columns_of(a)}, order::by_columns))
                  : c.unwanted_output();
    linalg_tensor turned[2];
    return c.solve(LINALG_SYEVD, [&](linalg_call &s) {
        turned[0] = transposed(*a), turned[1] = transposed(vectors ? *vectors : *a);
        s.a = triangle == "U" ? &turned[0] : a, s.out = vectors ? &turned[1] : nullptr, s.values = values;
    });
}

bool svd(call &c) {
    const linalg_tensor *a = c.input(0), *u = nullptr, *vt = nullptr;
    const bool vectors = c[2].toBool();
    if (!is_matrices(a) || !c[3].isNone() || (vectors && c[1].toBool() && rows_of(a) != columns_of(a)))
        return false;
    const int64_t rank = std::min(rows_of(a), columns_of(a));
    vectors ? void(u = c.output(batch_of(a), {rows_of(a), rank}, order::by_columns)) : c.unwanted_output();
    const linalg_tensor *values = c.output(batch_of(a), {rank}, order::by_rows);
    vectors ? void(vt = c.output(batch_of(a), {rank, columns_of(a)}, c.on_gpu() ? order::by_rows : order::by_columns))
            : c.unwanted_output();
    return c.solve(LINALG_GESVD, [&](linalg_call &s) { s.a = a, s.out = u, s.second = vt, s.values = values; });
}

struct replacement {
    const char *name, *out_overload;
    bool (*serve)(call &);
    bool has_in_place;
};

// PyTorch builds solve, det and slogdet from lu_factor_ex and lu_solve.
constexpr replacement replacements[] = {{"mm", "out", product<2, false>},
                                        {"bmm", "out", product<3, false>},
                                        {"addmm", "out", product<2, true>, true},
                                        {"baddbmm", "out", product<3, true>, true},
                                        {"linalg_cholesky_ex", "L", cholesky},
                                        {"linalg_lu_factor_ex", "out", lu},
                                        {"linalg_lu_solve", "out", lu_solve},
                                        {"linalg_inv_ex", "inverse", inverse},
                                        {"linalg_solve_triangular", "out", solve_triangular},
                                        {"linalg_qr", "out", qr},
                                        {"_linalg_eigh", "eigenvalues", eigh},
                                        {"_linalg_svd", "U", svd}};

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
            return original.callBoxed(op, keys, stack);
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
