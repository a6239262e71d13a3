"""Pretrained backbones from the Hugging Face Hub."""

from hyrs.errors import HyrsError


class BackboneError(HyrsError):
    """The backbone cannot be made ready. No image is at fault, so a batch should stop."""


def fetch_weights(repository: str, revision: str) -> str:
    """Once downloaded, a pinned revision is served from the Hub client's cache with no request."""
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return hf_hub_download(repository, "model.safetensors", revision=revision)
    except Exception as error:  # The client passes on its HTTP library's errors unwrapped.
        raise BackboneError(
            f"Cannot download the backbone {repository} from huggingface.co. It is needed once: "
            f"check the connection or proxy, then try again. ({type(error).__name__})"
        ) from error
