"""Sentence embeddings from an ONNX model, named on the Hugging Face Hub or kept in a folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from paribus.errors import InputError, missing_extra
from paribus.hub import hub_file
from paribus.inputs.paths import user_path

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model.onnx"
_MOST_TOKENS = 256
_BATCH_TEXTS = 32
# A batch is padded to its longest text, so texts of very different lengths go apart.
_MOST_PADDING = 1.25

Vectors = NDArray[np.float32]


class Encoder:
    """Mean-pooled vectors of length 1, as sentence-transformers makes them. 0 threads is all."""

    def __init__(self, model: str, folder: Path | None = None, threads: int = 0) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        except ImportError:
            raise missing_extra("an embedding model", "embedding") from None
        if folder is None and user_path(model).is_dir():
            folder = user_path(model)
        tokenizer_file, weights = _in_folder(folder) if folder else _from_hub(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = Tokenizer.from_file(str(tokenizer_file))
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # both libraries raise plain exceptions
            raise InputError(f"the model {folder or model} cannot be loaded: {error}") from None
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, texts: Sequence[str]) -> Vectors:
        tokens = {text: list(self._tokenizer.encode(text).ids) for text in texts}
        batches: list[list[str]] = []
        for text in sorted(tokens, key=lambda text: len(tokens[text])):
            last = batches[-1] if batches else []
            fits = last and len(tokens[text]) <= _MOST_PADDING * len(tokens[last[0]]) + 2
            if fits and len(last) < _BATCH_TEXTS:
                last.append(text)
            else:
                batches.append([text])
        vectors: dict[str, Vectors] = {}
        for batch in batches:
            vectors.update(zip(batch, self._embed([tokens[text] for text in batch]), strict=True))
        return np.stack([vectors[text] for text in texts])

    def _embed(self, rows: list[list[int]]) -> Vectors:
        ids = np.zeros((len(rows), len(rows[-1])), dtype=np.int64)
        mask = np.zeros_like(ids)
        for at, row in enumerate(rows):
            ids[at, : len(row)], mask[at, : len(row)] = row, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        pooled = (output * mask[:, :, None]).sum(axis=1) if output.ndim == 3 else output
        unit: Vectors = (pooled / np.linalg.norm(pooled, axis=1, keepdims=True)).astype(np.float32)
        return unit


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = next(filter(Path.is_file, (folder / _WEIGHTS, folder / "model.onnx")), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise InputError(f"{folder} must hold {_TOKENIZER}, and model.onnx or {_WEIGHTS}")
    return folder / _TOKENIZER, weights


def _from_hub(model: str) -> tuple[Path, Path]:
    try:
        return hub_file(model, _TOKENIZER), hub_file(model, _WEIGHTS)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f'the model "{model}" could not be downloaded ({str(error).strip().splitlines()[0]}); '
            f"name a Hugging Face model that has {_TOKENIZER} and {_WEIGHTS}, "
            'or give a copy with the setting "folder"'
        ) from None
