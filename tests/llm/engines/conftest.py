import pytest

from support.endpoints import serving_endpoints
from voxline.llm import RemoteLlm


@pytest.fixture
async def endpoints(models):
    async with serving_endpoints() as endpoints:
        models.llm = RemoteLlm(endpoints.url, "tiny", None)
        yield endpoints
