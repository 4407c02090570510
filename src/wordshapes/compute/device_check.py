"""Compares a small computation on the device with the same computation on the CPU."""

from collections.abc import Callable, Mapping

import numpy as np

from wordshapes.compute import resources
from wordshapes.core.errors import UserError

# The largest accepted relative error, by precision. Rounding can flip the sign of a gradient near
# zero, which Adam's first steps and the probes' L1 losses amplify.
TOLERANCES = {"float32": 0.03, "bfloat16": 0.1}

type Trial = Callable[[str], Mapping[str, np.ndarray]]  # Maps a device name to named results.


def select_verified_device(run_trial: Trial, precision: str = "float32") -> str:
    """Return the current device if `run_trial` gives the CPU's results on it.

    A mismatch or an exception on the device goes to `machine.reject_device`. An exception on the
    CPU propagates, because the device did not cause it. Without a GPU, `run_trial` is not called.
    """
    if (device := resources.select_device()) == "cpu":
        return device
    expected = run_trial("cpu")
    try:
        reason = _describe_mismatch(run_trial(device), expected, TOLERANCES[precision])
    except Exception as error:  # Drivers, compilers and torch share no narrower base class.
        reason = str(error).strip().partition("\n")[0]
        if not isinstance(error, UserError):
            reason = f"a trial step raised {type(error).__name__}: {reason}"
    if reason is not None:
        resources.reject_device(reason)
    return resources.select_device()


def _describe_mismatch(
    actual: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray], tolerance: float
) -> str | None:
    for name, reference in expected.items():
        error, norm = np.linalg.norm(actual[name] - reference), np.linalg.norm(reference)
        if np.isfinite(norm) and not error <= tolerance * norm:  # True for a NaN error too.
            return (
                f"a trial step differs from the CPU's in `{name}`. The error has norm {error:.3g}, "
                f"and the tolerance is {tolerance:.0%} of {norm:.3g}."
            )
    return None
