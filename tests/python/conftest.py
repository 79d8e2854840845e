import os

import emulator
import pytest

# A cached compilation reports no registers or spills.
os.environ["CUDA_CACHE_DISABLE"] = "1"
# Hugging Face's HTTP client overflows on a timeout of 2^31 ms, and mirrors advise longer ones.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(autouse=True, scope="session")
def _cache_of_our_own(tmp_path_factory):
    os.environ["TENFUSE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["cuda"] if emulator.ON_DEVICE else ["cpu", "cuda"])
def target(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("emulated") and emulator.ON_DEVICE:
        pytest.skip("needs the emulator")
    if item.get_closest_marker("on_device") and not emulator.ON_DEVICE:
        pytest.skip("needs a GPU")
