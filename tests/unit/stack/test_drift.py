"""How an object's live, applied and wanted states are told apart."""

import random

import pytest

from plugins.module_utils._stack import drift
from plugins.module_utils._stack.drift import OUR_MANAGERS
from tests.support.objects import obj


def pod(containers, **held):
    managed = [
        {"manager": manager.replace("_", "."), "fieldsV1": {"f:spec": {"f:containers": fields}}}
        for manager, fields in held.items()
        if fields
    ]
    listed = [{"name": name, "image": image} for name, image in containers.items()]
    return obj("v1", "Pod", "web", "shop", {"managedFields": managed}, spec={"containers": listed})


def images(*names):
    return {f'k:{{"name":"{name}"}}': {"f:name": {}, "f:image": {}} for name in names}


def test_a_lists_items_are_paired_by_their_key_and_each_field_has_its_manager():
    live = pod({"a": "1", "b": "edited"}, bringup_operators=images("a"), kubectl=images("b"))
    assert drift.differences(live, pod({"new": "1", "a": "1", "b": "1"})) == [
        (("spec", "containers", 1, "image"), ("spec", "containers", 2, "image"), "kubectl"),
        (None, ("spec", "containers", 0), None),
    ]


def test_empty_annotations_are_the_same_as_none():
    assert (
        drift.differences(obj("v1", "Pod", "web", "shop"), obj("v1", "Pod", "web", "shop", {"annotations": {}})) == []
    )


def test_another_order_is_a_difference_of_the_whole_list():
    (found,) = drift.differences(pod({"a": "1", "b": "1"}), pod({"b": "1", "a": "1"}))
    assert found.path == ("spec", "containers")


@pytest.mark.parametrize("seed", range(50))
def test_what_others_have_set_is_drift_and_the_rest_is_a_change(seed):
    generator = random.Random(seed)
    names = list("abcdef")
    edited, raised = (set(generator.sample(names, generator.randint(0, 3))) for _both in range(2))
    held = {"bringup_operators": images(*set(names) - edited), "kubectl": images(*edited)}
    live = pod({name: "edited" if name in edited else "1" for name in names}, **held)
    wanted = pod({name: "2" if name in raised else "1" for name in names})
    applied = drift.without_drift(live, wanted, OUR_MANAGERS)
    assert {names[each.path[2]] for each in drift.differences(live, applied)} == edited
    assert {names[each.path[2]] for each in drift.differences(applied, wanted)} == raised - edited
