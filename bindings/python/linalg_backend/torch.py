"""Routes PyTorch's products and factorizations through the library, wherever that is faster."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import _torch_glue
from ._torch_glue import Settings

__all__ = ["disable", "enable", "enabled", "is_enabled", "stats"]

_settings = Settings()


def _apply(settings: Settings) -> None:
    global _settings
    if settings != _settings:
        _torch_glue.apply(settings)
    _settings = settings


def enable(*, always: bool = False, batch_invariant: bool = False) -> None:
    """Turns the back end on for the whole process. No other thread may be running a PyTorch operator.

    With `always`, it also serves calls that it would not speed up. With `batch_invariant`, it serves every product, and
    a row of a result has the same bits whatever else is in the batch.
    """
    _apply(_settings._replace(is_on=True, always=bool(always), batch_invariant=bool(batch_invariant)))


def disable() -> None:
    """Puts PyTorch's own kernels back."""
    _apply(Settings(reports=_settings.reports))


def is_enabled() -> bool:
    return _settings.is_on


@contextmanager
def enabled(*, always: bool = False, batch_invariant: bool = False) -> Iterator[None]:
    """As enable(), until the block ends."""
    before = _settings
    enable(always=always, batch_invariant=batch_invariant)
    try:
        yield
    finally:
        _apply(before)


def stats(*, reset: bool = False) -> dict[str, dict[str, int]]:
    """How many calls of each operator each route has served. The route "torch" is PyTorch's own kernel."""
    return _torch_glue.stats(reset)
