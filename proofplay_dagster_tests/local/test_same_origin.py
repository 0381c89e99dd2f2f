import asyncio

import pytest
from starlette.datastructures import Headers

from proofplay_dagster.local.same_origin import same_origin_only

LINK = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}


def is_served(path, headers, kind="http", listening_on="127.0.0.1"):
    served = []

    async def app(*_):
        served.append(path)

    async def ignore(*_):
        pass

    scope = {"type": kind, "path": path, "headers": Headers({"Host": "localhost:3000", **headers}).raw}
    asyncio.run(same_origin_only(app, listening_on)(scope, ignore, ignore))
    return bool(served)


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/graphql", {}, True),
        ("/graphql", {"Host": "[::1]:3000"}, True),
        ("/graphql", {"Origin": "http://localhost:3000"}, True),
        ("/runs", LINK, True),
        ("/graphql", LINK, False),
        ("/graphql", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, False),
        ("/graphql", {"Origin": "https://site.example"}, False),
        ("/graphql", {"Origin": "null"}, False),
        ("/graphql", {"Host": "site.example:3000", "Origin": "http://site.example:3000"}, False),
    ],
)
def test_only_programs_its_own_pages_and_links_are_served(path, headers, expected, kind):
    assert is_served(path, headers, kind) == expected


def test_a_server_on_the_network_answers_to_its_name():
    assert is_served("/", {"Host": "dagster.example"}, listening_on="192.0.2.1")
