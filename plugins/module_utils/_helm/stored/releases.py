"""A release as Helm stores it: one Secret for each revision."""

from __future__ import annotations

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._base.errors import BringupError, Reason
from ..._base.kinds import SECRET
from ..._base.objects import Object, Path, Ref, annotations_of, dig, labels_of, same
from ..._base.snapshot import Query
from ..._base.versions import without_v
from ..._manifests.charts import CHART_FILE
from ..chart.files import Chart
from ..chart.manifests import PATCHED_MARK, declared_in, objects_in
from ..chart.values import as_stored

UNFINISHED = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")
# On the Secret of each revision that we make. Helm copies labels to later revisions, so its value is the number.
MADE_BY_US = "bringup.operators/revision"
# On the Secret of a revision that we have marked as uninstalled, although Helm had not ended.
UNINSTALL_CUT_SHORT = "bringup.operators/uninstall-cut-short"
MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
STORED_APART = (CHART_FILE, "Chart.lock", "values.yaml", "values.schema.json")  # Not among a revision's files.
# Of Chart.yaml. A template can read them.
DESCRIPTIVE_FIELDS = ("annotations", "description", "home", "icon", "keywords", "maintainers", "sources")


def secret_ref(name: str, namespace: str, revision: int) -> Ref:
    return SECRET.ref(f"sh.helm.release.v1.{name}.v{revision}", namespace)


def secrets_of(name: str, namespace: str) -> Query:
    return Query(SECRET, namespace, f"owner=helm,name={name}")


def deployed_secrets_of(name: str, namespace: str) -> Query:
    return Query(SECRET, namespace, f"owner=helm,name={name},status=deployed")


def encoded(content: Object) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode(), mtime=0))).decode()


@dataclass(frozen=True, repr=False)
class Revision:
    secret: Object

    @cached_property
    def content(self) -> Object:
        try:
            data = base64.b64decode(base64.b64decode(self.secret["data"]["release"]))
            return dict(json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data))
        except (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
            message = f"{Ref.of(self.secret)} holds no release that Helm could read. Restore or delete that Secret."
            raise BringupError(Reason.RELEASE_FAILED, message) from None

    @property
    def number(self) -> int:
        return int(labels_of(self.secret)["version"])

    @property
    def uid(self) -> str:
        return str(self.secret["metadata"]["uid"])

    @property
    def is_ours(self) -> bool:
        return labels_of(self.secret).get(MADE_BY_US) == str(self.number)

    @property
    def status(self) -> str:
        return str(dig(self.content, "info", "status", default=""))

    @property
    def version(self) -> str:
        return str(dig(self.content, "chart", "metadata", "version", default=""))

    @property
    def app_version(self) -> str:
        return str(dig(self.content, "chart", "metadata", "appVersion", default=""))

    @property
    def values(self) -> Object:
        """Those that the user gave."""
        return self.content.get("config") or {}

    @property
    def defaults(self) -> Object:
        return self._chart("values") or {}

    @property
    def is_server_side(self) -> bool:
        """Whether Helm 4 wrote its objects by server-side apply."""
        return self.content.get("apply_method") == "ssa"

    @property
    def manifest(self) -> str:
        return self.content.get("manifest") or ""

    @property
    def patches_digest(self) -> str:
        """Of the patches that its manifest and hooks have. Empty if Helm wrote it without any."""
        texts = [self.manifest, *(hook.get("manifest") or "" for hook in self.content.get("hooks") or [])]
        found = re.search(rf"(?m)^# {PATCHED_MARK}: (\w+)", "\n".join(texts))
        return found[1] if found else ""

    @cached_property
    def objects(self) -> list[Object]:
        return declared_in(self.manifest)

    @cached_property
    def hooks(self) -> list[Object]:
        return [obj for hook in self.content.get("hooks") or [] for obj in objects_in(hook.get("manifest") or "")]

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The chart's templates and other files. Helm does not store those of subcharts."""
        stored = [file for key in ("templates", "files") for file in dig(self.content, "chart", key, default=[])]
        return {file["name"]: base64.b64decode(file.get("data") or "") for file in stored}

    @cached_property
    def crds(self) -> list[Object]:
        files = [d for name, d in self.files.items() if name.startswith("crds/") and name.endswith(MANIFEST_SUFFIXES)]
        return [obj for data in files for obj in objects_in(data.decode(errors="replace"))]

    @property
    def owes_post_delete_hooks(self) -> bool:
        is_cut_short = self.status == "uninstalling" or UNINSTALL_CUT_SHORT in annotations_of(self.secret)
        has_hooks = any("post-delete" in (hook.get("events") or []) for hook in self.content.get("hooks") or [])
        return is_cut_short and has_hooks and self.is_past_pre_delete_hooks

    @property
    def is_past_pre_delete_hooks(self) -> bool:
        """A hook for both events has only one status, so it also counts if a later hook has started."""
        later = [hook for hook in self.content.get("hooks") or [] if hook.get("events") == ["post-delete"]]
        return self.has_passed("pre-delete") or any(dig(hook, "last_run", "phase") for hook in later)

    def has_passed(self, event: str) -> bool:
        """Whether all of its hooks for this event have succeeded."""
        hooks = [hook for hook in self.content.get("hooks") or [] if event in (hook.get("events") or [])]
        return all(dig(hook, "last_run", "phase") == "Succeeded" for hook in hooks)

    def has_files_and_values(self, chart: Chart, values: Object, helm_major: int = 4) -> bool:
        """As far as Helm has stored them. That is all, unless the chart has subcharts."""
        templates = {name for name in chart.files if name.startswith("templates/") and "/." not in name}
        # With subcharts, what Helm stores as the defaults has theirs mixed in.
        defaults = chart.yaml("values.yaml", all_documents=helm_major >= 4)
        has_defaults = chart.has_subcharts or same(as_stored(defaults), as_stored(self.defaults))
        return (
            (chart.name, chart.app_version) == (self._chart("metadata", "name"), self.app_version)
            and without_v(chart.version) == without_v(self.version)
            and templates <= set(self.files)
            and all(chart.files.get(name) == data for name, data in self.files.items())
            and has_defaults
            and same(as_stored(values), as_stored(self.values))
        )

    def has_all_of(self, chart: Chart) -> bool:
        """Whether `has_files_and_values` has compared all that the chart's output depends on."""
        given = {key: value for key, value in chart.yaml(CHART_FILE).items() if value and key in DESCRIPTIVE_FIELDS}
        stored = {key: value for key, value in self._chart("metadata").items() if value and key in DESCRIPTIVE_FIELDS}
        return (
            set(chart.files) <= {*self.files, *STORED_APART} and not self._has_output_of_subcharts and given == stored
        )

    @property
    def _has_output_of_subcharts(self) -> bool:
        paths = [hook.get("path") or "" for hook in self.content.get("hooks") or []]
        paths += re.findall(r"(?m)^# Source: (.*)", self.manifest)
        return any(path.split("/")[1:2] == ["charts"] for path in paths)

    def _chart(self, *path: str) -> Any:
        return dig(self.content, "chart", *path)


@dataclass(frozen=True)
class History:
    statuses: dict[int, str]  # By revision.
    latest: Revision | None = None
    deployed: Revision | None = None

    @property
    def next_number(self) -> int:
        return max(self.statuses, default=0) + 1

    @property
    def number_in_templates(self) -> int:
        """`.Release.Revision` in the next operation. An install has 1, even where it follows a failed one."""
        return 1 if self.needs_install else self.next_number

    @property
    def is_deployed(self) -> bool:
        return self.latest is not None and self.latest.status == "deployed"

    @property
    def needs_install(self) -> bool:
        """An upgrade of a release whose install never ended would skip the install's hooks."""
        if self.latest is None or self.latest.status.startswith("uninstall"):
            return True
        return self.deployed is None and "superseded" not in self.statuses.values()

    @property
    def next_operation(self) -> str:
        return "install" if self.needs_install else "upgrade"

    @property
    def base(self) -> Revision | None:
        """The revision that Helm compares an upgrade with."""
        return None if self.needs_install else self.deployed or self.latest

    @property
    def revisions(self) -> Sequence[Revision]:
        """Those whose objects may be on the cluster."""
        return list({each.number: each for each in (self.deployed, self.latest) if each}.values())


def changed_fields(stored: Any, first: Any, second: Any, path: Path = ()) -> Iterator[Path]:
    """Where `stored` differs from two renderings of a chart that agree. Elsewhere the chart draws at random."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        if not isinstance(stored, dict) or stored.keys() != first.keys():
            yield path
            return
        for key in first:
            yield from changed_fields(stored[key], first[key], second[key], (*path, key))
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        if not isinstance(stored, list) or len(stored) != len(first):
            yield path
            return
        for index in range(len(first)):
            yield from changed_fields(stored[index], first[index], second[index], (*path, index))
    elif same(first, second) and not same(stored, first):
        yield path


def is_annotation(path: Path) -> bool:
    """Of an object or of its pods."""
    return path[-3:-1] == ("metadata", "annotations")
