"""The name that the window shows serves as a model's name when only one model has it."""

import pytest

from inglenook.server.core.errors import ApiError
from inglenook.server.core.served_models import ServedModels
from inglenook_engine.errors import InglenookError
from tests.support.model_files import gguf_bytes, put


@pytest.fixture
def finders(scripted_services, home):
    services = scripted_services
    for name in ("Solo-1B-Q8_0", "Twin-Q8_0", "Twin-Q4_0", "first-Q8_0"):
        put(home / f"models/{name}.gguf")
    served = ServedModels(services.settings, services.library, services.models)

    async def by_library(name):
        return (await services.library.find(name)).name

    return by_library, served.named


@pytest.mark.parametrize(
    ("wanted", "name"),
    [("solo-1b", "Solo-1B-Q8_0"), ("Twin Q4_0", "Twin-Q4_0"), ("first", "first")],
)
async def test_a_title_finds_its_model_and_never_hides_a_name(finders, wanted, name):
    assert [await find(wanted) for find in finders] == [name, name]


async def test_a_title_from_a_header_is_found_before_any_scan(launch, home):
    put(home / "models/135m-q8.gguf", gguf_bytes(keys={"general.name": "Smol Chat"}))
    assert (await launch()[0].find("Smol Chat")).name == "135m-q8"


async def test_a_title_that_two_models_share_is_refused_with_their_names(finders):
    for find in finders:
        with pytest.raises((InglenookError, ApiError), match="Twin-Q4_0 and Twin-Q8_0"):
            await find("Twin")
