import pytest


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    torch.manual_seed(0)
    return request.param


@pytest.fixture
def gpu(device):
    if device != "cuda":
        pytest.skip("it is for the GPU")
    return device
