"""The steps of a history. Each is written as a few words, such as `move a helm4 all after`.

A step has `choices(stack)`, the words that can follow its name at this point, and `declare(stack, *words)`, the stack
afterwards. Neither needs a cluster. `act(world, stack, *words)` is what it does to the cluster by hand.
"""

import json
from dataclasses import replace

from sandbox.node import pod_status

from ..cluster import eventually
from . import planted
from .disturbances import RESOURCES, VERBS
from .items import HEAD, NARROW, VERSIONS
from .owners import OWNERS

GATES = ("failed", "drift", "pending_upgrade", "unmanaged", "blocked")


class Step:
    def choices(self, stack):
        return [()] if stack.managed else []

    def declare(self, stack, *words):
        return stack

    def act(self, world, stack, *words):
        pass


class Change(Step):
    """The user edits the file or a source, and runs the stack."""


class ByHand(Step):
    """Someone else changes the cluster. The stack does not run."""


class Arming(Step):
    """It holds for the next run."""


class Reading(Step):
    """The user asks the product for a file."""


def _can_hold(owner, parts):
    """An operator comes with its CRD."""
    return bool(parts) and ("crd" in parts or not owner.is_operator)


class Add(Change):
    """`add OWNER PART`, where `all` is each part that the owner can hold and no other item has."""

    def choices(self, stack):
        wanted = [(owner, part) for owner in OWNERS.values() for part in ("all", *sorted(owner.parts))]
        return [(o.name, part) for o, part in wanted if _can_hold(o, self._parts(stack, o, part))]

    def declare(self, stack, owner, part):
        return stack.adding(OWNERS[owner], self._parts(stack, OWNERS[owner], part))

    def act(self, world, stack, *words):
        stack.items[-1].owner.arrive(world, stack.items[-1])

    def _parts(self, stack, owner, part):
        parts = {each for each in owner.parts if part in ("all", each) and not stack.holder(each)}
        if owner.is_operator and any(item.owner.is_operator for item in stack.items):
            return set()
        return parts if "crd" in parts or stack.holder("crd") else parts - {"widgets"}


class Move(Add):
    """`move ITEM OWNER PART ORDER`. With `all`, the old item is removed in the same run.

    The new item runs `after` the old one, `before` it or `beside` it.
    """

    def choices(self, stack):
        return [
            (item.name, owner.name, part, order)
            for item in stack.present
            for owner in OWNERS.values()
            for part in ("all", *self._single_parts(item))
            for order in ("after", "before", "beside")
            if self._is_possible(stack, item, owner, part, order)
        ]

    def declare(self, stack, name, owner, part, order):
        old, owner = stack[name], OWNERS[owner]
        moved = old.parts & owner.parts if part == "all" else {part}
        stack = stack.adding(owner, moved, version=old.version, needs=(name,) if order == "after" else ())
        needs = (stack.items[-1].name,) if order == "before" else ()
        if part == "all":
            return stack.changing(name, is_present=False, needs=needs)
        return stack.changing(name, parts=old.parts - moved, needs=needs)

    def _single_parts(self, item):
        return sorted(item.parts - {"crd"} if item.owner.is_operator else item.parts) if len(item.parts) > 1 else []

    def _is_possible(self, stack, item, owner, part, order):
        moved = item.parts & owner.parts & (item.parts if part == "all" else {part})
        operators = [each for each in stack.items if each.owner.is_operator]
        # Two operators cannot own one CRD at the same time.
        if owner.is_operator and operators and (operators != [item] or order != "after"):
            return False
        return _can_hold(owner, moved)


class Rename(Change):
    """A deployment or a release gets a new name. For the other kinds, only the item does."""

    def choices(self, stack):
        return [(item.name,) for item in stack.managed]

    def declare(self, stack, name):
        old = stack[name]
        has_name_on_cluster = old.owner.module in ("operator_deploy", "helm_release")
        stack = stack.changing(name, is_present=False) if has_name_on_cluster else stack.without(name)
        stack = stack.adding(old.owner, old.parts, version=old.version, twists=old.twists)
        return stack.changing(stack.items[-1].name, package=old.package)


class Upgrade(Change):
    def choices(self, stack):
        return [(item.name, version) for item in _versioned(stack) for version in VERSIONS if version > item.version]

    def declare(self, stack, name, version):
        return stack.changing(name, version=version)


class RollBack(Change):
    def choices(self, stack):
        pinned = [item for item in _versioned(stack) if "unpinned" not in item.twists]
        # Only olm_operator has `allow_downgrade`.
        pinned = [item for item in pinned if item.owner.module == "olm_operator" or not item.owner.is_operator]
        return [(item.name, version) for item in pinned for version in VERSIONS if version < item.version]

    def declare(self, stack, name, version):
        options = {"allow_downgrade"} if stack[name].owner.is_operator else ()
        return stack.changing(name, version=version, options=frozenset(options))


def _versioned(stack):
    return [item for item in stack.managed if _can_hold(item.owner, item.parts)]


class Drop(Change):
    """A part leaves the source. An operator drops its CRD by an upgrade, and its Widgets with it."""

    def choices(self, stack):
        return [(item.name, part) for item in stack.managed if len(item.parts) > 1 for part in sorted(item.parts)]

    def declare(self, stack, name, part):
        item = stack[name]
        return stack.changing(name, parts=item.parts - {part} if _can_hold(item.owner, item.parts - {part}) else set())


class Twist(Change):
    """`twist ITEM HOW`: one of the changes that only this owner's source can have."""

    def choices(self, stack):
        return [
            (item.name, how) for item in _versioned(stack) for how in item.owner.twists if self._fits(stack, item, how)
        ]

    def declare(self, stack, name, how):
        item = stack[name]
        version = max(item.version, HEAD) if how == "unpinned" else item.version
        return stack.changing(name, twists=item.twists | {how}, version=version)

    def _fits(self, stack, item, how):
        crd = stack.holder("crd")
        return how not in item.twists and {
            "claim-as-hook": "storage" in item.parts,
            "generated-secret": not any(how in other.twists for other in stack.items),
            "patched": bool({"web", "login"} & item.parts),
            "old-crd-copy": crd in stack.managed and crd is not item and NARROW not in (crd.version, item.version),
        }.get(how, True)


class Remove(Change):
    options = frozenset()

    def choices(self, stack):
        return [(item.name,) for item in stack.managed]

    def declare(self, stack, name):
        return stack.changing(name, is_present=False, options=self.options)


class Purge(Remove):
    options = frozenset({"purge"})


class Name(Change):
    """From now on the stack keeps a record, and prunes."""

    def choices(self, stack):
        return [()] if stack.managed and not stack.is_named else []

    def declare(self, stack):
        return replace(stack, is_named=True)


class Prune(Change):
    """`prune ITEM OWNER`: the item leaves the file. A new one takes what it can hold, unless OWNER is `nobody`."""

    def choices(self, stack):
        return [
            (item.name, owner)
            for item in (stack.managed if stack.is_named else ())
            for owner in ("nobody", *OWNERS)
            if owner == "nobody" or self._can_take(stack, item, OWNERS[owner])
        ]

    def declare(self, stack, name, owner):
        if owner != "nobody":
            stack = stack.adding(OWNERS[owner], stack[name].parts & OWNERS[owner].parts, version=stack[name].version)
        return stack.changing(name, is_present=False, is_pruned=True)

    def _can_take(self, stack, item, owner):
        """The new item runs first, so it cannot be a second operator, or one that a person installs."""
        is_second_operator = owner.is_operator and any(each.owner.is_operator for each in stack.items)
        is_by_hand = not owner.module or getattr(owner, "is_adopted", False)
        return _can_hold(owner, item.parts & owner.parts) and not (is_second_operator or is_by_hand)


class Migrate(Change):
    def choices(self, stack):
        return [(item.name,) for item in stack.managed if item.owner is OWNERS["v0"]]

    def declare(self, stack, name):
        return stack.changing(name, owner=OWNERS["v1"], options=frozenset({"migrate"}))


class AddCondition(Change):
    def choices(self, stack):
        return [()] if stack.holder("web") and not stack.has_condition else []

    def declare(self, stack):
        return replace(stack, has_condition=True)


class Rerun(Change):
    pass


class Plant(ByHand):
    def choices(self, stack):
        return [()] if stack.present else []

    def act(self, world, stack):
        planted.plant(world)


class PlantOwned(ByHand):
    """`plant-owned WHAT MANAGER`"""

    def choices(self, stack):
        kinds = ("all", *planted.OWNED) if stack.present else ()
        return [(what, manager) for what in kinds for manager in (planted.MANAGER, "kubectl")]

    def act(self, world, stack, what, manager):
        planted.plant_owned(world, what, manager)


class Edit(ByHand):
    """`edit WHAT MANAGER`: with kubectl, or in a web console."""

    EDITS = {  # noqa: RUF012
        "settings": ("web", ("ConfigMap", "settings"), {"data": {"release": "edited"}}),
        "password": ("login", ("Secret", "login"), {"stringData": {"password": "edited"}}),
        "widget": ("widgets", ("Widget", "plain"), {"spec": {"size": 9}}),
        "replicas": ("store", ("StatefulSet", "store"), {"spec": {"replicas": 2}}),
    }

    def choices(self, stack):
        possible = [what for what, (part, *_) in self.EDITS.items() if stack.holder(part) in stack.managed]
        return [(what, manager) for what in possible for manager in ("kubectl-edit", "Mozilla")]

    def act(self, world, stack, what, manager):
        _part, key, patch = self.EDITS[what]
        world.patch(key, patch, manager)


class Delete(ByHand):
    def choices(self, stack):
        return [("settings",)] if stack.holder("web") in stack.managed else []

    def act(self, world, stack, name):
        world.delete(("ConfigMap", name))


class Crash(ByHand):
    """The pod of an item's Deployment keeps crashing, until the next run is about to start."""

    def choices(self, stack):
        return [(item.name,) for item in stack.managed if "web" in item.parts or item.owner.is_operator]

    def act(self, world, stack, name):
        workload = stack[name].owner.workload(world, stack[name])
        for pod in world.snapshot().of_kind("Pod"):
            if pod["metadata"]["labels"]["app"] == workload:
                status = pod_status(json.loads(json.dumps(pod).replace("example.com/", "example.com/crash-")))
                status["containerStatuses"][0]["image"] = pod["spec"]["containers"][0]["image"]
                world.patch(("Pod", pod["metadata"]["name"]), {"status": status}, "kubelet", "/status")
        eventually(lambda: not world.get(("Deployment", workload))["status"].get("availableReplicas"))


class Forget(ByHand):
    """The item leaves the file, and what it installed stays."""

    def choices(self, stack):
        if stack.is_named:
            return []
        return [
            (item.name,) for item in stack.managed if item.owner.module == "helm_release" and not item.owner.is_operator
        ]

    def declare(self, stack, name):
        return stack.changing(name, owner=OWNERS["kubectl"])


class Allow(Arming):
    def choices(self, stack):
        return [(flag,) for flag in ("purge", "allow_data_loss") if stack.managed and flag not in stack.allowed]

    def declare(self, stack, flag):
        return replace(stack, allowed=stack.allowed | {flag})


class Disturb(Arming):
    def __init__(self, name, choices):
        self._name, self._choices = name, choices

    def choices(self, stack):
        return [] if stack.disturbance else self._choices

    def declare(self, stack, *words):
        return replace(stack, disturbance=(self._name, *words))


class Gate(Reading):
    """`gate PLAYBOOK CONDITION FORM`: through ansible-playbook, with a report."""

    def choices(self, stack):
        playbooks, forms = ("cluster_status", "cluster_plan") if stack.managed else (), ("json", "md", "html")
        return [(playbook, gate, form) for playbook in playbooks for gate in GATES for form in forms]


class Export(Reading):
    pass


class Outdated(Reading):
    """The newer versions, and the gate `outdated`."""


class Locking(Reading):
    """A lock file of what runs, and a plan with it."""


AT_WRITE = [(str(number),) for number in (1, 2, 3, 4, 6, 8, 12)]
STEPS = {
    "add": Add(),
    "upgrade": Upgrade(),
    "drop": Drop(),
    "twist": Twist(),
    "rename": Rename(),
    "move": Move(),
    "remove": Remove(),
    "purge": Purge(),
    "name": Name(),
    "prune": Prune(),
    "migrate": Migrate(),
    "roll-back": RollBack(),
    "condition": AddCondition(),
    "rerun": Rerun(),
    "plant": Plant(),
    "plant-owned": PlantOwned(),
    "edit": Edit(),
    "delete": Delete(),
    "crash": Crash(),
    "forget": Forget(),
    "allow": Allow(),
    "kill": Disturb("kill", AT_WRITE),
    "outage": Disturb("outage", AT_WRITE),
    "deny": Disturb("deny", [(access, resource) for access in VERBS for resource in RESOURCES]),
    "one-by-one": Disturb("one-by-one", [("first",), ("last",)]),
    "gate": Gate(),
    "export": Export(),
    "outdated": Outdated(),
    "lock": Locking(),
}


def starting_point(step, stack):
    return stack.tidied() if isinstance(step, Change) else stack
