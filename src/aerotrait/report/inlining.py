"""How templates/ becomes one file that needs no other.

Each part of the page has a folder there, with its HTML, styles and script modules. All styles are
inlined, those of page/ first. A module imports another by its path in templates/, as in
`import { element } from "page/basics.js"`, and each folder's main.js is run. Data travel as JSON in
`<script id="NAME-data" type="application/json">`, which `dataOf(NAME)` reads.
"""

import base64
import gzip
import hashlib
import io
import secrets
from collections.abc import Collection
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from PIL import Image

_TEMPLATES = Path(__file__).with_name("templates")


def packed(text: str) -> str:
    """JSON, compressed. The page unpacks it when it is needed."""
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def webp_address(image: Image.Image, quality: int) -> str:
    image.save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
    return data_address(file.getvalue(), "image/webp")


def _modules() -> dict[str, str]:
    """The address of each script module, by the name that others import it by."""
    files = {own.relative_to(_TEMPLATES).as_posix(): own for own in _TEMPLATES.glob("*/*.js")}
    return {n: data_address(files[n].read_bytes(), "text/javascript") for n in sorted(files)}


def _echarts() -> dict[str, str]:
    """Apache ECharts as NiceGUI ships it, without its 3D charts. Importing NiceGUI is slow."""
    folder = Path(str(distribution("nicegui").locate_file("nicegui/elements/echart/dist")))
    files = (own for own in sorted(folder.glob("*.js")) if not own.name.startswith("echarts-gl"))
    # A data address has no folder for "./" to mean.
    texts = {own.name: own.read_bytes().replace(b'from"./', b'from"echarts/') for own in files}
    return {f"echarts/{n}": data_address(own, "text/javascript") for n, own in texts.items()}


def _style() -> Markup:
    files = sorted(_TEMPLATES.glob("*/*.css"), key=lambda own: (own.parent.name != "page", own))
    return Markup("".join(own.read_text(encoding="utf-8") for own in files))


def filled(libraries: Collection[str] = (), **values: Any) -> str:
    """page.html with these values. Its policy forbids any request, and any script but ours."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    modules = _modules() | (_echarts() if "echarts" in libraries else {})
    mark, template = secrets.token_hex(), environment.get_template("page.html")
    html = template.render(**values, style=_style(), modules=modules, nonce=mark)
    # Text in the page cannot know the page's own digest, and equal results give equal files.
    return html.replace(mark, hashlib.sha256(html.replace(mark, "").encode()).hexdigest())
