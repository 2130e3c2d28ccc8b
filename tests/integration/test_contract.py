"""Every kind of item keeps the promises, whatever happened before. See tests/support/contract."""

import itertools
import os

import pytest

from tests.support.contract import histories, owners
from tests.support.contract.disturbances import FlakyProxy
from tests.support.contract.player import Player
from tests.support.contract.world import World

SHORT_SEEDS, SHORT_LENGTH = (1, 2, 3, 4, 7), 4
LONG_SEEDS, LONG_LENGTH = range(100, 109), 10
# Crossings that have lost data or passed a gate, and that few seeds reach.
KNOWN = {
    "chart-upgrades": "add helm3 all; plant; upgrade a 1.1.0; drop a widgets; twist a claim-as-hook; export",
    "chart-secrets": "add helm4 login; plant; twist a generated-secret; upgrade a 1.1.0; edit password Mozilla; rerun",
    "chart-patches": "add adopted-helm3 all; plant; twist a patched; upgrade a 1.1.0; move a helm4 web after",
    "chart-replicas": "add adopted-helm4 store; edit replicas kubectl-edit; rerun; upgrade a 1.1.0; remove a",
    "chart-to-chart": "add helm4 all; plant; move a helm3 widgets after; rename a; move b helm4 all before",
    "partial-runs": "add manifests all; plant; one-by-one first; move a helm4 all after; one-by-one last; rename b",
    "crd-copy": "add crds crd; add helm4 web; twist b old-crd-copy; condition; outage 4; upgrade b 1.1.0; forget b",
    "manifests": "add manifests all; plant; crash a; edit settings kubectl-edit; deny write configmaps; drop a login",
    "v0-channel": "add v0 all; plant; plant-owned secret application; twist a unpinned; upgrade a 2.0.0; lock",
    "v0-to-v1": "add v0 all; upgrade a 1.1.0; plant-owned all application; roll-back a 1.0.0; migrate a; remove a",
    "subscription": "add subscription all; plant; plant-owned all application; kill 3; upgrade a 1.1.0; remove a",
    "extension": "add extension all; plant; upgrade a 1.1.0; rename a; kill 4; remove b",
    "chart-subscription": "add chart-subscription all; plant; twist a unpinned; upgrade a 2.0.0; purge a",
    "v1-hops": "add v1 all; plant; deny read services/proxy; rerun; upgrade a 1.2.0; drop a crd",
    "outdated-v0": "add chart-subscription all; outdated; add helm4 login; drop a crd; outdated",
    "outdated-v1": "add v1 all; outdated; upgrade a 1.2.0; lock; outdated; move a extension all after; outdated",
    "pruned": "add helm4 all; name; plant; prune a manifests; plant-owned all kubectl; kill 3; prune b nobody",
    "pruned-operator": "add v1 all; name; plant; plant-owned all application; kill 2; prune a nobody",
}


@pytest.fixture
def play(request, v1_cluster, given_cluster, name, tmp_path):
    """Only in an exclusive test can the judges tell that the gate `unmanaged` must pass."""
    is_shared = bool(given_cluster) or not request.node.get_closest_marker("exclusive")

    def play(history):
        proxy = FlakyProxy(v1_cluster, tmp_path / "proxy.kubeconfig")
        with proxy.running(), World(v1_cluster, name, tmp_path, proxy, is_shared).running() as world:
            player = Player(world)
            try:
                player.play(history)
            finally:
                replay = (
                    f"HISTORY='{'; '.join(player.taken)}' .venv/bin/pytest tests/integration/test_contract.py -k replay"
                )
                print(f"To replay it: {replay}")
        if player.faults:
            pytest.fail("\n".join([*player.faults, f"To replay it: {replay}"]), pytrace=False)

    return play


def test_every_kind_of_the_registry_takes_part():
    assert sorted([*owners.OWNERS_BY_KIND, *owners.COMPANIONS_BY_KIND]) == sorted(owners.KINDS)


@pytest.mark.long
@pytest.mark.parametrize("seed", SHORT_SEEDS)
@pytest.mark.exclusive
def test_a_short_history_keeps_the_promises(play, seed):
    play(histories.made_up(seed, SHORT_LENGTH))


@pytest.mark.olm("v1")  # The judges list its extensions.
@pytest.mark.parametrize("order", ["after", "beside"])
@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_a_custom_resource_moves_from_one_chart_to_another(play, helm, order):
    left_to_kubectl = "; ".join(f"add kubectl {part}" for part in ("crd", "storage", "store", "web"))
    play(f"{left_to_kubectl}; add {helm} all; move e {helm} widgets {order}")


@pytest.mark.parametrize("owner", ["subscription", "chart-subscription"])
@pytest.mark.exclusive
def test_a_crd_moves_to_a_subscription_among_objects(play, owner):
    play(f"add crds all; plant; allow purge; move a {owner} all after; outdated")


@pytest.mark.soak
@pytest.mark.parametrize("seed", LONG_SEEDS)
@pytest.mark.exclusive
def test_a_long_history_keeps_the_promises(play, seed):
    play(histories.made_up(seed, LONG_LENGTH))


@pytest.mark.soak
@pytest.mark.parametrize("history", KNOWN.values(), ids=KNOWN)
@pytest.mark.exclusive
def test_a_known_history_keeps_the_promises(play, history):
    play(history)


@pytest.mark.soak
@pytest.mark.parametrize(("first", "second"), list(itertools.product(owners.OWNERS, repeat=2)))
@pytest.mark.exclusive
def test_data_survives_a_handover(play, first, second):
    play(histories.handover(first, second))


@pytest.mark.skipif(not os.environ.get("HISTORY"), reason="plays the history in HISTORY")
@pytest.mark.exclusive
def test_replay(play):
    play(os.environ["HISTORY"])
