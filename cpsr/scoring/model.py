"""A model: two networks and a threshold, stored as JSON with the weights under feature names."""

from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
import xxhash
from msgspec import UNSET, Meta, Struct, UnsetType

from cpsr.errors import CpsrError
from cpsr.files.disk import write_whole
from cpsr.kernels.network import Network
from cpsr.kernels.stored_network import StoredNetwork, read_network, stored_network
from cpsr.scoring.features import FINAL_FEATURES, LOCAL_FEATURES, OWN_WORD_FEATURES, ROW_FEATURES

SHIPPED_MODEL = Path(__file__).with_name("default-model.json")
FORMAT_VERSION = 1


class _ModelVersion(Struct):
    format: int


class _StoredModel(_ModelVersion):
    min_confidence: Annotated[float, Meta(ge=0, le=1)]
    local: StoredNetwork
    final: StoredNetwork
    rows: StoredNetwork | UnsetType = UNSET


@dataclass(frozen=True)
class Model:
    """The default method's local and final networks, and its default minimum confidence."""

    local: Network
    final: Network
    min_confidence: float
    rows: Network | None = None  # for users' rows, if it was taught some

    @classmethod
    def load(cls, path: Path) -> "Model":
        """Read a model file. Raises CpsrError if it is faulty, or if a newer release wrote it."""
        try:
            content = path.read_bytes().removeprefix(BOM_UTF8)
            if msgspec.json.decode(content, type=_ModelVersion).format > FORMAT_VERSION:
                raise ValueError("a newer release made it; upgrade cpsr")
            stored = msgspec.json.decode(content, type=_StoredModel)
            local = read_network(stored.local, LOCAL_FEATURES)
            rows = read_network(stored.rows, ROW_FEATURES) if stored.rows else None
            return cls(
                local, read_network(stored.final, FINAL_FEATURES), stored.min_confidence, rows
            )
        except (OSError, ValueError) as error:
            raise CpsrError(f"cannot load the model {path}: {error}") from None

    def dump(self) -> bytes:
        """The content of the model's file. Features whose weights are all zero are left out."""
        local, final = (
            stored_network(self.local, LOCAL_FEATURES),
            stored_network(self.final, FINAL_FEATURES),
        )
        stored = _StoredModel(FORMAT_VERSION, self.min_confidence, local, final)
        stored.rows = stored_network(self.rows, ROW_FEATURES) if self.rows else UNSET
        return msgspec.json.encode(stored).replace(b"],", b"],\n") + b"\n"

    def save(self, path: Path) -> None:
        """Write the model's file, so that a reader sees either the old one or the whole new one."""
        write_whole(path, self.dump())

    @cached_property
    def has_cascade(self) -> bool:
        """Whether it was trained on pruned candidates and with sure names, and so is given both."""
        return bool(self.final.hidden[FINAL_FEATURES.index("is_sure")].any())

    @cached_property
    def reads_own_words(self) -> bool:
        """Whether it was trained with parted groups and countries, and so is given both."""
        rows = [LOCAL_FEATURES.index(name) for name in OWN_WORD_FEATURES]
        return bool(self.local.hidden[rows].any())

    @cached_property
    def content_id(self) -> str:
        """A hash of the weights and the threshold, which results carry in `model`."""
        return xxhash.xxh3_64_hexdigest(self.dump())
