"""Hashes by which finished work is recognised."""

import hashlib
import importlib.metadata
from pathlib import Path

from mppkit.image.raster import decoding
from mppkit.runs.checkpoint import users_code
from mppkit.runs.packed_model import users_files
from mppkit.scene import Model
from mppkit.scene.modelfile import model_text


def model_key(model: Model) -> str:
    """Changes with all that a model's result depends on, except the seed."""
    model = model.replace(seed=None, chains=model.chains or model.solver.default_chains)
    facts = (
        model_text(model).text,
        users_files(model),
        users_code(model),
        importlib.metadata.version("mppkit"),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def file_key(path: Path) -> str:
    """A hash of a file, or of all the files of a Zarr folder."""
    digest = hashlib.sha256()
    with decoding(str(path)):
        for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with part.open("rb") as file:
                digest.update(bytes(part.relative_to(path)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
