"""Image references, and whether a Deployment runs the wanted version."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._base.objects import Object, Ref, dig, labels_of, name_of
from ..._base.text import listing

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class Image(NamedTuple):
    repository: str
    tag: str
    digest: str

    @classmethod
    def of(cls, reference: str) -> Image:
        named, _at, digest = reference.partition("@")
        repository, colon, tag = named.rpartition(":")
        # A colon before the last slash belongs to the registry's port.
        return cls(repository, tag, digest) if colon and "/" not in tag else cls(named, "", digest)

    @property
    def version(self) -> str:
        return self.tag or "latest"

    def at(self, version: str) -> str:
        """The reference with this tag. A new tag drops the digest, which would otherwise take precedence."""
        keep_digest = f"@{self.digest}" if self.digest and version == self.tag else ""
        return f"{self.repository}:{version}{keep_digest}"


def mismatches(deployment: Object, pods: Sequence[Object], version: str, container: str) -> Iterator[str]:
    """How a Deployment and its current pods differ from `version`, which is a tag or a digest."""
    ref, template = Ref.of(deployment), dig(deployment, "spec", "template", default={})
    label = labels_of(deployment).get("version")
    if label != version and ":" not in version:
        yield f"{ref} has the label version={label}" if label else f"{ref} has no label `version`"
    names = [c.get("name") for c in dig(template, "spec", "containers", default=[])]
    if container and container not in names:
        yield f'{ref} has no container "{container}", only {listing(names)}'
        return
    preferred_names = (
        container,
        dig(template, "metadata", "annotations", DEFAULT_CONTAINER),
        "manager",
        "operator",
        ref.name,
    )
    chosen = next(([name] for name in preferred_names if name in names), names)
    declared = _images(template, chosen)
    found = [(str(ref), declared)]
    found += [(f"pod {name_of(pod)}", _images(pod, chosen)) for pod in pods]
    for holder, images in found:
        if not any(_is_at(image, version, declared) for image in images):
            yield f"{holder} has the image {listing(images)}"


def _images(holder: Object, names: Sequence[str]) -> list[str]:
    return [str(c.get("image")) for c in dig(holder, "spec", "containers", default=[]) if c.get("name") in names]


def _is_at(reference: str, version: str, declared: Sequence[str]) -> bool:
    image = Image.of(reference)
    if image.digest and not image.tag and ":" not in version:
        return reference in declared  # A digest has no version, so the `version` label counts for the template's.
    return version in (image.version, image.digest)
