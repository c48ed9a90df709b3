"""What the page's server lets in, and what it tells a browser."""

import socket
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from hub.core.errors import InvalidRequest
from hub.core.settings import Login, VisitorLimits
from hub.ui.identity import BROWSER_COOKIE, OWNER_COOKIE
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

LARGE = b"x" * 200_000


def browser(url, **options):
    return httpx.Client(base_url=url, timeout=120, follow_redirects=True, verify=False, **options)


def upload(client, content):
    return client.post("/gradio_api/upload", files={"files": ("notes.txt", content)})


def test_the_page_and_the_api_share_a_port_and_nothing_is_reported_home(private):
    client = browser(private.url)
    assert client.get("/v1/models").json()["data"][0]["id"] == "test/scripted"
    config = client.get("/config").json()
    assert (config["analytics_enabled"], config["run_history"]) == (False, False)


def test_a_browser_is_told_to_load_no_remote_media_and_keeps_one_identity(private):
    client = browser(private.url)
    policy = client.get("/").headers["content-security-policy"]
    for rule in ("img-src 'self' data: blob:", "media-src 'self' data: blob:", "frame-ancestors 'self'"):
        assert rule in policy
    identity = client.cookies[BROWSER_COOKIE]
    client.get("/")
    assert client.cookies[BROWSER_COOKIE] == identity != browser(private.url).get("/").cookies[BROWSER_COOKIE]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "other.example", "origin": "http://other.example"},
    ],
)
def test_another_site_cannot_drive_a_private_page(private, headers):
    client = browser(private.url, headers=headers)
    assert client.get("/config").status_code == upload(client, b"hi").status_code == 403


def test_a_link_from_another_site_opens_a_private_page(private):
    headers = {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}
    assert browser(private.url, headers=headers).get("/").status_code == 200


def test_another_local_page_cannot_use_the_owners_cookie(public):
    client = browser(public.url)
    client.get(public.owner_url)
    assert client.get("/config", headers={"origin": "http://127.0.0.1:1"}).status_code == 403


@pytest.mark.parametrize("route", ["file={url}/config", "file/{url}/config", "proxy={url}", "deep_link?session_hash=x"])
def test_gradios_routes_that_fetch_or_publish_are_closed(public, route):
    assert browser(public.url).get("/gradio_api/" + route.format(url=public.url)).status_code == 404


def test_a_handler_cannot_be_called_around_the_queue(public):
    body = {"data": [], "session_hash": "visit"}
    assert browser(public.url).post("/gradio_api/run/chat_answer", json=body).status_code == 404


def test_a_visitor_cannot_fetch_a_local_file_or_list_uploads(public, tmp_path):
    (tmp_path / "private.txt").write_text("mine")
    client = browser(public.url)
    (uploaded,) = upload(client, b"theirs").json()
    assert client.get(f"/gradio_api/file={uploaded}").text == "theirs"
    for path in (tmp_path / "private.txt", "pyproject.toml", Path(uploaded).parent, Path(uploaded).parents[1]):
        assert client.get(f"/gradio_api/file={path}").status_code == 403


def test_the_owners_link_becomes_a_cookie_that_lifts_the_upload_limit(public):
    client = browser(public.url)
    refusal = upload(client, LARGE)
    assert (refusal.status_code, refusal.text) == (413, "Visitors can upload 100 kB at a time. Try a smaller file.")
    assert client.get("/?owner=guess").status_code == 403
    assert OWNER_COOKIE not in client.cookies
    page = client.get(f"{public.owner_url}&prompt=hi")
    assert page.url == f"{public.url}/?prompt=hi"
    assert public.service.access.owner_key not in page.text
    assert upload(client, LARGE).status_code == 200


def test_visitors_uploads_do_not_take_the_last_of_the_disk(public, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(total=10**11, free=10**8))
    client = browser(public.url)
    refusal = upload(client, b"hi")
    assert (refusal.status_code, "no room" in refusal.text) == (507, True)
    client.get(public.owner_url)
    assert upload(client, b"hi").status_code == 200


def test_a_body_of_undeclared_length_is_held_to_the_limit(public):
    form = httpx.Request("POST", public.url, files={"files": ("notes.txt", LARGE)})
    headers = {"content-type": form.headers["content-type"]}
    assert (
        browser(public.url).post("/gradio_api/upload", content=iter([form.read()]), headers=headers).status_code == 413
    )


def test_a_visitor_cannot_have_the_server_download_a_file(public):
    file = {"path": f"{public.url}/config", "meta": {"_type": "gradio.FileData"}}
    body = {"data": [{"files": [file]}], "fn_index": 0, "session_hash": "visit"}
    refusal = browser(public.url).post("/gradio_api/queue/join", json=body)
    assert (refusal.status_code, "web address" in refusal.text) == (403, True)


def test_a_login_guards_the_page_of_a_space_that_may_be_framed(tmp_path):
    settings = {
        "space_id": "ada/demo",
        "auth": (Login("ada", "first-secret"), Login("bob", "second-secret")),
        "visitor": VisitorLimits(upload_bytes=100_000),
    }
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, **settings)) as app:
        page = browser(app.url).get("/", headers={"x-forwarded-proto": "https"})
        assert "frame-ancestors" not in page.headers["content-security-policy"]
        assert "SameSite=None; Secure; Partitioned" in page.headers["set-cookie"]
        secure = browser(app.url, headers={"x-forwarded-proto": "https"})
        for reply in (
            secure.post("/login", data={"username": "ada", "password": "first-secret"}),
            secure.get("/logout", follow_redirects=False),
        ):
            reaches = {cookie[cookie.index("SameSite") :] for cookie in reply.headers.get_list("set-cookie")}
            assert reaches == {"SameSite=None; Secure; Partitioned"}
        for user, password, status in (
            ("ada", "wrong", 401),
            ("ada", "first-secret", 200),
            ("bob", "second-secret", 413),
        ):
            client = browser(app.url)
            client.post("/login", data={"username": user, "password": password})
            assert upload(client, b"x" if status == 401 else LARGE).status_code == status
        assert "-secret" not in client.get("/config").text


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = scripted_service(data_dir=tmp_path, port=taken.getsockname()[1])
        with pytest.raises(InvalidRequest, match=r"Port \d+ is in use.*--port"), serve(service):
            pass
    service.close()
