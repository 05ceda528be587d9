"""tonfall serve"""

import os
from pathlib import Path
from typing import Annotated

import typer

from tonfall.cli.options import (
    DeviceOption,
    JobsOption,
    ModelsOption,
    WhisperOption,
    note,
    number_option,
    open_model,
)
from tonfall.errors import UsageError, needs_extra
from tonfall.model.catalogue import STANDARD
from tonfall.server.settings import Settings


def serve(
    model_names: ModelsOption = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, number_option("0 picks a free one.", max=65535)] = 8000,
    api_key: Annotated[
        str | None,
        typer.Option(envvar="TONFALL_API_KEY", metavar="KEY", help="Ask clients for this key."),
    ] = None,
    twilio_auth_token: Annotated[
        str | None,
        typer.Option(envvar="TWILIO_AUTH_TOKEN", metavar="TOKEN", help="Check Twilio's signature."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name under which clients reach the server."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call it. Repeat for more."),
    ] = None,
    log_requests: Annotated[
        bool, typer.Option("--log-requests", help="Log each request, without any file's name.")
    ] = False,
    max_megabytes: Annotated[
        float, number_option("The largest upload.", 0.001)
    ] = Settings.max_megabytes,
    max_seconds: Annotated[float, number_option("The longest upload.", 1)] = Settings.max_seconds,
    max_requests: Annotated[int, number_option("Uploads at a time.", 1)] = Settings.max_requests,
    max_streams: Annotated[int, number_option("Live streams at a time.", 1)] = Settings.max_streams,
    whisper: WhisperOption = None,
    jobs: JobsOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Serve models over HTTP and WebSocket, with a web page. The first model is the default.

    Example: tonfall serve --port 8000
    """
    with needs_extra("server"):
        from tonfall.server import running

    settings = Settings(
        api_key=api_key,
        twilio_auth_token=twilio_auth_token,
        allowed_hosts=(host, *(allow_host or ())),
        allowed_origins=tuple(allow_origin or ()),
        log_requests=log_requests,
        max_megabytes=max_megabytes,
        max_seconds=max_seconds,
        max_requests=max_requests,
        max_streams=max_streams,
        whisper=whisper,
        jobs=jobs,
    )
    models = {}
    for given in model_names or STANDARD:
        # Clients see the name, so it leaves out where the folder lies.
        name = Path(os.path.abspath(given)).name  # noqa: PTH100
        if name in models:
            raise UsageError(f"Two models are named '{name}'. Rename one's folder.")
        models[name] = open_model(given, device=device)
    running.serve(models, settings, host, port, note)
