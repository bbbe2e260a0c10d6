"""The plot editor, in the browser."""

import logging
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aerotrait.editor.server import serving
from aerotrait.editor.workbench import Workbench
from aerotrait.imagery.recognise import any_layer
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def edit(
    trial: str | None = None,
    *,
    mosaic: Path | str | None = None,
    bands: Sequence[str] | None = None,
    port: int = 0,
    browser: bool = True,
    project: Path | str = ".",
) -> None:
    """Open a trial's plots on its mosaics in the browser, until the page is closed or interrupted.

    Use it to draw plots, to move them or a flight by hand, and to leave plots out. Saving writes a
    new plot layer and params.yaml, and keeps the earlier layer.

    Parameters
    ----------
    trial : str, optional
        Needed where several trials have flights.
    mosaic : path, optional
        A raster to draw on that is not in the project yet. It is only read.
    bands : list of str, optional
        Its bands, if the file does not name them. Without them it is shown in grey.
    port : int
        The port on this machine; any free one by default.
    browser : bool
        Open the page, and not only print its address.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.edit(project="nursery", browser=False)
    """
    shown = any_layer(Path(mosaic), bands) if mosaic else None
    bench = Workbench(ProjectFolder.at(project), trial, shown)
    with serving(bench, port) as server, suppress(KeyboardInterrupt):
        log.info("The editor is at %s\nStop it with Close on the page, or Ctrl+C.", server.address)
        if browser:
            webbrowser.open(server.address)
        server.wait()
    if bench.state is not bench.saved:
        log.warning("The last changes were not saved.")
