#!/usr/bin/env python3
"""Fits the planner's cost models to the output of `linalg measure`, and reports their error on held-out problems."""

import argparse
import lzma
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

HELD_OUT_SHARE = 5  # one in this many of the sweep's problems
WORKLOAD_WEIGHT = 8  # of a problem from a file, beside one from the sweep
REGRET_WEIGHT = 10  # of choosing well, beside predicting well
CHOICE_SOFTNESS = 0.03  # estimates that differ by less than this share count as a toss-up
FACTOR_PENALTY = 0.3  # on the squared logarithm of a factor, so that few timings move it little
NEGLIGIBLE = 0.02  # a term's largest share of any estimate, or a factor's distance from 1


@dataclass
class Timings:
    path: Path
    text: str
    header: dict[str, str]
    seconds: dict[str, dict[str, float]]  # by problem, then by route:variant
    from_sweep: set[str]

    @property
    def held_out(self) -> set[str]:
        return {problem for problem in self.from_sweep if zlib.crc32(problem.encode()) % HELD_OUT_SHARE == 0}


def read_timings(path: Path) -> Timings:
    stored = path.read_bytes()
    timings = Timings(
        path, (lzma.decompress(stored) if path.suffix == ".xz" else stored).decode("utf-8-sig"), {}, {}, set()
    )
    for line in timings.text.splitlines():
        problem, _, comment = (part.strip() for part in line.partition("#"))
        if not problem:
            key, _, value = comment.partition(" ")
            timings.header[key] = value
            continue
        times = timings.seconds.setdefault(problem, {})
        for candidate, _, microseconds in (entry.partition("=") for entry in comment.split()):
            times[candidate] = min(times.get(candidate, np.inf), 1e-6 * float(microseconds))
        if timings.header.get("from") == "the sweep":
            timings.from_sweep.add(problem)
    if "device" not in timings.header or not any(timings.seconds.values()):
        raise SystemExit(f"{path} has no timings; expected the output of `linalg measure`")
    return timings


@dataclass
class Samples:
    """One row for each timed candidate. Those of a problem are neighbours."""

    terms: list[str]
    resources: Integers
    problems: list[str]
    problem: Integers
    lines: list[tuple[str, ...]]  # of the file of costs, whose coefficients multiply
    work: Floats
    calls: Floats
    estimate: Floats
    waits: NDArray[np.bool_]
    seconds: Floats
    share_of_choices_timed: float  # the regret knows nothing of the others


def find_work(linalg: str, timings: Timings, costs: Path | None, wanted: set[str]) -> Samples:
    target = [f"--{kind}={timings.header[kind]}" for kind in ("gpu", "cpu") if kind in timings.header]
    command = [linalg, "explain", "--terms", "-f", "-", *target, *(["--costs", str(costs)] * bool(costs))]
    header, *lines = subprocess.check_output(command, input=timings.text, text=True).splitlines()
    terms, resources = zip(*(entry.split(":") for entry in header.split()), strict=True)
    problems: list[str] = []
    times: dict[str, float] = {}
    rows, names, work = [], [], []
    choices: dict[str, tuple[int, float, bool]] = {}
    for line in lines:
        if not line.startswith(" "):
            problems.append(line)
            times = timings.seconds.get(line, {}) if line in wanted else {}
            continue
        candidate, model, dtype, operator, kind, calls, estimate, waits, *values = line.split()
        offer = (int(waits), float(estimate), candidate not in times)
        if times:
            choices[problems[-1]] = min(choices.get(problems[-1], offer), offer)
        if candidate in times:
            rows.append((len(problems) - 1, float(calls), float(estimate), int(waits), times[candidate]))
            names.append((model, *(f"{model}/{tag}" for tag in (dtype, operator, kind) if tag not in ("-", "gemm"))))
            work.append(np.zeros(len(terms)))
            for index, _, value in (entry.partition("=") for entry in values):
                work[-1][int(index)] = float(value)
    problem, *columns = np.array(rows).T
    kept, problem = np.unique(problem.astype(int), return_inverse=True)
    return Samples(
        terms=list(terms),
        resources=np.array(resources, dtype=int),
        problems=[problems[i] for i in kept],
        problem=problem,
        lines=names,
        work=np.array(work),
        calls=columns[0],
        estimate=columns[1],
        waits=columns[2] > 0,
        seconds=columns[3],
        share_of_choices_timed=1 - sum(untimed for *_, untimed in choices.values()) / len(choices),
    )


def joined(parts: list[Samples]) -> Samples:
    """Each machine's times are scaled to the common speed, so that the fit weighs only how their routes compare."""
    speeds = np.array([np.median(np.log(part.seconds / part.estimate)) for part in parts])
    firsts = np.cumsum([0, *(len(part.problems) for part in parts)])
    return replace(
        parts[0],
        problems=[problem for part in parts for problem in part.problems],
        problem=np.concatenate([part.problem + first for part, first in zip(parts, firsts, strict=False)]),
        lines=[lines for part in parts for lines in part.lines],
        work=np.concatenate([part.work for part in parts]),
        calls=np.concatenate([part.calls for part in parts]),
        estimate=np.concatenate([part.estimate for part in parts]),
        waits=np.concatenate([part.waits for part in parts]),
        seconds=np.concatenate(
            [part.seconds * np.exp(speeds.mean() - speed) for part, speed in zip(parts, speeds, strict=True)]
        ),
    )


def least_of_each(samples: Samples, values: Floats) -> Floats:
    least: Floats = np.minimum.reduceat(values, np.flatnonzero(np.diff(samples.problem, prepend=-1)))
    return least


def allowed_seconds(samples: Samples) -> Floats:
    """A candidate that would wait for the device is never chosen."""
    return np.where(samples.waits, np.inf, samples.seconds)


class Fit:
    """The unknowns are the logarithms of the coefficients, with a row for each line of the file."""

    def __init__(self, samples: Samples, weights: Floats, knows_peak: bool) -> None:
        self.samples, self.weights = samples, weights
        self.least_peak = 0 if knows_peak else -np.inf
        self.lines = sorted({line for lines in samples.lines for line in lines})
        rows = {line: row for row, line in enumerate(self.lines)}
        pairs = np.array([(i, rows[line]) for i, lines in enumerate(samples.lines) for line in lines]).T
        self.uses = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)))
        self.is_factor = np.array(["/" in line for line in self.lines])[:, None]
        self.is_used = self.uses.T @ (samples.work > 0) > 0
        self.by_resource = np.eye(4)[samples.resources]
        best = least_of_each(samples, allowed_seconds(samples))[samples.problem]
        self.regret = np.log((samples.seconds / best).clip(1, 4))
        self.start = np.zeros(self.is_used.shape)
        for row, term in zip(*np.nonzero(self.is_used & ~self.is_factor), strict=True):
            mine = self.uses[:, [row]].toarray()[:, 0] * samples.work[:, term] > 0
            most = samples.seconds[mine] / samples.calls[mine] / samples.work[mine, term]
            self.start[row, term] = np.log(0.5 * np.quantile(most, 0.05))

    def predict(self, logs: Floats) -> tuple[Floats, Floats]:
        """The logarithm of each estimate, and each term's share of it, which is also its derivative."""
        parts = np.exp(self.uses @ logs) * self.samples.work
        sums = parts @ self.by_resource
        overlapping = np.linalg.norm(sums[:, 1:], axis=1, keepdims=True) + 1e-30
        slopes = np.hstack([np.ones_like(overlapping), sums[:, 1:] / overlapping])
        total = sums[:, :1] + overlapping
        return np.log(total[:, 0] * self.samples.calls), parts * slopes[:, self.samples.resources] / total

    def loss(self, unknowns: Floats, regret_weight: float) -> tuple[float, Floats]:
        samples, logs = self.samples, self.start.copy()
        logs[self.is_used] = unknowns
        estimates, shares = self.predict(logs)
        error = estimates - np.log(samples.seconds)
        softened = np.hypot(error, 0.1)  # an outlier pulls no harder than a large error
        matters = np.where(self.regret < 0.5, 1, 0.3)
        odds = (
            np.exp((least_of_each(samples, estimates)[samples.problem] - estimates) / CHOICE_SOFTNESS) * ~samples.waits
        )
        chance = odds / (np.bincount(samples.problem, odds)[samples.problem] + 1e-300)
        expected = np.bincount(samples.problem, chance * self.regret)
        weights = regret_weight * self.weights
        slopes = matters * error / softened
        slopes += (weights / CHOICE_SOFTNESS)[samples.problem] * chance * (expected[samples.problem] - self.regret)
        penalty = np.where(self.is_factor, FACTOR_PENALTY, 0.01) * (logs - self.start)
        total = matters @ softened + weights @ expected + (penalty * (logs - self.start)).sum()
        return total, (self.uses.T @ (shares * slopes[:, None]) + 2 * penalty)[self.is_used]

    def solve(self) -> Floats:
        """First for the times alone, since the regret has many local minima. Nothing runs faster than its peak."""
        logs = self.start.copy()
        is_peak = (np.array(self.samples.terms) == "arithmetic_seconds") & ~self.is_factor
        bounds = optimize.Bounds(np.where(is_peak, self.least_peak, -np.inf)[self.is_used])
        for regret_weight in 0, REGRET_WEIGHT:
            logs[self.is_used] = optimize.minimize(
                self.loss,
                logs[self.is_used],
                (regret_weight,),
                "L-BFGS-B",
                True,
                bounds=bounds,
                options={"maxiter": 400},
            ).x
        return logs

    def file_lines(self, logs: Floats) -> Iterator[str]:
        shares = self.predict(logs)[1]
        for row, line in enumerate(self.lines):
            largest = shares[self.uses[:, [row]].toarray()[:, 0] > 0].max(0)
            counts = (largest > NEGLIGIBLE) & ((np.abs(logs[row]) > NEGLIGIBLE) | ~self.is_factor[row])
            entries = [f"{self.samples.terms[i]}={np.exp(logs[row, i]):.3g}" for i in np.flatnonzero(counts)]
            if entries:
                yield " ".join([line, *entries])


def fit(linalg: str, machines: list[Timings], costs: Path, holds_out: bool, rounds: int) -> None:
    """A route that calls others is fitted on their estimates, so each round starts from the one before."""
    for _ in range(rounds):
        start = costs if costs.exists() else None
        parts = [find_work(linalg, t, start, set(t.seconds) - (t.held_out if holds_out else set())) for t in machines]
        weights = [
            1.0 if problem in timings.from_sweep else WORKLOAD_WEIGHT
            for timings, part in zip(machines, parts, strict=True)
            for problem in part.problems
        ]
        model = Fit(joined(parts), np.array(weights), knows_peak="gpu" in machines[0].header)
        head = [
            f"# From scripts/fit_costs.py, on {', '.join(timings.path.name for timings in machines)}.",
            "version 1",
            f"device {machines[0].header['device']}",
        ]
        costs.write_text("\n".join([*head, *model.file_lines(model.solve())]) + "\n")


def regrets(samples: Samples) -> Floats:
    """The time of each problem's chosen candidate over its best one's."""
    estimates = samples.estimate + 1e3 * samples.waits
    is_chosen = estimates == least_of_each(samples, estimates)[samples.problem]
    chosen = np.unique(samples.problem[is_chosen], return_index=True)[1]
    best = least_of_each(samples, allowed_seconds(samples))
    ratios: Floats = np.maximum(samples.seconds[is_chosen][chosen] / best, 1)
    return ratios


def report(title: str, samples: Samples) -> None:
    errors = np.abs(np.log(samples.estimate / samples.seconds))
    models = np.array([lines[0] for lines in samples.lines])
    print(f"{title}\n  {'model':12} {'timings':>8} {'median error':>13} {'90% within':>11}")
    for model in np.unique(models):
        median, most = np.expm1(np.quantile(errors[models == model], [0.5, 0.9]))
        print(f"  {model:12} {np.sum(models == model):8} {median:13.1%} {most:11.1%}")
    found = regrets(samples)
    near_best = np.mean(found <= 1.15)
    print(f"  mean regret {found.mean() - 1:.1%}; {near_best:.1%} of {len(found)} problems within 15% of the best")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "timings", type=Path, nargs="+", help="from `linalg measure` on one kind of device, plain or xz"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the file of costs to write")
    parser.add_argument("--linalg", default="linalg", help="the command, if it is not on the path")
    arguments = parser.parse_args()
    machines = [read_timings(path) for path in arguments.timings]
    if len(devices := {timings.header["device"] for timings in machines}) > 1:
        raise SystemExit(f"the timings are of {' and '.join(sorted(devices))}; expected one kind of device")
    with tempfile.TemporaryDirectory() as folder:
        costs = Path(folder) / "costs.txt"
        fit(arguments.linalg, machines, costs, holds_out=True, rounds=2)
        for timings in machines:
            if timings.held_out:
                samples = find_work(arguments.linalg, timings, costs, timings.held_out)
                report(f"On held-out problems of {timings.path.name}:", samples)
        fit(arguments.linalg, machines, costs, holds_out=False, rounds=1)
        arguments.output.write_text(costs.read_text())
    print(f"Wrote {arguments.output}, fitted on all {sum(len(timings.seconds) for timings in machines)} problems.")


if __name__ == "__main__":
    main()
