import base64

import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._manifests.sizes import refuse_too_large
from tests.support.objects import config_map, obj

MIB = 2**20


def encoded(size):
    return base64.encodebytes(b"x" * size).decode()


@pytest.mark.parametrize(
    "of_size",
    [
        lambda over: config_map("c", a="é" * (MIB // 2), b="x" * over),
        lambda over: obj("v1", "ConfigMap", "c", data={"a": "x"}, binaryData={"b": encoded(MIB - 1 + over)}),
        lambda over: obj("v1", "Secret", "s", data={"a": encoded(MIB + over)}),
        lambda over: obj("v1", "Pod", "p", metadata={"annotations": {"a": "x" * (MIB // 4 - 1 + over)}}),
        lambda over: obj("a.io/v1", "App", "a", spec="x" * (3 * MIB - 71 + over)),
    ],
    ids=["ConfigMap", "binaryData", "Secret", "annotations", "request"],
)
def test_an_object_is_refused_from_one_byte_over_the_servers_limit(of_size):
    refuse_too_large(of_size(0))
    with pytest.raises(BringupError, match="is too large") as caught:
        refuse_too_large(of_size(1))
    assert caught.value.reason is Reason.INPUT_TOO_LARGE
