"""The sentence encoder of a job, which encodes no text twice."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from suffuse.engine.arrays import Floats, unit_rows
from suffuse.engine.threads import row_chunks
from suffuse.errors import InputError, show, type_name
from suffuse.features.text import cache
from suffuse.features.text.network import LIBRARIES, MOST_TOKENS, Network, load_network
from suffuse.progress import track

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_REMEMBERED = 2**18  # vectors in memory
_LONGEST = 32 * MOST_TOKENS  # characters; no encoder reads further
_TEXTS_AT_ONCE = 512
_PROBES = ["The harvest failed after a dry summer.", "She paid the invoice twice."]


def _checksum_of(encoder: Any) -> str:
    """Another library's object shows no weights, so it is known by the order of its largest outputs."""
    if isinstance(encoder, Network):
        return encoder.checksum
    return hashlib.sha256(np.argsort(-np.asarray(encoder.encode(_PROBES)))[:, :8].tobytes()).hexdigest()


def _encoder_of(source: Any) -> Any:
    if isinstance(source, str | os.PathLike):
        return load_network(os.fspath(source))
    if not hasattr(source, "encode"):
        raise InputError(
            f"`text_model` must be a name, a folder or an object with encode; got a {type_name(source)}."
        )
    return source


@dataclass(eq=False)
class TextModel:
    name: str
    checksum: str
    is_object: bool
    source: Any = None  # Where it is now, if not under its name. This is not saved.

    @classmethod
    def open(cls, asked: Any) -> "TextModel | None":
        """Give None where text is to be read as counts of words alone."""
        if asked is None:
            is_installed = all(map(find_spec, LIBRARIES))
            asked = os.environ.get("SUFFUSE_TEXT_MODEL") or (DEFAULT_MODEL if is_installed else "none")
        if asked == "none":
            return None
        if not isinstance(asked, str | os.PathLike):
            return cls(type_name(asked), _checksum_of(_encoder_of(asked)), True, asked)
        name = os.path.abspath(asked) if os.path.isdir(asked) else os.fspath(asked)
        return cls(name, _checksum_of(_encoder_of(name)), False)

    def _checked(self, source: Any) -> Any:
        if (
            source is None
            or source == "none"
            or _checksum_of(encoder := _encoder_of(source)) != self.checksum
        ):
            raise InputError(
                f"The model was fitted with the text model {show(self.name)}, and needs those very weights. "
                "Give them with `text_model`, or fit again."
            )
        return encoder

    def find_at(self, source: Any) -> None:
        """Refuse now if the weights are not at this source, or with None under the model's own name."""
        self.source = self.source if source is None else source
        vars(self).pop("_encoder", None)
        self._encoder  # noqa: B018

    @cached_property
    def _encoder(self) -> Any:
        return self._checked(self.source if self.is_object else self.source or self.name)

    @cached_property
    def _remembered(self) -> dict[bytes, bytes]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker loads the weights for itself."""
        return TextModel, (self.name, self.checksum, self.is_object, self.source)

    def _encoded(self, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        found = {} if self.is_object else cache.recall(list(texts))
        missing = [key for key in texts if key not in found]
        for span in track(row_chunks(len(missing), _TEXTS_AT_ONCE), "Encoding texts"):
            vectors = np.asarray(self._encoder.encode([texts[key] for key in missing[span]]), np.float32)
            # Rounded here, a vector is the same whether or not it came from the cache.
            made = dict(zip(missing[span], map(bytes, unit_rows(vectors).astype(np.float16)), strict=True))
            cache.keep({} if self.is_object else made)
            found |= made
        return found

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Give a vector of length 1 for each of at least one text."""
        texts = [text[:_LONGEST] for text in texts]
        keys = [
            hashlib.sha256((self.checksum + text).encode(errors="replace")).digest()[:16] for text in texts
        ]
        known = self._remembered
        found = self._encoded({key: text for key, text in zip(keys, texts, strict=True) if key not in known})
        if len(known) < MOST_REMEMBERED:
            known |= found
        joined = b"".join(known.get(key) or found[key] for key in keys)
        return np.frombuffer(joined, np.float16).reshape(len(keys), -1).astype(np.float32)
