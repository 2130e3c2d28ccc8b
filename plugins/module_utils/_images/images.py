"""Reads images from their registries or mirrors. Every part is checked against its digest before it is used."""

from __future__ import annotations

import functools
import hashlib
import io
import re
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from .._base.errors import BringupError, Reason, invalid
from .._base.redaction import Secrets
from .._base.snapshot import Query
from .._base.text import printable
from .._core.context import Context
from .._core.registry_options import RegistryOptions
from .._kube.cluster import Cluster
from .._kube.deadline import Deadline, OutOfTimeError
from .._kube.web import Web
from . import file_tree, layers, manifests, references
from .cache import Cache, hashed
from .logins import Logins, read_small
from .manifests import Blob, ManifestError
from .references import MirrorRule, Reference
from .registry import Call, Outages, Registries, RegistryError

T = TypeVar("T")
Opener = Callable[[], BinaryIO]

MAX_DOCUMENT_BYTES = 8 * 2**20  # A manifest, a config, or a page of tags.
MAX_DOWNLOAD_BYTES = 4 * 2**30
MAX_LAYERS = 200
MAX_NESTED_INDEXES = 4
MAX_TAG_PAGES, MAX_TAGS = 1000, 200_000
NEXT_PAGE = re.compile(r'<[^<>?]*\?([^<>]*)>\s*;\s*rel="?next')


class Image(NamedTuple):
    reference: Reference
    digest: str  # Of the top manifest, which may be an index.
    labels: Mapping[str, str]
    layers: Sequence[Blob]
    config: bytes = b""


@dataclass
class Session:
    """What a task's items share. Nothing is read before the first image is."""

    options: RegistryOptions
    env: Mapping[str, str]
    secrets: Secrets
    warn: Callable[[str], None]
    plain_hosts: Sequence[str] = ()  # The user has said that these have no TLS.
    follows_mirror_sets: bool = True
    known: dict[Any, Any] = field(default_factory=dict)
    locks: dict[Any, threading.Lock] = field(default_factory=dict)
    served_by: dict[Reference, Reference] = field(default_factory=dict)  # The place that last had a part of an image.


def images_for(options: RegistryOptions, ctx: Context) -> Images:
    """It has the deadline of `ctx`, and shares what it has read with the task's other items."""
    session = ctx.cache.setdefault(Session, Session(options, ctx.env, ctx.secrets, ctx.outcome.warn))
    return Images(session, ctx.deadline, ctx.cluster)


@dataclass(frozen=True)
class Images:
    session: Session
    deadline: Deadline
    cluster: Cluster | None = None  # It has the mirror sets and the pull secret.

    def digest(self, image: str) -> str:
        """That of the top manifest, which the registry is known to have."""
        reference = references.parse(image)
        with self._reading(reference):
            return self._top_digest(reference)

    def tags(self, repository: str) -> list[str]:
        reference = references.parse(repository)._replace(tag="", digest="")
        with self._reading(reference):
            return self._from_any_place(reference, self._tags_at)

    def image(self, image: str) -> Image:
        reference = references.parse(image)
        with self._reading(reference):
            digest = self._top_digest(reference)
            manifest = manifests.parse_manifest(self._document(reference, "manifests", digest))
            for _level in range(MAX_NESTED_INDEXES):
                if manifest.get("manifests") is not None:
                    inner = manifests.linux_image_in(manifest).digest
                    manifest = manifests.parse_manifest(self._document(reference, "manifests", inner))
            if not manifest.get("config"):
                raise ManifestError(f"It has more than {MAX_NESTED_INDEXES} indexes inside each other.")
            config = self._document(reference, "blobs", manifests.blob(manifest["config"]).digest)
            parts = [manifests.blob(each) for each in manifest.get("layers") or []]
            return Image(reference, digest, manifests.labels_in(config), parts, config)

    @contextmanager
    def files(self, image: Image, folders: Sequence[str], limit: int) -> Iterator[dict[str, Opener]]:
        """The files in these folders, by their path from the root. Together they may have `limit` bytes."""
        folders = sorted(map(file_tree.normal, folders))
        with ExitStack() as stack:
            with self._reading(image.reference):
                if len(image.layers) > MAX_LAYERS or sum(each.size for each in image.layers) > MAX_DOWNLOAD_BYTES:
                    raise layers.too_large(f"it has over {MAX_DOWNLOAD_BYTES >> 30} GiB, or over {MAX_LAYERS} layers")
                kept, listings = [], []
                for layer in image.layers:
                    repack = functools.partial(self._repack, image.reference, layer, folders, limit)
                    entry = self._cache().open(f"layer 1 {layer.digest} {folders}", repack, self.deadline)
                    kept.append(zipfile.ZipFile(stack.enter_context(entry)))
                    listings.append(layers.entries_in(kept[-1]))
                    layers.check_size(sum(each.size for listing in listings for each in listing), limit)
                    if sum(map(len, listings)) > layers.MAX_KEPT_ENTRIES:
                        raise layers.too_large(f"it has over {layers.MAX_KEPT_ENTRIES} files to read")
                found = file_tree.flattened(listings)
                layers.check_size(sum(each.entry.size for each in found.values()), limit)  # Links count too.
            yield {path: functools.partial(_open, image, path, stored, kept) for path, stored in found.items()}

    def derived(self, image: Image, purpose: str, make: Callable[[BinaryIO], None]) -> BinaryIO:
        """What `make` wrote from the image's files, in this run or in an earlier one that had the same layers."""
        with self._reading(image.reference, explains_limits=False):
            return self._cache().open(f"{purpose} {[each.digest for each in image.layers]}", make, self.deadline)

    @contextmanager
    def _reading(self, reference: Reference, *, explains_limits: bool = True) -> Iterator[None]:
        reason = Reason.REGISTRY_UNREADABLE
        try:
            if not self.session.options.enabled:
                raise RegistryError("`bringup_registry` has `enabled: false`.")
            self._client()  # A mistake in the options shows even if the cache has the image.
            yield
            return
        except (RegistryError, ManifestError) as error:
            cause = str(error)
        except OutOfTimeError:
            cause = self.deadline.gave_up
        except OSError as error:
            cause = f"Cannot use the cache: {error.strerror}. Set BRINGUP_IMAGE_CACHE to a folder with room."
        except BringupError as error:
            if error.reason is not Reason.INPUT_TOO_LARGE or not explains_limits:
                raise
            reason, cause = error.reason, error.message
        raise BringupError(reason, self.session.secrets.scrub(printable(f"Cannot read the image {reference}. {cause}")))

    def _once(self, key: object, work: Callable[[], T]) -> T:
        """What `work` gave the first of the task's items that asked, or the registry's refusal."""
        known, lock = self.session.known, self.session.locks.setdefault(key, threading.Lock())
        if key not in known:
            self.deadline.block(lambda seconds: lock.acquire(timeout=seconds), self.deadline.cutoff())
            try:
                if key not in known:
                    known[key] = work()
            except RegistryError as error:
                known[key] = error
            finally:
                lock.release()
        if isinstance(known[key], RegistryError):
            raise known[key]
        return cast("T", known[key])

    def _cache(self) -> Cache:
        return self._once(Cache, lambda: Cache(self.session.env))

    def _client(self) -> tuple[Registries, Logins]:
        def make() -> tuple[Registries, Logins]:
            options, env, secrets = self.session.options, self.session.env, self.session.secrets
            try:
                web = Web(env, options.read("ca_cert", read_small), secrets)
            except BringupError as error:
                if error.reason is not Reason.CERTIFICATE_ERROR:
                    raise
                raise invalid(f"The registry's `ca_cert`, {options.ca_cert}, holds no PEM certificate.") from None
            outages = Outages(self._cache(), options.run_id)
            return Registries(web, outages, secrets, self.session.plain_hosts), Logins(
                options, env, secrets, self.session.warn
            )

        return self._once(Registries, make)

    def _get(self, place: Reference, path: str, into: BinaryIO, limit: int = MAX_DOCUMENT_BYTES) -> Mapping[str, str]:
        registries, logins = self._client()
        call = Call(path, into, limit, self.deadline, manifests.ACCEPT if path.startswith("manifests/") else "*/*")
        return registries.get(place, call, lambda each: logins.find(each, self.cluster, self.deadline))

    def _from_any_place(self, reference: Reference, read: Callable[[Reference], T]) -> T:
        by_digest, causes = bool(reference.digest), []
        rules, unread = self._once((MirrorRule, by_digest), lambda: self._mirror_rules(by_digest=by_digest))
        places = references.places_of(reference, self.session.options.mirrors, rules)
        for place in sorted(places, key=lambda each: each != self.session.served_by.get(reference)):
            try:
                result = read(place)
            except (RegistryError, ManifestError) as error:
                causes.append(str(error) if place == reference else f"From the mirror {place.repository}: {error}")
            else:
                self.session.served_by[reference] = place
                return result
        raise RegistryError(" ".join([*causes, *unread]))

    def _mirror_rules(self, *, by_digest: bool) -> tuple[list[MirrorRule], list[str]]:
        """Also a sentence for each kind that could not be listed."""
        rules, unread = [], []
        cluster = self.cluster if self.session.follows_mirror_sets else None
        for kind, listed in (references.BY_DIGEST if by_digest else references.BY_TAG).items():
            try:
                rules += references.rules_in(cluster.each(Query(kind)) if cluster else (), listed)
            except BringupError as error:
                if error.reason is not Reason.FORBIDDEN:
                    raise
                unread.append(f"This user may not list the kind {kind.kind}, so its mirrors were not tried.")
        return rules, unread

    def _top_digest(self, reference: Reference) -> str:
        """A tag is looked up once, so that all of a task's items see the same image."""
        if reference.digest:
            manifests.parse_manifest(self._document(reference, "manifests", reference.digest))
            return reference.digest
        tagged = reference._replace(tag=reference.tag or "latest")
        return self._once(tagged, lambda: self._from_any_place(tagged, self._digest_at))

    def _digest_at(self, place: Reference) -> str:
        body = io.BytesIO()
        claimed = self._get(place, f"manifests/{place.digest or place.tag}", body).get("Docker-Content-Digest", "")
        data = body.getvalue()
        manifests.parse_manifest(data)
        digest = place.digest or claimed
        if not references.DIGEST.fullmatch(digest):
            digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        _verify(body, digest, place)
        self._cache().read(digest, lambda: data, self.deadline)
        return digest

    def _tags_at(self, place: Reference) -> list[str]:
        tags: list[str] = []
        query = "n=1000"
        for _page in range(MAX_TAG_PAGES):
            body = io.BytesIO()
            following = NEXT_PAGE.search(self._get(place, f"tags/list?{query}", body).get("Link", ""))
            tags += manifests.tags_in(body.getvalue())
            if not following:
                return list(dict.fromkeys(tags))
            if len(tags) > MAX_TAGS:
                break
            query = following[1]
        raise layers.too_large(f"it has over {MAX_TAGS} tags, or over {MAX_TAG_PAGES} pages of them")

    def _download(self, reference: Reference, path: str, digest: str, into: BinaryIO, limit: int) -> None:
        def read(place: Reference) -> None:
            self._get(place, f"{path}/{digest}", into, limit)
            _verify(into, digest, place)

        self._from_any_place(reference, read)

    def _document(self, reference: Reference, path: str, digest: str) -> bytes:
        def download() -> bytes:
            body = io.BytesIO()
            self._download(reference, path, digest, body, MAX_DOCUMENT_BYTES)
            return body.getvalue()

        return self._cache().read(digest, download, self.deadline)

    def _repack(self, reference: Reference, layer: Blob, folders: Sequence[str], limit: int, into: BinaryIO) -> None:
        if layer.size > 2**24:
            self.deadline.say(f"Downloading {layer.size >> 20} MiB of {reference}.")
        with self._cache().scratch() as download:
            self._download(reference, "blobs", layer.digest, download, layer.size)
            try:
                layers.repack(download, folders, limit, into, self.deadline)
            except layers.LayerError as error:
                raise RegistryError(f"The layer {layer.digest} ({layer.media_type}) {error}.") from None


def _verify(content: BinaryIO, digest: str, place: Reference) -> None:
    algorithm, _colon, expected = digest.partition(":")
    content.seek(0)
    if hashed(content, algorithm) != expected:
        raise RegistryError(f"What {place.host} sent for {digest} does not have that digest.")
    content.seek(0)


def _open(image: Image, path: str, stored: file_tree.Stored, kept: Sequence[zipfile.ZipFile]) -> BinaryIO:
    if stored.entry.type != file_tree.FILE:
        what = f"a link to {stored.entry.target}, which is no file beside it" if stored.entry.target else "no file"
        message = f"Cannot read the image {image.reference}. Its /{path} is {what}."
        raise BringupError(Reason.REGISTRY_UNREADABLE, printable(message))
    return cast("BinaryIO", kept[stored.layer].open(str(stored.position)))
