"""Which models the server offers, to whom, and within what limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tonfall.errors import UsageError, unknown_name
from tonfall.pipeline import Model
from tonfall.pipeline.words import WordOptions
from tonfall.text.transcriber import DEFAULT_SIZE, SIZES, converted_folder

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Who may use the server, and how much of it.

    Args:
        api_key: Ask clients for this key.
        twilio_auth_token: Take Twilio's calls only if they are signed with this.
        allowed_hosts: Names under which clients reach it, besides `localhost` and IP addresses.
        allowed_origins: Sites whose pages may call it, such as `https://app.example`.
        max_megabytes: The largest upload.
        max_seconds: The longest uploaded recording.
        max_channels: The most channels in one.
        max_requests: Uploads that may be arriving, waiting or running.
        max_streams: Live streams at a time.
        idle_seconds: How long an upload may stall, and headers or the answer to a ping may take.
        whisper: The size or folder of the Whisper that transcribes; `small` by default.
        jobs: How many cores to use; all by default.
        log_requests: Log each request, without any file's name.

    Raises:
        UsageError: If the key or token is empty or not plain ASCII, or an origin is malformed.
    """

    api_key: str | None = field(default=None, repr=False)
    twilio_auth_token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    max_megabytes: float = 100
    max_seconds: float = 3600
    max_channels: int = 8
    max_requests: int = 64
    max_streams: int = 32
    idle_seconds: float = 30
    whisper: str | None = None
    jobs: int | None = None
    log_requests: bool = False

    def __post_init__(self) -> None:
        secrets = (self.api_key, self.twilio_auth_token)
        if not all(secret is None or re.fullmatch("[!-~]+", secret) for secret in secrets):
            raise UsageError("An API key or auth token is ASCII text without spaces, never empty.")
        object.__setattr__(self, "allowed_origins", tuple(map(_origin, self.allowed_origins)))
        if self.whisper:
            converted_folder(self.whisper)

    def words(self, transcribe: bool, language: str | None, whisper: str | None) -> WordOptions:
        # A client may name only a size that is at hand: neither a folder nor a new download.
        default = self.whisper or DEFAULT_SIZE
        offered = [default] if default in SIZES else []
        offered += [
            size for size in SIZES if size not in offered and converted_folder(size).is_dir()
        ]
        if whisper and whisper not in offered:
            raise unknown_name("Whisper on this server", whisper, offered or ["(leave it out)"])
        chosen = whisper or (self.whisper if transcribe else None)
        return {"transcribe": transcribe, "language": language, "whisper": chosen}


def _origin(site: str) -> str:
    """As a browser writes it in the header `Origin`."""
    if not (match := _ORIGIN.fullmatch(site.lower())):
        raise UsageError(
            f"'{site}' is not an origin. Name one site in ASCII, with no path or wildcard, such as "
            "https://app.example or http://localhost:5173."
        )
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"


class Models(dict[str, Model]):
    """The models on offer, by name. The first is the default."""

    def __init__(self, models: Model | Mapping[str, Model]) -> None:
        super().__init__({"default": models} if isinstance(models, Model) else models)
        if not self:
            raise UsageError("A server needs at least one model.")
        for model in self.values():
            model.prepare()

    def choose(self, name: str | None) -> Model:
        if name is None:
            return next(iter(self.values()))
        if name not in self:
            raise unknown_name("model", name, self)
        return self[name]
