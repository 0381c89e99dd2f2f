import pytest
from starlette.responses import Response
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from proofplay_dagster.local.same_origin import same_origin_only

LINK = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}


async def anything(scope, receive, send):
    if scope["type"] == "websocket":
        await WebSocket(scope, receive, send).accept()
    else:
        await Response()(scope, receive, send)


def client(listening_on="127.0.0.1"):
    return TestClient(same_origin_only(anything, listening_on), "http://localhost:3000")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/graphql", {}, 200),
        ("/graphql", {"Host": "[::1]:3000"}, 200),
        ("/graphql", {"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-origin"}, 200),
        ("/runs", LINK, 200),
        ("/graphql", LINK, 403),
        ("/graphql", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ("/graphql", {"Origin": "null"}, 403),
        ("/graphql", {"Host": "site.example:3000", "Origin": "http://site.example:3000"}, 403),
    ],
)
def test_only_programs_its_own_pages_and_links_are_served(path, headers, status):
    assert client().get(path, headers=headers).status_code == status


def test_a_server_on_the_network_answers_to_its_name():
    assert client("192.0.2.1").get("/", headers={"Host": "dagster.example"}).status_code == 200


def test_another_site_cannot_open_a_websocket():
    url = "ws://localhost:3000/graphql"
    with client().websocket_connect(url, headers={"Origin": "http://localhost:3000"}):
        pass
    with (
        pytest.raises(WebSocketDisconnect),
        client().websocket_connect(url, headers={"Origin": "http://a.example"}),
    ):
        pass
