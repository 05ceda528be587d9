"""Whole files and byte ranges from the Hugging Face hub or a mirror of it."""

import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_token, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import hf_raise_for_status, http_stream_backoff

from tonfall.errors import ModelError
from tonfall.runtime.storage import cache_folder, staged

Range = tuple[int, int]

_ATTEMPTS = 3


@contextmanager
def downloaded(repository: str, files: Sequence[str], revision: str = "main") -> Iterator[Path]:
    """A folder with the files. It is deleted when the block ends well, and else kept to go on."""
    folder = cache_folder() / "downloads" / repository.replace("/", "--")
    for file in files:
        if (folder / file).exists():
            continue
        print(f"Fetching {file} of {repository}, once.", file=sys.stderr)
        try:
            with (
                _response(hf_hub_url(repository, file, revision=revision), {}) as response,
                staged(folder / file) as draft,
                draft.open("wb") as out,
            ):
                out.writelines(response.iter_bytes())
        # The hub's client has changed HTTP library more than once, and each has its own errors.
        except Exception as error:
            raise ModelError(
                f"Cannot fetch {file} of {repository} from {constants.ENDPOINT} ({error}). To work "
                "offline, run `tonfall fetch --transcribe` elsewhere and copy its cache."
            ) from error
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def fetch_ranges(
    repository: str, file: str, revision: str, ranges: Sequence[Range]
) -> Iterator[bytes]:
    """Yield the content of each (start, end) range. They must ascend and not overlap.

    Raises:
        ModelError: With the cause and what to do about it.
    """
    url, waiting = hf_hub_url(repository, file, revision=revision), list(ranges)
    failures = 0
    while waiting:
        try:
            for content in _request(url, tuple(waiting)):
                yield content
                del waiting[0]
                failures = 0
        except OfflineModeIsEnabled as error:
            raise ModelError("Offline mode is on. Unset HF_HUB_OFFLINE for one run.") from error
        except HfHubHTTPError as error:
            raise ModelError(_refusal(error.response.status_code)) from error
        # The hub's client has changed HTTP library more than once, and each has its own errors.
        except Exception as error:
            failures += 1
            if failures == _ATTEMPTS:
                raise ModelError(
                    f"The connection to {constants.ENDPOINT} failed ({error}). "
                    "Check the network and any proxy, and try again."
                ) from error
            time.sleep(failures)


def _refusal(status: int) -> str:
    if status == 429:
        return (
            f"{constants.ENDPOINT} is limiting the rate of your requests (429). Try again in a "
            "few minutes, or set HF_TOKEN for a higher limit."
        )
    remedy = "Try again later." if status >= 500 else "Check HF_ENDPOINT and HF_TOKEN."
    return f"{constants.ENDPOINT} answered with status {status}. {remedy}"


def _request(url: str, ranges: Sequence[Range]) -> Iterator[bytes]:
    """Ask for the first range. A mirror that ignores `Range` sends them all, in the whole file."""
    start, end = ranges[0]
    with _response(url, {"Range": f"bytes={start}-{end - 1}"}) as response:
        if response.status_code == 206:
            yield response.read()
        else:
            yield from _cut(response.iter_bytes(), ranges)


@contextmanager
def _response(url: str, headers: dict[str, str]) -> Iterator[Any]:
    # The client's own headers report on this machine's software, and cost a further request.
    headers = {"User-Agent": "tonfall"} | headers
    if not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN and (token := get_token()):
        headers["Authorization"] = f"Bearer {token}"
    # The client waits out 429 and 5xx. It would take 23 s to notice that there is no network.
    with http_stream_backoff(
        "GET",
        url,
        headers=headers,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        retry_on_exceptions=(),
    ) as response:
        hf_raise_for_status(response)
        yield response


def _cut(chunks: Iterator[bytes], ranges: Sequence[Range]) -> Iterator[bytes]:
    """The ranges of a file that arrives in chunks. Those past its end come out short."""
    position, chunk = 0, next(chunks, b"")
    for start, end in ranges:
        pieces = []
        while chunk:
            pieces.append(chunk[max(0, start - position) : end - position])
            if position + len(chunk) >= end:
                break
            position, chunk = position + len(chunk), next(chunks, b"")
        yield b"".join(pieces)
