"""The least rights with which OLM v1 can install a set of objects, and keep them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ...._base.kinds import CLUSTER_EXTENSION, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, ROLE, ROLE_BINDING
from ...._base.objects import Kind, Object, name_of, namespace_of
from ..objects.bundle_objects import ANY_NAME, KINDS, kind_of

FORBIDDEN = re.compile(r'cannot \w+ resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?')
# Kubernetes lets an account become the owner of an existing CRD only if it may delete it.
CANNOT_OWN = re.compile(r'customresourcedefinitions\S* "([^"]+)" is forbidden: cannot set an ownerRef')
NOT_HELD = "attempting to grant RBAC permissions not currently held"
RULE = re.compile(r'\{((?:\w+:\[(?:"[^"]*" ?)*\](?:, )?)+)\}')
RULE_FIELDS = {
    "APIGroups": "apiGroups",
    "Resources": "resources",
    "ResourceNames": "resourceNames",
    "NonResourceURLs": "nonResourceURLs",
    "Verbs": "verbs",
}
# With the feature PreflightPermissions, OLM lists all that the account lacks before it writes anything.
PREFLIGHT = "requires the following permissions"
LISTED_RULE = re.compile(r'Namespace:"([^"]*)"((?: \w+:\[[^\]]*\])+)')
RBAC_KINDS = (ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)
URL = "(url)"  # Stands for the group of a non-resource URL. No real group has parentheses.


class Right(NamedTuple):
    is_local: bool  # It holds only in the operator's namespace.
    group: str
    resource: str
    name: str
    verb: str


def rights_for(objects: Sequence[Object], extension: str, namespace: str) -> set[Right]:
    rights = {Right(False, CLUSTER_EXTENSION.group, "clusterextensions/finalizers", extension, "update")}
    own_roles = {(obj["kind"], name_of(obj)) for obj in objects}
    for obj in objects:
        kind, is_local = kind_of(obj), namespace_of(obj) == namespace
        if kind is None:
            continue
        rights |= _to_manage(kind, name_of(obj), is_local=is_local)
        # Kubernetes lets an account create or bind a role only if it has the role's rights, or may `bind` it.
        if kind in (ROLE, CLUSTER_ROLE):
            rights |= rights_in(obj.get("rules") or [], is_local=is_local)
        role = obj.get("roleRef")
        if role and (role["kind"], role["name"]) not in own_roles:
            rights.add(Right(is_local, ROLE.group, f"{role['kind'].lower()}s", role["name"], "bind"))
    return rights


def rights_between_runs(
    objects: Sequence[Object], extension: str, namespace: str, *, is_automatic: bool, has_preflight: bool
) -> set[Right]:
    """To keep the installed objects as they are. An automatic upgrade that needs more waits for the next run."""
    rights = rights_for(objects, extension, namespace)
    if is_automatic:  # A new version's roles may have new names, and Helm reads each before it creates it.
        roles = [(kind, obj) for obj in objects if (kind := kind_of(obj)) and kind in RBAC_KINDS]
        rights |= {
            Right(namespace_of(obj) == namespace, kind.group, KINDS[kind][0], ANY_NAME, "get") for kind, obj in roles
        }
    if has_preflight:  # It stops OLM from doing anything unless the account may delete each object.
        rights |= {
            Right(False, CRD.group, KINDS[CRD][0], name_of(obj), "delete") for obj in objects if CRD.matches(obj)
        }
    return rights


def _to_manage(kind: Kind, name: str, *, is_local: bool) -> set[Right]:
    resource = KINDS[kind][0]
    # Without `delete`, no upgrade can take a CRD with its objects.
    named = ("get", "update", "patch") if kind == CRD else ("get", "update", "patch", "delete")
    return {
        *(Right(is_local, kind.group, resource, name, verb) for verb in named),
        Right(is_local, kind.group, resource, ANY_NAME, "create"),  # RBAC cannot limit it to a name.
        # OLM watches each kind in all namespaces.
        *(Right(False, kind.group, resource, ANY_NAME, verb) for verb in ("list", "watch")),
    }


def rights_lacking(message: str, namespace: str) -> set[Right]:
    """What OLM's message says that the account lacks, which the catalog does not always tell."""
    rights = {Right(False, CRD.group, KINDS[CRD][0], name, "delete") for name in CANNOT_OWN.findall(message)}
    if PREFLIGHT in message:
        listed = LISTED_RULE.findall(message)
        return {
            right for place, text in listed for right in rights_in([_listed_rule(text)], is_local=place == namespace)
        }
    if NOT_HELD in message:
        return rights | rights_in(map(_parsed_rule, RULE.findall(message.partition(NOT_HELD)[2])), is_local=False)
    for resource, group, place in FORBIDDEN.findall(message):
        for kind, (plural, has_namespace) in KINDS.items():
            if (kind.group, plural) == (group, resource):
                rights |= _to_manage(kind, ANY_NAME, is_local=has_namespace and place in ("", namespace))
    return rights


def _parsed_rule(text: str) -> Object:
    fields = re.findall(r'\b(\w+):\[((?:"[^"]*" ?)*)\]', text)
    return {RULE_FIELDS[name]: re.findall(r'"([^"]*)"', values) for name, values in fields if name in RULE_FIELDS}


def _listed_rule(text: str) -> Object:
    """Its values have no quotes, so `APIGroups:[]` is the core group."""
    fields = re.findall(r"\b(\w+):\[([^\[\]]*)\]", text)
    return {RULE_FIELDS[name]: values.split(",") for name, values in fields if name in RULE_FIELDS}


def rights_in(rules: Iterable[Object], *, is_local: bool) -> set[Right]:
    rights = set()
    for rule in rules:
        verbs, names = rule.get("verbs") or [], rule.get("resourceNames") or [ANY_NAME]
        for each in product(rule.get("apiGroups") or [], rule.get("resources") or [], names, verbs):
            rights.add(Right(is_local, *each))
        for url, verb in product(rule.get("nonResourceURLs") or [], verbs):
            rights.add(Right(False, URL, url, ANY_NAME, verb))
    return rights


def as_rules(rights: Collection[Right], *, is_local: bool) -> list[Object]:
    """The rules of the Role or of the ClusterRole, always in the same order, without those that another implies."""
    verbs: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for right in sorted(rights):
        if right.is_local == is_local and not any(wider in rights for wider in _wider(right)):
            verbs[right.group, right.resource, right.name].append(right.verb)
    names: defaultdict[tuple[str, str, bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, resource, name), some in verbs.items():
        names[group, resource, name != ANY_NAME, tuple(some)].append(name)
    rules = []
    for (group, resource, is_named, granted), listed in names.items():
        rule = {"nonResourceURLs": [resource]} if group == URL else {"apiGroups": [group], "resources": [resource]}
        rules.append({**rule, **({"resourceNames": listed} if is_named else {}), "verbs": list(granted)})
    return rules


def _wider(right: Right) -> Iterator[Right]:
    if right.name != ANY_NAME:
        yield right._replace(name=ANY_NAME)
    if right.is_local:
        yield right._replace(is_local=False)


def creatable_kinds(rights: Collection[Right]) -> list[Kind]:
    creatable = {(right.group, right.resource) for right in rights if right.verb in ("create", "*")}
    return [
        kind for kind, (plural, _scope) in KINDS.items() if creatable & set(product((kind.group, "*"), (plural, "*")))
    ]


def reaches_cluster_admin(right: Right) -> bool:
    """Whether it lets an account change, delete or bind that role, or change or delete its binding."""
    is_rbac = right.group in (ROLE.group, "*") and right.resource in ("clusterroles", "clusterrolebindings", "*")
    is_write = right.verb not in ("get", "list", "watch", "create")
    return is_rbac and is_write and not right.is_local and right.name in (ANY_NAME, "cluster-admin")
