"""The command that serves the workbench."""

import errno
import os
import socket
import threading
import warnings
from pathlib import Path
from typing import Annotated

import typer

import terrazzo as tz
from terrazzo.apps.frame import hosting
from terrazzo.cli.command import COMMANDS
from terrazzo.cli.printing import console
from terrazzo.errors import InputError, Option, require_count, require_positive

_LOOPBACK = "127.0.0.1"
# A closed tab's run ends with its session, which outlives the tab by about this long.
_LINGER_MILLISECONDS = 4000


def serve(
    port: Annotated[int, typer.Option(help="The port to listen on; 0 for any free one.")] = 5006,
    browser: Annotated[bool, typer.Option(help="Open the workbench in a browser.")] = True,
    folder: Annotated[
        Path | None, typer.Option(envvar=hosting.FOLDER, help="Let visitors open its files.")
    ] = None,
    max_runs: Annotated[
        int, typer.Option(envvar=hosting.MAX_RUNS, help="Runs at once. Others wait in line.")
    ] = hosting.DEFAULT_MAX_RUNS,
    max_upload: Annotated[
        float, typer.Option(envvar=hosting.MAX_UPLOAD, help="The largest upload, in MB.")
    ] = hosting.DEFAULT_MAX_UPLOAD,
    address: Annotated[str, typer.Option(help="By default, only this computer.")] = _LOOPBACK,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="A HOST[:PORT] by which visitors reach the server.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="The path under which a proxy serves it.")] = "",
) -> None:
    """Open the workbench: load cells, watch a fit, explore it and keep it."""
    require_count("port", port, 0, 65535)
    require_count("max_runs", max_runs, 1)
    require_positive("max_upload", max_upload)
    if folder is not None and not folder.expanduser().is_dir():
        raise InputError(f"There is no folder {folder}.")
    port = _claim(address, port)
    os.environ[hosting.FOLDER] = str(folder or "")
    os.environ[hosting.MAX_RUNS], os.environ[hosting.MAX_UPLOAD] = str(max_runs), str(max_upload)

    import panel as pn

    # Bokeh says this, harmlessly, of the first upload in each session.
    warnings.filterwarnings("ignore", "reference already known")
    server = pn.serve(
        {"/": tz.apps.workbench},
        title="Terrazzo",
        address=address,
        port=port,
        prefix=prefix,
        websocket_origin=[f"localhost:{port}", f"{_LOOPBACK}:{port}", *(allow_origin or ())],
        unused_session_lifetime_milliseconds=_LINGER_MILLISECONDS,
        check_unused_sessions_milliseconds=_LINGER_MILLISECONDS // 4,
        location=False,
        show=browser,
        start=False,
        verbose=False,
    )
    threading.Thread(target=_warm_up, daemon=True).start()
    tz.apps.workbench()  # so that the first visitor does not wait for imports
    host = "localhost" if address in (_LOOPBACK, "0.0.0.0") else address
    console.print(f"Terrazzo is at http://{host}:{port}{server.prefix}/", soft_wrap=True)
    console.print("Press Ctrl-C to end it.", style="dim")
    server.run_until_shutdown()


def _warm_up() -> None:
    """Load or compile the sampler while the first visitor looks at the page."""
    cells = tz.examples.cervix_biopsy()
    tz.potts.summary(tz.potts.fit(cells, iterations=30, chains=1, progress=False))


def _claim(address: str, port: int) -> int:
    """Check that a port is free, and for 0 choose one."""
    try:
        with socket.create_server((address, port)) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        advice = f" Choose another with {Option('port')}." * (error.errno == errno.EADDRINUSE)
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {address}:{port}: {reason}.{advice}") from error


COMMANDS["serve"] = serve
