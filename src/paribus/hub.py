"""Files from the Hugging Face Hub."""

from pathlib import Path

from paribus.errors import missing_extra


def hub_file(model: str, name: str) -> Path:
    """A copy on disk is never refreshed, so that a resumed run keeps its model."""
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise missing_extra("downloading a model", "embedding") from None
    kept = try_to_load_from_cache(model, name)
    return Path(kept if isinstance(kept, str) else hf_hub_download(model, name))
