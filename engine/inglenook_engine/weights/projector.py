"""A projector, the file that lets a model see images, as far as its header describes it."""

import functools
import math
from pathlib import Path
from typing import Self

from msgspec import Struct

from inglenook_engine.errors import ModelFileError
from inglenook_engine.options import LoadOptions
from inglenook_engine.weights.header import Header, read_header

WHOLE_IMAGE_TOKENS = 512
"""The most tokens of an image that must be decoded in one batch: the size of a batch."""
_MOST_TOKENS = 4096
_USUAL_TILES = 9
_FLOAT = 4

_ARCHITECTURES = {
    "qwen2vl_merger": ("qwen2vl",),
    "qwen2.5vl_merger": ("qwen2vl",),
    "qwen2.5o": ("qwen2vl",),
    "qwen3vl_merger": ("qwen3vl", "qwen35", "qwen4"),
    "gemma3": ("gemma3",),
    "gemma3nv": ("gemma3n",),
    "gemma4v": ("gemma4",),
    "gemma4uv": ("gemma4",),
    "idefics3": ("llama", "granite"),
    "pixtral": ("llama", "mistral"),
    "llama4": ("llama4",),
    "lfm2": ("lfm2",),
}
"""How the names of the architectures start that each kind of projector is made for."""
_ANY_SIZE = {
    "qwen2vl_merger": (2, 4096),
    "qwen2.5vl_merger": (2, 4096),
    "qwen2.5o": (2, 4096),
    "qwen3vl_merger": (2, 4096),
    "glm4v": (2, 4096),
    "kimik25": (2, 4096),
    "kimivl": (2, 1024),
    "pixtral": (1, 1024),
    "gemma4v": (3, 1120),
    "gemma4uv": (3, 1120),
}
"""For kinds that take an image of any size: the patches along a token's side, and the most tokens.
They are llama.cpp's defaults, which a header need not state.
"""
_CAUSAL_GEMMA_WIDTHS = (1536, 2560)


class Projector(Struct, frozen=True, kw_only=True):
    kind: str
    """llama.cpp's name for its design, such as gemma3."""
    widths: frozenset[int]
    """The embedding lengths that it may be made for. An old header does not state the one."""
    deepstack_layers: int
    token_side: int
    """The side of the square of pixels that becomes one token."""
    tile_side: int
    """In pixels. Zero if it takes an image of any size whole."""
    longest_edge: int
    """The length to which it scales an image's longer side before cutting tiles, or zero."""
    most_tokens: int
    token_limit: int | None
    """What llama.cpp must be told, if `most_tokens` is lower than its own default."""
    memory: int
    """The bytes of its weights, and of the buffer that encodes its largest tile."""

    @classmethod
    def of(cls, header: Header, image_tokens: int | None = None) -> Self | None:
        """None if the file is not a projector for images. `image_tokens` is the load option."""
        if header.architecture != "clip" or not header.get("has_vision_encoder"):
            return None
        kind = str(header.get("vision.projector_type") or header.get("projector_type") or "mlp")
        stated = header.count("vision.projection_dim")
        merge, most = _ANY_SIZE.get(kind, (4 if kind == "gemma3" else 1, 0))
        merge = header.count("vision.projector.scale_factor", merge)
        merge = header.count("vision.spatial_merge_size", merge)
        side = header.count("vision.patch_size", 14) * merge
        most = header.count("vision.image_max_pixels") // side**2 or most
        tile = 0 if most else max(side, header.count("vision.image_size", side))
        edge = header.count("vision.preproc_image_size") if tile else 0
        if tile:
            tiles = header.count("vision.preproc_max_tiles", _USUAL_TILES)
            tiles = math.ceil(edge / tile) ** 2 or (1 if kind.startswith("gemma3") else tiles)
            most = tiles * (tile // side) ** 2
        whole = kind in ("gemma4uv", "sensenova_u1") or (
            kind == "gemma4v" and stated not in _CAUSAL_GEMMA_WIDTHS
        )
        # A count of tiles is partly a guess, and a limit made from it could raise llama.cpp's own.
        limit = image_tokens or (most if tile else _MOST_TOKENS)
        limit = min(limit, WHOLE_IMAGE_TOKENS) if whole else limit
        patches = ((tile // side) ** 2 or min(most, limit)) * merge**2
        deepstack = header.get("vision.is_deepstack_layers")
        return cls(
            kind=kind,
            widths=frozenset({stated} if kind in _ARCHITECTURES else _possible_widths(header)),
            deepstack_layers=sum(map(bool, deepstack)) if isinstance(deepstack, tuple) else 0,
            token_side=side,
            tile_side=tile,
            longest_edge=edge,
            most_tokens=max(min(most, limit), (tile // side) ** 2),
            token_limit=limit if limit < most else None,
            memory=sum(tensor.size for tensor in header.tensors) + _compute_bytes(header, patches),
        )

    def suits(self, model: Header) -> bool:
        """Whether it fits this model. Two fine-tunes of one model cannot be told apart."""
        deepstack = model.count("n_deepstack_layers")
        return (
            model.architecture.startswith(_ARCHITECTURES.get(self.kind, ""))
            and model.count("embedding_length") in self.widths
            and (self.kind not in _ARCHITECTURES or deepstack == self.deepstack_layers)
        )

    def largest(self, width: int, height: int) -> tuple[int, int]:
        """The size to scale a picture down to, since the model can use no more. Never larger."""
        scale = math.sqrt(self.most_tokens * self.token_side**2 / (width * height))
        if self.longest_edge:
            scale = self.longest_edge / max(width, height)
        elif self.tile_side:
            # It may stretch a picture to fill a tile, so even the shorter side can use a tile's.
            scale = max(scale, self.tile_side / min(width, height))
        scale = min(scale, 1)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def tokens(self, width: int, height: int) -> int:
        """Roughly what a picture costs. `Connector.count_tokens` is exact."""
        side, tile = self.token_side, self.tile_side
        if not tile:
            return min(math.ceil(width / side) * math.ceil(height / side), self.most_tokens)
        each = (tile // side) ** 2
        if self.kind.startswith("gemma3"):
            return each
        scale = self.longest_edge / max(width, height) or 1
        tiles = math.ceil(round(width * scale) / tile) * math.ceil(round(height * scale) / tile)
        return min(tiles * each, self.most_tokens) + each  # One more tile shows the whole picture.


def projector_for(model: Header, options: LoadOptions) -> Projector | None:
    """The projector that the options name, if any. Raise if it is unreadable or does not suit."""
    if options.projector is None:
        return None
    path = Path(options.projector)
    try:
        changed = path.stat().st_mtime_ns
    except (OSError, ValueError):
        changed = 0  # Reading the header gives the error.
    if not (projector := _read(path, changed, options.image_tokens)).suits(model):
        raise ModelFileError(f"{options.projector} is another model's projector.")
    return projector


@functools.lru_cache(maxsize=32)
def _read(path: Path, _changed: int, image_tokens: int | None) -> Projector:
    if projector := Projector.of(read_header(path), image_tokens):
        return projector
    raise ModelFileError(f"{path} is not a projector for images. Choose the model's mmproj file.")


def _possible_widths(header: Header) -> set[int]:
    last_layers = (
        t for t in header.tensors if t.name.startswith(("mm.", "resampler.", "adapter."))
    )
    sizes = {size for tensor in last_layers for size in tensor.shape}
    return sizes | {header.count("vision.projection_dim")}


def _compute_bytes(header: Header, patches: int) -> int:
    values = 2 * header.count("vision.feed_forward_length")
    values += 4 * header.count("vision.embedding_length")
    values += 3 * header.count("vision.patch_size") ** 2
    # Attention in windows needs a mask of every patch against every other, in two precisions.
    mask = 6 * patches**2 if header.count("vision.n_wa_pattern") else 0
    return patches * values * _FLOAT + mask
