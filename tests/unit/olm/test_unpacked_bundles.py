"""The ConfigMap of an unpacked bundle. Live tests read the compressed form, which is all that today's OLM writes."""

from plugins.module_utils._olm.v0.install_plans.contents import bundle_files
from tests.support.objects import obj


def test_the_plain_files_of_an_older_olm_are_read():
    config_map = obj("v1", "ConfigMap", "bundle", "olm", data={"b.yaml": "kind: B", "a.yaml": "kind: A"})
    assert bundle_files(config_map) == [b"kind: A", b"kind: B"]
