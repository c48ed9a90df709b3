import html
import io
import re

import httpx
from PIL import Image

from hub.core.settings import Login
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve

TITLE = 'Acme "VL" <script>'


def test_a_link_unfolds_behind_a_proxy_and_a_login(tmp_path):
    demo = {"title": TITLE, "description": "**Reads** receipts.", "auth": (Login("ada", "secret"),)}
    with serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, proxied=True, root_path="/vl", **demo)) as app:
        proxy = {"x-forwarded-host": "acme.test", "x-forwarded-proto": "https", "accept-encoding": "gzip, br"}
        page = httpx.get(f"{app.url}/vl/?prompt=Hi", headers=proxy, timeout=60).text
        picture = httpx.get(f"{app.url}/thumbnail.png", timeout=60)
    tags = re.findall(r'<meta\s+(?:property|name)="((?:og|twitter):\w+)"\s+content="([^"]*)"', page)
    assert len(tags) == len(dict(tags))
    assert html.unescape(dict(tags)["og:title"]) == TITLE
    assert dict(tags)["og:description"] == "Reads receipts."
    assert dict(tags)["og:image"] == dict(tags)["twitter:image"] == "https://acme.test/vl/thumbnail.png"
    assert page.rstrip().endswith("</html>")
    assert Image.open(io.BytesIO(picture.content)).size == (1200, 630)
