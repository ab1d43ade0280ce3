"""Finds a model's files: in a folder, in the download cache, or on the Hugging Face hub."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .checksums import accept_download, is_damaged_download

log = logging.getLogger(__name__)

# The default models are fetched at these commits, so that a change on the hub can't change what a
# release does. Any other model follows its `main` branch.
REVISIONS = {
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "nvidia/parakeet-tdt-0.6b-v3": "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
    "onnx-community/Kokoro-82M-v1.0-ONNX": "1939ad2a8e416c0acfeecc08a694d14ef25f2231",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "rhasspy/piper-voices": "787e2bde51f316fdd6727dbe37b765f37c766413",
}


class ModelError(Exception):
    """A model could not be downloaded or loaded. The message says which, why and what to do."""


def locate(model: str, files: Sequence[str]) -> Path:
    """Return the folder that holds `files` of `model`, which is a folder or a hub repository.

    The hub is asked only when a file is missing or damaged, so a second start works offline.
    """
    if not (folder := _local_folder(model)):
        return _from_hub(model, files, REVISIONS.get(model))
    if missing := [name for name in files if not (folder / name).is_file()]:
        raise ModelError(f"The model folder {model!r} lacks {', '.join(missing)}.")
    return folder


def locate_whole(model: str, patterns: list[str] | None = None) -> Path:
    """Return a model's folder like `locate`, when only its own package knows its files.

    The hub is asked at each start, which completes an interrupted download; offline, the copy in
    the cache is used.
    """
    from huggingface_hub import snapshot_download

    from .progress import progress_class

    if folder := _local_folder(model):
        return folder
    try:
        revision, progress = REVISIONS.get(model), progress_class()
        folder = Path(
            snapshot_download(
                model, revision=revision, allow_patterns=patterns, tqdm_class=progress
            )
        )
    except Exception as error:
        raise _hub_failure("the files", model, error) from error
    paths = filter(Path.is_file, folder.rglob("*"))
    _repair(model, folder, [path.relative_to(folder).as_posix() for path in paths])
    return folder


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Raise a failure to parse a model's files as a ModelError."""
    try:
        yield
    except Exception as error:  # `tokenizers` raises plain Exceptions.
        problem = f"{type(error).__name__}: {error}"
        raise ModelError(
            f"A file in {folder} is damaged or of another kind ({problem}). Get the model again."
        ) from error


def _local_folder(model: str) -> Path | None:
    """Return `model` as a folder, or None if it is a hub name. Raises ModelError if neither."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if Path(model).is_absolute() or model.startswith((".", "~")) or model.count("/") != 1:
        raise ModelError(f"{model!r} is neither a folder nor a hub name such as 'owner/model'.")


def _hub_failure(what: str, repository: str, error: Exception) -> ModelError:
    cause = str(error.__cause__ or error).strip().partition("\n")[0]
    return ModelError(
        f"Could not get {what} from {repository} on the Hugging Face hub ({cause}). "
        "Check the name and the network, or give the path of a local copy."
    )


def _from_hub(repository: str, files: Sequence[str], revision: str | None) -> Path:
    """Return the snapshot that holds `files`, from `main` if the pinned `revision` lacks one.

    A pin would otherwise hide the voices that a repository has gained since.
    """
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    name = files[0]
    try:
        # `local_files_only` would not do, because the hub client still goes online with it.
        paths = [try_to_load_from_cache(repository, name, revision=revision) for name in files]
        # Beside a path and None, the cache has a mark for a file that the hub has said it lacks.
        if revision and not all(isinstance(path, str | None) for path in paths):
            revision = None
            paths = [try_to_load_from_cache(repository, name) for name in files]
        if not all(isinstance(path, str) for path in paths):
            log.info("Downloading %s: %s", repository, ", ".join(Path(f).name for f in files))
            # Fetch all files, so they share one revision. Each gets its name only once complete.
            for index, name in enumerate(files):
                paths[index] = _download(repository, name, revision)
    except Exception as error:  # The hub client passes on its HTTP library's own errors.
        if revision and isinstance(error, RemoteEntryNotFoundError):
            return _from_hub(repository, files, None)
        raise _hub_failure(name, repository, error) from error
    folder = Path(str(paths[0])).parents[files[0].count("/")]
    _repair(repository, folder, files)
    return folder


def _download(repository: str, name: str, revision: str | None, *, again: bool = False) -> str:
    from huggingface_hub import hf_hub_download

    from .progress import progress_class

    return hf_hub_download(
        repository, name, revision=revision, force_download=again, tqdm_class=progress_class()
    )


def _repair(repository: str, snapshot: Path, files: Sequence[str]) -> None:
    """Download again each file that no longer has the hub's checksum."""
    for name in files:
        try:
            if is_damaged_download(snapshot / name):
                log.warning("%s is damaged, so it is downloaded again", snapshot / name)
                _download(repository, name, snapshot.name, again=True)
                accept_download(snapshot / name)
        except Exception as error:
            raise _hub_failure(f"a new copy of {snapshot / name}", repository, error) from error
