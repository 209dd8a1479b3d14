#!/usr/bin/env bash
# Uses the linalg command as a person would. Usage: command.sh LINALG
set -euo pipefail
linalg=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# expect STATUS PATTERN ARGUMENTS...
expect() {
    local status=0 output
    output=$("$linalg" "${@:3}" 2>&1) || status=$?
    if [[ $status != "$1" ]] || ! grep -Eq -- "$2" <<<"$output"; then
        printf 'linalg %s\nexited with %s; expected %s and /%s/ in:\n%s\n' "${*:3}" "$status" "$1" "$2" "$output"
        exit 1
    fi
}

# expect_json EXPRESSION ARGUMENTS..., where the Python expression sees the output as j
expect_json() {
    "$linalg" "${@:2}" --json | python3 -c "import json, sys; j = json.load(sys.stdin); assert $1, j"
}

expect 0 'Usage: linalg' --help
expect 0 'Usage: linalg' bench --help
expect 0 '^linalg [0-9]+\.' --version
expect 2 'expected info, explain, check, bench, tune or measure'
expect 2 '--fast is not an option' bench --fast
expect 2 'bench needs a problem' bench
expect 0 'restage' info
expect 0 'restage .* us' explain --gpu a100 gemm bf16 m=8192 n=50257 k=768 layout=nt
expect 0 'cublas-sgemm-ex .* needs CUDA 7.5' explain --gpu m40 --cuda 7.0 'gemm f32 m=512 n=512 k=512'
expect 2 'expected one of .*h100' explain --gpu h1000 gemm f32 m=1 n=1 k=1
expect 2 'cannot serve' explain --gpu h100 gemm f16 m=9 n=9 k=9 route=cublas-dgemm
expect 0 ' 0 failed' check --device cpu
expect 0 'registers .* us' explain --gpu h100 inverse f32 n=100 batch=500
expect 0 'portable, 1 threads' explain --cpu portable gemm f32 m=9 n=9 k=9
expect 2 'expected portable, avx2' explain --cpu sse gemm f32 m=9 n=9 k=9
expect 0 'sweep: geometric mean' bench --device cpu --repeated --milliseconds 1 --sweep 2
expect 0 'no route runs' explain --gpu h100 gemm f32 m=0 n=4 k=4

"$linalg" explain --gpu h100 gemm f32 m=8 n=8 k=8 >/dev/full 2>"$folder/error" && exit 1
grep -q 'could not be written' "$folder/error"

# Under any cap on memory a call ends, with its result or a message. The sanitizers need more than any of these.
if (ulimit -v 4000000 && "$linalg" --version) >/dev/null 2>&1; then
    for cap in $(seq 340000 40000 700000); do
        status=0
        output=$(ulimit -v "$cap" && OMP_NUM_THREADS=2 timeout 60 "$linalg" check --device cpu gesvd f64 n=90 batch=6 2>&1) ||
            status=$?
        [[ $status == 0 || ($status != 124 && $output == *"no room for OpenBLAS"*) ]] || { echo "$cap: $output" && exit 1; }
    done
fi

printf 'gemm f32 m=8 n=8 k=8\n\ngemm f32 m=8 n=eight k=8\n' >"$folder/bad.txt"
expect 2 'bad.txt:3: n is "eight"' bench -f "$folder/bad.txt"
expect 2 'absent.so: cannot open' bench --device cpu --peer "$folder/absent.so" gemm f32 m=8 n=8 k=8
expect 2 'libm.so.6 has no GEMM' bench --device cpu --peer libm.so.6 gemm f32 m=8 n=8 k=8
expect 2 'absent.txt: No such file' bench -f "$folder/absent.txt"

LINALG_LOG=$folder/calls.txt expect 0 '4 passed' check --device cpu gemm f16 m=30 n=20 k=10 layout=tn beta=1
grep -q 'gemm f16 m=30 n=20 k=10 layout=tn beta=1 route=blocked # blocked' "$folder/calls.txt"
expect 0 '4 passed' check --device cpu -f "$folder/calls.txt"

printf 'gemm f32 m=40 n=30 k=20\ngemm f16 m=3 n=3 k=3 batch=5\n' >"$folder/work.txt"
expect 0 'Wrote' tune --device cpu --repeated -f "$folder/work.txt" -o "$folder/tuned.txt"
expect 0 'k=20' bench --device cpu --repeated --tuning "$folder/tuned.txt" -f "$folder/work.txt"
sed 's/m=40/m=41/' "$folder/tuned.txt" >"$folder/damaged.txt"
expect 2 'damaged.txt:5: the checksum does not match' bench --device cpu --tuning "$folder/damaged.txt" -f "$folder/work.txt"

expect 0 'k=20 layout=nn # .*blocked:0=[0-9]' measure --device cpu -f "$folder/work.txt" --sweep 2
printf 'device sm_80\ngeneral start=1e-12\n' >"$folder/costs.txt"
expect 0 '\* general' explain --gpu a100 --costs "$folder/costs.txt" gemm f32 m=512 n=512 k=512
expect 2 'fitted for sm_80; expected sm_90' explain --gpu h100 --costs "$folder/costs.txt" gemm f32 m=8 n=8 k=8

expect_json 'j["cpu_routes"][0]["name"] == "cblas"' info
expect_json 'j["problems"][0]["route"] == "direct"' explain --gpu h100 gemm f32 m=3 n=3 k=3 route=direct
expect_json 'j["failed"] == 0 and j["passed"] == 5' check --device cpu gemm f64 m=9 n=8 k=7
expect_json '(p := j["workloads"][0]["problems"][0])["ratio"] > 0 and p["ours"]["passed"] and p["vendor"]["passed"]' \
    bench --device cpu gemm f32 m=64 n=64 k=64
