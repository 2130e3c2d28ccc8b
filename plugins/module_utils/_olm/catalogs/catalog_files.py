"""Reads file-based catalogs from disk or from images, as a stream: a vendor's catalog can be a gigabyte."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from ..._base.errors import BringupError, Problems, Reason, invalid
from ..._images import file_tree, references
from ..._images.images import Image, Images, Opener
from ..._manifests import sources
from ..._manifests.loader import stream_documents
from . import index_ignore
from .catalog_checks import SHAPES, blob_problem, package_problem
from .file_catalog import FileCatalog, package_name, without_manifests
from .package_index import FORMAT, FoundBlob, PackageIndex, write_index

HOW_TO_MAKE_ONE = "Make one with `opm render INDEX_IMAGE > catalog.json`."
HOW_TO_IGNORE = f"Remove the file from the image, or list it in {index_ignore.NAME}."
CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1"
DATABASE_LABEL = "operators.operatorframework.io.index.database.v1"
MAX_IMAGE_BYTES = 2 * 2**30


def read_catalogs(
    paths: str | Sequence[str],
    wanted: Collection[str] | None,
    *,
    with_manifests: bool = True,
    images: Images | None = None,
) -> list[tuple[str, FileCatalog]]:
    """A catalog for each file, folder, glob or image, with that. Only the `wanted` packages are kept; None is all."""
    problems, catalogs = Problems(), []
    for path in sources.listed(paths if isinstance(paths, str) else list(paths)):
        catalog = FileCatalog(wanted)
        if images and references.is_image(path):
            blobs = _indexed_blobs(path, images, catalog, with_manifests)
        else:
            blobs = _blobs_on_disk(path)
        with problems.catch(), closing(blobs):
            _fill(catalog, path, blobs, with_manifests)
            catalogs.append((path, catalog))
    problems.raise_any()
    return catalogs


def _blobs_on_disk(path: str) -> Generator[FoundBlob, None, None]:
    for file in _files_at(path):
        if not (yield from _blobs_in(file, None, HOW_TO_MAKE_ONE)):
            raise BringupError(Reason.INVALID_MANIFEST, f"{file} is empty, as after a failed `opm render`.")


def _blobs_in(file: str, opener: Opener | None, advice: str) -> Generator[FoundBlob, None, bool]:
    """Each package, channel, bundle and list of deprecations. Returns whether the file has any document."""
    has_any = False
    for blob, line in stream_documents(file, opener):
        has_any = True
        if problem := blob_problem(blob):
            raise BringupError(Reason.INVALID_MANIFEST, f"{file}, line {line}: {problem}. {advice}")
        if blob["schema"] in SHAPES:
            yield FoundBlob(blob, f"{file}, line {line}")
    return has_any


def _indexed_blobs(
    source: str, images: Images, catalog: FileCatalog, with_manifests: bool
) -> Generator[FoundBlob, None, None]:
    """Those that `catalog` wants. It also gets the names of all packages. An image is parsed once, for its index."""
    name = references.parse(source, Reason.INVALID_OPTIONS)
    image = images.image(source)
    if not image.labels.get(CONFIGS_LABEL):
        if DATABASE_LABEL in image.labels:
            message = f"The image {name} has its catalog in SQLite, which only opm reads. {HOW_TO_MAKE_ONE}"
            raise BringupError(Reason.REGISTRY_UNREADABLE, message)
        raise BringupError(
            Reason.INVALID_MANIFEST, f"The image {name} is no catalog: it lacks the label {CONFIGS_LABEL}."
        )
    folder = file_tree.normal(image.labels[CONFIGS_LABEL])

    def make(into: BinaryIO) -> None:
        with closing(_blobs_in_image(image, folder, images)) as blobs:
            write_index(blobs, into)

    with images.derived(image, f"catalog {FORMAT} {folder}", make) as file:
        index = PackageIndex(file)
        catalog.names.update(index.names)
        for found in index.blobs(catalog.wanted, with_manifests=with_manifests):
            yield found._replace(origin=f"{name}, {found.origin}")


def _blobs_in_image(image: Image, folder: str, images: Images) -> Generator[FoundBlob, None, None]:
    """Their origins leave out the image, which another run may know by another name."""
    name = image.reference
    with images.files(image, [folder], MAX_IMAGE_BYTES) as files:
        inside = {path.removeprefix(f"{folder}/"): path for path in files}
        for relative in _not_ignored({each: files[path] for each, path in inside.items()}):
            path = inside[relative]
            for found in _blobs_in(f"{name}, file /{path}", files[path], HOW_TO_IGNORE):
                images.deadline.check()
                if time.monotonic() > images.deadline.cutoff():
                    message = f"Cannot read the image {name}. {images.deadline.gave_up}"
                    raise BringupError(Reason.REGISTRY_UNREADABLE, message)
                yield found._replace(origin=found.origin.removeprefix(f"{name}, "))


def _not_ignored(files: Mapping[str, Opener]) -> list[str]:
    ignore_files = {}
    for path in (path for path in files if os.path.basename(path) == index_ignore.NAME):
        with files[path]() as file:
            ignore_files[path] = file.read(index_ignore.MAX_BYTES + 1)
    return index_ignore.kept(files, ignore_files)


def _not_ignored_on_disk(folder: str, files: Sequence[str]) -> list[str]:
    paths = {os.path.relpath(file, folder): file for file in files}
    beside = {str(parent / index_ignore.NAME) for path in paths for parent in Path(path).parents}
    listed = [*paths, *(path for path in beside if os.path.isfile(os.path.join(folder, path)))]
    try:
        kept = _not_ignored({path: functools.partial(_open_in, folder, path) for path in listed})
    except OSError as error:
        raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot read {error.filename}: {error.strerror}.") from None
    return [paths[path] for path in kept]


def _open_in(folder: str, path: str) -> BinaryIO:
    return Path(folder, path).open("rb")


def _fill(catalog: FileCatalog, path: str, blobs: Iterator[FoundBlob], with_manifests: bool) -> None:
    origins: dict[tuple[str, str, str], str] = {}
    for blob, origin, manifests in blobs:
        package = package_name(blob)
        if catalog.wanted is None or package in catalog.wanted:
            key = (blob["schema"], package, blob.get("name") or package)
            if key in origins:
                raise BringupError(
                    Reason.INVALID_MANIFEST,
                    f"The {key[0]} {key[2]} is given twice: in {origins[key]} and in {origin}. If these are different "
                    "catalogs, give each as its own entry of a list.",
                )
            origins[key] = origin
        try:
            catalog.add(blob if with_manifests else without_manifests(blob), manifests)
        except (KeyError, ValueError):
            message = f"{origin}: an olm.bundle.object of this bundle has no `data` in base64. {HOW_TO_MAKE_ONE}"
            raise BringupError(Reason.INVALID_MANIFEST, message) from None
    if not catalog.names:
        raise BringupError(Reason.INVALID_MANIFEST, f"{path} is no catalog: it has no olm.package. {HOW_TO_MAKE_ONE}")
    for name in sorted({package for _schema, package, _name in origins}):
        graph = catalog.package(name)
        if problem := package_problem(graph) if graph else f"package {name} has no olm.package":
            raise BringupError(Reason.INVALID_MANIFEST, f"The catalog {path} is incomplete: {problem}.")


def _files_at(path: str) -> list[str]:
    if not isinstance(path, str) or not path.strip() or "\0" in path or sources.URL.match(path):
        raise invalid(
            f"`catalog_src` must be a file, folder, glob or docker://IMAGE, or a list of them. {HOW_TO_MAKE_ONE}"
        )
    place = os.path.expanduser(path)
    files = [file for file in sources.files_at(place) if file == place or not sources.is_template(file)]
    if os.path.isdir(place):
        files = _not_ignored_on_disk(place, files)
    if not files:
        raise BringupError(
            Reason.SOURCE_UNREADABLE,
            f"`catalog_src` matches no YAML or JSON file at {os.path.abspath(place)} on the host that runs this task. "
            f"{HOW_TO_MAKE_ONE}",
        )
    return files
