"""operator_stack's options and result."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason, as_error, at, invalid, located
from .._base.kinds import CONFIG_MAP
from .._base.lock import Lock, Locked
from .._base.objects import Object, Ref
from .._base.options import argument_spec, entries, flag, mapping, number, options_of, raw, text, texts
from .._base.records import RecordKind
from .._base.text import listing
from .._core.option_values import at_least_one, namespace_name, quoted
from .._core.options import DEFAULT_TIMEOUT, Inputs, ItemOptions, TaskOptions
from .._core.registry_options import RegistryOptions
from .._core.results import ItemResult, returned, returned_list
from .._core.tasks import ItemKind, PlanOptions
from .._images import references
from .selection import patterns

RECORD_NAMESPACE = "bringup-system"


class StackEntry(NamedTuple):
    """One entry of `items`."""

    name: str
    needs: Sequence[str]
    when_changed: Sequence[str] = ()  # Among its needs. It runs only if one of these changed something.
    kind: ItemKind[Any] | None = None
    options: ItemOptions | None = None  # None if it has nothing to do, or if there is an error.
    error: BringupError | None = None  # Bad options are reported along with all other problems.
    id: str = ""  # Empty unless one is given. It then stands in for the name.
    due_record: Ref | None = None  # With `when_changed`, in a removal too: the ConfigMap that says that it is due.
    is_left_out: bool = False  # By `only` or `skip`.
    is_recorded: bool = True
    is_implied: bool = False  # Only the lock file names it, as a dependency.
    sets_purge: bool = False  # Its own `purge` outranks the stack's.
    downloads: Sequence[Locked] = ()  # Each URL that its options name, with the digest of what was there.


def _platform_name(name: str, option: str) -> str:
    if name and not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", name):  # It is a label of the record.
        raise invalid(
            f'The platform\'s `{option}` "{name}" must be at most 63 lower-case letters, digits, dots and hyphens.'
        )
    return name


def _record_namespace(name: str, option: str) -> str:
    return namespace_name(name, option) or RECORD_NAMESPACE


def _catalogs(given: Sequence[str], _option: str) -> Sequence[str]:
    for image in filter(references.is_image, given):
        references.parse(image, Reason.INVALID_OPTIONS)
    return given


def _openshift_version(given: Any, option: str) -> str:
    version = quoted(given, option)
    if version and not re.fullmatch(r"v?\d+\.\d+(\.\d\S*)?", version):
        raise invalid(f'`{option}` must be a version of OpenShift, such as "4.20", and not "{version}".')
    return version.removeprefix("v")


@dataclass(frozen=True)
class StackOptions(TaskOptions):
    # Ansible would stop at the first bad item, so `parse_entry` validates each one by itself.
    items: Sequence[Object] = entries(
        [
            "Each item has a C(name), optionally C(needs) (names of items), and the name of exactly one module as a "
            "key, with that module's options. Connection options belong to the task.",
            "An item with C(when_changed) (names of items) needs those, and runs only if one of them changed "
            "something since it last ran, or if it is not installed. Otherwise only its health is checked.",
            "What the stack records of an item on the cluster is kept under the item's C(id), which defaults to its "
            "C(name). An item that keeps its C(id) can be renamed.",
            "An item whose C(record) is false stays out of the record that O(name) asks for, and is never pruned.",
        ],
        required=True,
    )
    state: str = text(
        [
            "V(absent) removes all items in reverse order. Each item's own C(purge) decides about its data.",
            "V(inspected) changes nothing and fails for no item. It reports each item's drift, health and pending "
            "upgrade, and the operators, Helm releases and deployments that no item declares.",
            "V(planned) does the same, and adds to each row what V(present) would do.",
            "V(outdated) changes nothing either, and adds to each row the newer versions that are available.",
            "V(locked) changes nothing and has no rows. It returns RV(lock_entries), for the playbook cluster_lock.",
        ],
        default="present",
        choices=["present", "inspected", "planned", "outdated", "locked", "absent"],
    )
    name: str = text(
        "The platform's name. With it, the cluster keeps a record of the items. One that is recorded and no longer "
        "declared has a row with the status dropped, and O(state=absent) removes it too.",
        parse=_platform_name,
    )
    record_namespace: str = text(
        "Where the record is kept; created if missing.", default=RECORD_NAMESPACE, parse=_record_namespace
    )
    prune: bool = flag(
        "Once all items are ready, remove the dropped ones in reverse order. Data stays, whatever C(purge) says. It "
        "needs O(name). A run that fails, or that has O(only) or O(skip), prunes nothing."
    )
    parallelism: int = number("How many items run at once.", default=10, parse=at_least_one)
    wait_timeout: int | None = number(
        "The deadline, in seconds from its own start, for each item that has no C(wait_timeout)."
    )
    purge: bool = flag("The C(purge) of each item that has this option and does not set it.")
    catalog_src: Sequence[str] = texts(
        "Catalogs, each an image as C(docker://host/path:tag), or a file or folder as C(opm render) prints them. They "
        "show the upgrade graphs that OLM v0 keeps to itself. A plan finds the cluster's catalogs without this. With "
        "it a run too knows each hop, and refuses a pin that cannot be reached before the first one.",
        parse=_catalogs,
    )
    registry: RegistryOptions = mapping(
        "How to reach the registries of catalog and bundle images.", RegistryOptions(), suboptions=RegistryOptions
    )
    next_openshift: str = raw(
        "With O(state=planned), a version of OpenShift. The plan then has a blocker for each operator that would "
        "keep the cluster from upgrading to it, or that its catalogs would never upgrade again. Put it in quotes.",
        "",
        parse=_openshift_version,
    )
    next_catalog_src: Sequence[str] = texts(
        "The catalogs of O(next_openshift), given as in O(catalog_src). Left out, they are the cluster's catalog "
        "images with that version in their tags.",
        parse=_catalogs,
    )
    lock: Lock | None = mapping(
        "The content of a lock file, as the playbook cluster_lock writes it. Each operator and chart is pinned to its "
        "locked version, and what is downloaded must have its locked digest. A removal takes no notice of it.",
        nullable=True,
        parse=Lock.from_data,
    )
    update: Sequence[str] = texts(
        "With O(state=locked), the names or globs of the items whose entries in O(lock) may move.", parse=patterns
    )
    only: Sequence[str] = texts(
        "Names of items, or globs. The other items are left out, which means that they are not changed, and that what "
        "they have or declare is not deleted. Those that a chosen item needs must be installed and healthy.",
        parse=patterns,
    )
    skip: Sequence[str] = texts("Names of items to leave out as with O(only), or globs.", parse=patterns)
    soak_record: str = text(
        "For a roll-out in waves, a name for these items. Before the first write, a ConfigMap in the namespace default "
        "records that the cluster has changes that have not soaked. A removal deletes it, even one without items."
    )
    identify_cluster: bool = flag("Return RV(cluster_uid), which takes one more request.")
    parsed: Sequence[StackEntry] = ()
    inputs: Inputs | None = None  # For the items that only the record has.

    def loaded(self, inputs: Inputs) -> StackOptions:
        if self.prune and not self.name:
            message = "Pruning needs a record of the items. Set `bringup_name`, or `name` on the task."
            raise located(invalid(message), "prune")
        return replace(self, inputs=inputs, registry=inputs.registry(self.registry))

    @property
    def is_teardown(self) -> bool:
        return self.state == "absent" and not self.is_partial

    @property
    def is_pruning(self) -> bool:
        return self.prune and not self.is_partial and self.state != "absent"

    @property
    def timeout(self) -> float:
        """For the stack's own first requests. Each item has a deadline of its own."""
        return DEFAULT_TIMEOUT if self.wait_timeout is None else self.wait_timeout

    @property
    def is_read_only(self) -> bool:
        return self.state in ("inspected", "planned", "outdated", "locked")

    @property
    def is_partial(self) -> bool:
        return bool(self.only or self.skip)

    @property
    def plan_options(self) -> PlanOptions:
        return PlanOptions(
            is_planned=self.state in ("planned", "outdated", "locked"),
            catalog_src=self.catalog_src,
            next_openshift=self.next_openshift,
            next_catalog_src=self.next_catalog_src,
            registry=self.registry,
            lists_versions=self.state == "outdated",
        )


class StackResult(ItemResult):
    report: list[Object] = returned_list(
        [
            "A row for each item, with C(name), C(id), C(module), C(needs), C(status) (ok, changed, failed or "
            "skipped), C(reason), C(msg), C(started), C(elapsed), C(warnings), C(leftovers), C(not_checked), and "
            "C(installed) and C(healthy), which are null if they are not known.",
            "C(left_out) is true for an item that O(only) or O(skip) leaves out. Its status is skipped, or failed if a "
            "chosen item needs it and it is not healthy.",
            "C(version) is the version that runs, C(wanted) the one that is declared, and C(previous_version) the one "
            "that ran before this run changed it. C(pending_upgrade) has the channel's C(newest) version too.",
            "C(operators) has the C(name), C(namespace), C(version), C(healthy) and C(pending_upgrade) of each "
            "Subscription or ClusterExtension among the item's objects.",
            "C(drift) lists what differs from the declaration, each with C(kind), C(namespace), C(name), the "
            "C(action) that corrects it, the C(field), and the field C(manager) that set it. The last two are null "
            "for a whole object. After a real run, it lists the fields that were taken back from other managers.",
            "C(differences) has such entries with their C(cause), and their C(old) and C(new) values, in which secrets "
            "are hidden. The cause is drift where the cluster differs from what was last applied, and change where "
            "that differs from the declaration. C(diffs) has the C(lines) of a unified diff for each object and cause.",
            "With O(state=inspected) or O(state=planned), an operator, a Helm release or a deployment that no item "
            "declares has a row with the status unmanaged, and with its C(namespace).",
            "An item that only the record of O(name) has gets the status dropped, until a run removes it.",
            "With O(state=planned), each row has a C(plan) with C(action) (install, upgrade, downgrade, change, "
            "remove or none), C(hops), C(hops_certain), and the sentences C(crd_changes), C(new_permissions), "
            "C(blockers), C(not_checked) and C(notices). With O(next_openshift), its C(next_openshift) says for each "
            "operator what that release's catalog has, and the upgrades C(before) and C(after) the cluster's.",
            "A plan's C(operators) has the C(package), C(version), C(csv) and bundle C(image) that each operator ends "
            "with, and the same for its C(hops) and C(dependencies).",
            "With O(state=outdated), each row and each of its C(operators) has C(available), the newer versions with "
            "C(version), C(channel), C(reachable) and C(deprecated). It also has the C(channels) that it follows, its "
            "C(deprecations), and the C(source) that was read. No objects are compared.",
        ],
        "dict",
        when="always",
    )
    not_checked: list[Object] = returned_list(
        "What could not be checked of the cluster as a whole, each with C(code), C(objects), C(hop) and C(msg). Each "
        "row of C(report) has such a list too.",
        "dict",
        when="always",
    )
    leftovers: list[Object] = returned_list(
        "What stays besides the rows' own C(leftovers), in the same form. An entry that stands for a whole item has "
        "its module as C(kind), and no C(api_version).",
        "dict",
        when="when something is removed",
    )
    unaccounted: list[Object] = returned_list(
        "The CRDs and workloads that no item, operator or release accounts for, and that did not come with the "
        "cluster, each with C(api_version), C(kind), C(namespace) and C(name).",
        "dict",
        when="with O(state=inspected)",
    )
    critical_path: list[str] = returned_list(
        "The chain of items that decided how long the run took.", "str", when="always"
    )
    item_results: Object | None = returned(
        "By item name, the values that the item's module returns of its own, and its C(changes).", "dict", when="always"
    )
    lock_entries: Object | None = returned(
        "By item name, the entries that this cluster proposes for the lock file.", "dict", when="with O(state=locked)"
    )
    must_soak: bool | None = returned(
        "Whether the record exists, from this run or an earlier one.", "bool", when="with O(soak_record)"
    )
    cluster_uid: str | None = returned(
        "The UID of the namespace kube-system, which tells one cluster from another.",
        "str",
        when="with O(identify_cluster), if the user may read that namespace",
    )


def parse_left_out(
    given: Object, position: int, stack: StackOptions, kinds: Sequence[ItemKind[Any]], inputs: Inputs
) -> StackEntry:
    """A removal does not apply to it, so there too it declares what it says."""
    if stack.state != "absent":
        return parse_entry(given, position, stack, kinds, inputs)._replace(is_left_out=True)
    entry = parse_entry(given, position, replace(stack, state="present", purge=False), kinds, inputs)
    return entry._replace(is_left_out=True, when_changed=(), due_record=None)


def parse_entry(
    given: Object, position: int, stack: StackOptions, kinds: Sequence[ItemKind[Any]], inputs: Inputs
) -> StackEntry:
    entry = StackEntry(str(given.get("name") or f"item {position}"), needs=[])
    spec: dict[str, Object] = {kind.name: {"type": "dict"} for kind in kinds}
    names = {"type": "list", "elements": "str"}
    spec.update(name={"type": "str", "required": True}, id={"type": "str"}, needs=names, when_changed=names)
    spec["record"] = {"type": "bool", "default": True}
    try:
        item = inputs.validated(given, spec, "An item")
        entry, when_changed = entry._replace(id=item["id"] or ""), item["when_changed"] or []
        entry = entry._replace(needs=list(dict.fromkeys([*(item["needs"] or []), *when_changed])))
        if stack.state != "absent":  # A removal does not depend on what else it has changed.
            entry = entry._replace(when_changed=when_changed)
        chosen = [kind for kind in kinds if item[kind.name] is not None]
        if len(chosen) != 1:
            raise invalid(f"An item needs exactly one of {listing(kind.name for kind in kinds)}.")
        sets_purge = item[chosen[0].name].get("purge") is not None
        entry = entry._replace(kind=chosen[0], is_recorded=item["record"] is not False, sets_purge=sets_purge)
        if when_changed:
            entry = entry._replace(due_record=_due_record(entry.id or entry.name, item[chosen[0].name]))
        with at(chosen[0].name):
            earlier = len(inputs.downloads)
            options = _item_options(chosen[0], item[chosen[0].name], stack, inputs)
            return entry._replace(options=options, downloads=inputs.downloads[earlier:])
    except Exception as error:
        return entry._replace(error=located(as_error(error), "items", entry.name))


def _due_record(item: str, params: Object) -> Ref:
    """From the item's parameters as they were given, since a removal parses none for a restart."""
    name = params.get("name") or params.get("release_name") or ""
    digest = hashlib.sha256(f"{item}\n{name}".encode()).hexdigest()[:16]
    namespace = params.get("namespace") or params.get("release_namespace") or "default"
    return CONFIG_MAP.ref(RecordKind.DUE.prefix + digest, str(namespace))


def _item_options(kind: ItemKind[Any], given: Object, stack: StackOptions, inputs: Inputs) -> ItemOptions | None:
    params = kind.params_for_removal(given) if stack.state == "absent" else given
    if params is None:
        return None
    if stack.wait_timeout is not None and params.get("wait_timeout") is None:
        params = {**params, "wait_timeout": stack.wait_timeout}
    valid = inputs.validated(params, argument_spec(kind.options_class), kind.name)
    kind.options_class.check_written(valid)
    if stack.purge and "purge" in options_of(kind.options_class) and params.get("purge") is None:
        valid = {**valid, "purge": True}
    options: ItemOptions = kind.parse(valid, inputs)
    return options
