"""A sentence encoder in the ONNX format, from the Hugging Face hub or a folder. It brings weights, and no code."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.threads import run_tasks
from suffuse.errors import InputError, import_extra, show
from suffuse.read.files import parsing

LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub", "platformdirs")
MOST_TOKENS = 128  # Twice as many take twice the time, and gain nothing in `text.py accuracy`.
_TOKENIZERS = ("tokenizer.json",)
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
OTHER_MODEL = (
    "Name a folder or another model with `text_model`, or pass `text_model='none'` to count words only."
)


def _content(model: str, names: Sequence[str]) -> bytes:
    """Read the first of these files that the model has. The network is asked only if none is on this machine."""
    fetchers: list[Callable[[str], str]] = [partial(os.path.join, model)]
    if not os.path.isdir(model):
        download = partial(import_extra("huggingface_hub", "text").hf_hub_download, model)
        fetchers = [partial(download, local_files_only=True), download]
    for fetch in fetchers:
        for name in names:
            with suppress(Exception):  # The hub's errors are those of whichever HTTP library it uses.
                return Path(fetch(name)).read_bytes()
    where = "its folder" if len(fetchers) == 1 else "this machine's cache, and could not be downloaded"
    raise InputError(
        f"The text model {show(model)} needs {names[-1]}, which is not in {where}. {OTHER_MODEL}"
    )


class Network:
    def __init__(self, model: str, vocabulary: bytes, weights: bytes) -> None:
        runtime, tokenizers = import_extra("onnxruntime", "text"), import_extra("tokenizers", "text")
        self.checksum = hashlib.sha256(vocabulary + weights).hexdigest()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        limit = {"direction": "Right", "max_length": MOST_TOKENS, "strategy": "LongestFirst", "stride": 0}
        with parsing(model, "text model"):
            settings = json.loads(vocabulary) | {"padding": None, "truncation": limit}
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
            self._session = runtime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._vector("a trial")

    def _vector(self, text: str) -> Floats:
        tokens = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": 0 * tokens}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        return states.reshape(-1, states.shape[-1]).mean(axis=0)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Each text runs alone, since 8-bit weights scale their inputs by the whole batch."""
        return np.array(run_tasks(self._vector, texts))


_network_of = lru_cache(maxsize=1)(Network)


def load_network(model: str) -> Network:
    return _network_of(model, _content(model, _TOKENIZERS), _content(model, _WEIGHTS))
