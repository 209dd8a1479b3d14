"""Plots speed and error against size from the output of `linalg bench --json`:  python benchmarks/plot.py JSON PNG"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

HIGHEST_RATIO = 100  # a few loops over the vendor's calls would squeeze the rest of the plot


def size_of(problem: str) -> float:
    """The side of a square problem with as many elements in a matrix."""
    keys = dict(word.split("=") for word in problem.split()[2:])
    sides = [int(keys[key]) for key in ("m", "n", "k", "nrhs") if key in keys]
    return float(math.prod(sides) ** (1 / len(sides)))


def family_of(problem: str) -> str:
    operator, dtype = problem.split()[:2]
    if operator == "gemm":
        return "gemm, " + {"f32": "float", "f64": "double", "f16": "half", "bf16": "half"}.get(dtype, "8-bit")
    if operator in ("syrk", "trmm"):
        return "syrk, trmm"
    return "QR, eigenvalues, SVD" if operator in ("qr", "gelqf", "syevd", "gesvd") else "trsm, Cholesky, LU"


def draw(report: dict[str, Any]) -> Any:
    lines = [line for workload in report["workloads"] for line in workload["problems"] if line["vendor"]]
    figure, (speed, spread, error) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    for family in sorted({family_of(line["problem"]) for line in lines}):
        chosen = [line for line in lines if family_of(line["problem"]) == family]
        ratios = [min(line["ratio"], HIGHEST_RATIO) for line in chosen]
        speed.scatter([size_of(line["problem"]) for line in chosen], ratios, s=7, alpha=0.7)
        spread.ecdf(ratios, label=family)
    floats = [line for line in lines if line["problem"].startswith("gemm f32")]
    for side in ("vendor", "ours"):
        errors = [line[side]["error"] * 2**24 for line in floats]
        error.scatter([size_of(line["problem"]) for line in floats], errors, s=7, alpha=0.7, label=side)
    speed.axhline(1, color="black", linewidth=0.6)
    spread.axvline(1, color="black", linewidth=0.6)
    speed.set(xscale="log", yscale="log", xlabel="mean side", ylabel=f"vendor's time over ours, up to {HIGHEST_RATIO}")
    spread.set(xscale="log", xlabel="vendor's time over ours", ylabel="share of problems at or under")
    error.set(xscale="log", xlabel="mean side", ylabel="largest error of float gemm, in roundoffs")
    spread.legend()
    error.legend()
    figure.suptitle(f"{len(lines)} problems on {report['target']}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    draw(json.loads(arguments.report.read_text())).savefig(arguments.picture, dpi=90)


if __name__ == "__main__":
    main()
