"""The planner's regret on stored timings, and the way from `linalg measure` to a file of costs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LINALG = os.environ.get("LINALG_COMMAND", str(ROOT / "build" / "linalg"))
sys.path.insert(0, str(ROOT / "scripts"))
pytest.importorskip("scipy")

import fit_costs  # noqa: E402


@pytest.mark.parametrize(
    ("name", "most_regret", "least_share_near_best"),
    [("h100", 0.035, 0.93), ("xeon-avx512", 0.06, 0.94)]
    + [(f"epyc-{name}", 0.015, 0.97) for name in ("avx2", "avx2-old-blas", "portable", "portable-old-blas")]
    + [(f"epyc-{name}", 0.025, 0.96) for name in ("avx2-wide-blas", "avx512", "avx512-narrow-blas", "avx512-old-blas")],
)
def test_regret_of_the_built_in_costs(name, most_regret, least_share_near_best):
    timings = fit_costs.read_timings(ROOT / "costs" / "timings" / f"{name}.txt.xz")
    samples = fit_costs.find_work(LINALG, timings, None, set(timings.seconds))
    regrets = fit_costs.regrets(samples)
    assert len(regrets) >= 0.99 * len(timings.seconds)
    assert samples.share_of_choices_timed >= 0.95, "the planner has moved on from these timings; measure again"
    assert regrets.mean() - 1 <= most_regret
    assert (regrets <= 1.15).mean() >= least_share_near_best


def test_a_fit_learns_a_device_whose_vendor_library_is_slow(tmp_path):
    stored = fit_costs.read_timings(ROOT / "costs" / "timings" / "epyc-portable-old-blas.txt.xz")
    lines = ["# device portable", f"# cpu {stored.header['cpu']}", "# from the sweep"]
    for problem, times in list(stored.seconds.items())[:600]:
        slowed = (f"{name}={seconds * (5e7 if 'cblas' in name else 1e6)}" for name, seconds in times.items())
        lines.append(f"{problem} # {' '.join(slowed)}")
    timings, costs = tmp_path / "timings.txt", tmp_path / "costs.txt"
    timings.write_text("\n".join(lines))
    fitter = [sys.executable, fit_costs.__file__, timings, "-o", costs, "--linalg", LINALG]
    assert "mean regret" in subprocess.check_output(fitter, text=True)
    explain = [LINALG, "explain", "--cpu", stored.header["cpu"], "gemm f32 m=500 n=400 k=300"]
    assert "* cblas" in subprocess.check_output(explain, text=True)
    assert "* blocked" in subprocess.check_output([*explain, "--costs", costs], text=True)
