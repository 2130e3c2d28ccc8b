"""How Helm treats the fields of a release's objects. `_core/applying` prepares and writes them by these rules."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .._base.changes import content
from .._base.helm_metadata import BY_HELM, release_of, with_release
from .._base.kinds import CRD, SECRET
from .._base.managed_fields import Field
from .._base.objects import Object, Ref, dig, merged
from .._base.ownership import Conflict
from .._core.applying.apply import prepare_with
from .._core.applying.autoscaling import without_scaled_replicas
from .._core.applying.overwrites import HELM
from .._core.applying.steps import ApplyOptions, Step
from .._core.context import Context, Lives
from .._core.readiness import jobs
from . import drift
from .chart.values import texts_in
from .options import HelmOptions
from .secrets.origins import SecretOrigins, from_base64, is_given

REPLICAS = ("f:spec", "f:replicas")


@dataclass(frozen=True, eq=False)
class HelmInstaller:
    ctx: Context
    options: HelmOptions
    is_server_side: bool
    origins: SecretOrigins
    old: Mapping[tuple[str, ...], Object] = field(default_factory=dict)  # The manifest that is replaced, by identity.
    is_new_revision: bool = False  # Helm itself will do the writing.
    manager: str = HELM

    @property
    def apply_options(self) -> ApplyOptions:
        return ApplyOptions(self.options.force_conflicts, self.options.safety, installer=self)

    def prepare(self, obj: Object) -> Step:
        return prepare_with(self.ctx, self.desired(obj), self.apply_options)

    def prepare_all(self, objects: Sequence[Object], lives: Lives | None = None) -> list[Step]:
        """`lives` has the live objects, if the caller has just read them."""
        ctx = self.ctx
        known = ctx.read_ahead(map(Ref.of, objects), selector=BY_HELM) if lives is None else lives
        return ctx.each(lambda obj: prepare_with(ctx, self.desired(obj), self.apply_options, lives=known), objects)

    def desired(self, obj: Object) -> Object:
        """An object of the manifest, as Helm sends it."""
        return with_release(obj, self.options.name, self.options.namespace)

    def compare(self, desired: Object, live: Object) -> tuple[Object, Object]:
        stored = self.old.get(Ref.of(desired).identity)
        old = self.desired(stored) if stored else None
        sent, result = desired, content(live)
        if old not in (None, desired) or not drift.is_part_of(desired, live):
            fields = self.left_out(desired, live, old if self.is_new_revision else desired)
            sent = drift.without_fields(desired, fields)
            # Without `data`, the keys of others would count as removed.
            has_data: Object = {"data": {}} if SECRET.matches(live) and fields else {}
            result = drift.three_way(result, drift.without_fields(old or desired, fields), {**has_data, **sent})
        if self.is_new_revision and CRD.matches(live) and (self.is_server_side or old != desired):
            # Helm replaces a CRD's versions as a whole, so a field that only the live one has would be lost.
            result = merged(result, {"spec": {"versions": dig(desired, "spec", "versions")}})
        return sent, result

    def conflicts(self, live: Object, result: Object) -> Iterable[Conflict]:
        may_overwrite = self.is_new_revision and self.options.allow_data_loss and SECRET.matches(result)
        return () if may_overwrite else drift.conflicts(live, result)

    def left_out(self, obj: Object, live: Object, old: Object | None) -> set[Field]:
        """The fields whose live values stay: placeholders that are filled in, and autoscaled replicas."""

        def gives_way(key: str, is_by_controller: bool) -> bool:
            declared = [self.options.values, *(patch.merge for patch in self.options.patches)]
            if is_given(from_base64(obj["data"][key]), texts_in(declared)):
                return False
            return is_by_controller or key in self.origins.generated_keys(live)

        fields = drift.filled_in(obj, live, old, gives_way)
        scaled = old if old and dig(obj, "spec", "replicas") is None else obj
        force = self.options.force_conflicts
        if without_scaled_replicas(self.ctx, scaled, live, force_conflicts=force, manager=HELM) != scaled:
            fields.add(REPLICAS)
        return fields


def is_to_keep_up(ctx: Context, release: str, step: Step) -> bool:
    """`release` is namespace/name."""
    if jobs.removes_itself(step.desired) and (step.live is None or step.obstacle):
        return False  # It has run.
    owner = release_of(step.live or {})
    if owner not in ("", release):
        ctx.outcome.warn(f"{step.ref} of release {release} now belongs to the release {owner}, and was left to it.")
        return False
    return True
