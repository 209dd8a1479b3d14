"""The manual's signatures are the package's."""

import inspect
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("module", "page"), [("", "python"), (".torch", "pytorch"), (".nn", "pytorch"), (".jax", "jax")]
)
def test_every_function_is_listed_with_its_signature(module, page):
    package = pytest.importorskip(f"linalg_backend{module}")
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    for name in set(package.__all__) - {"Array", "MXNET_PLUGIN", "last_route"}:
        parameters = inspect.signature(getattr(package, name)).parameters.values()
        bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
        assert f"`{name}{bare}`" in text
