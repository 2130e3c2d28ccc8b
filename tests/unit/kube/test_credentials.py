import json
import math
import os
import select
import sys
import threading
import time

import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._kube import deadline as budgets
from plugins.module_utils._kube.connection import Connection, Endpoint
from plugins.module_utils._kube.credentials import EXPIRY_MARGIN, Credentials
from plugins.module_utils._kube.deadline import Deadline

V1 = "client.authentication.k8s.io/v1"


def within(seconds):
    return Deadline(seconds, time.monotonic(), threading.Event(), lambda _line: None)


def credentials(user, **cluster):
    return Credentials(Connection(), Endpoint({"server": "https://api.invalid", **cluster}, user), Secrets())


def plugin(script, **config):
    return {"exec": {"apiVersion": V1, "command": "sh", "args": ["-c", script], **config}}


def printing(version=V1, **status):
    return f"echo '{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}'"


@pytest.mark.parametrize("provide", [True, False])
def test_a_plugin_is_told_about_the_request_and_needs_no_kubernetes_package(monkeypatch, tmp_path, provide):
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    (tmp_path / "ca").write_text("PEM")
    script = f'printf %s "$KUBERNETES_EXEC_INFO" > "$OUT"; {printing(token="t")}'
    user = plugin(script, env=[{"name": "OUT", "value": str(tmp_path / "out")}], provideClusterInfo=provide)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}, {"name": "other"}]
    cluster = {"certificate-authority": str(tmp_path / "ca"), "tls-server-name": "api", "extensions": extensions}
    credential = credentials(user, **cluster).current(within(60))
    assert (credential.header, credential.expires) == ("Bearer t", math.inf)
    info = {
        "server": "https://api.invalid",
        "tls-server-name": "api",
        "certificate-authority-data": "UEVN",
        "config": {"audience": "a"},
    }
    spec = {"interactive": False, **({"cluster": info} if provide else {})}
    assert json.loads((tmp_path / "out").read_text()) == {"apiVersion": V1, "kind": "ExecCredential", "spec": spec}


@pytest.mark.parametrize("moment", ["2033-05-18T03:33:20Z", "2033-05-18T05:33:20.123456789+02:00"])
def test_a_plugins_expiry_is_read(moment):
    credential = credentials(plugin(printing(token="t", expirationTimestamp=moment))).current(within(60))
    assert credential.expires == 2_000_000_000 - EXPIRY_MARGIN


@pytest.mark.parametrize(
    ("user", "words"),
    [
        (plugin("", command="no-such-plugin", installHint="Ask IT for it."), "not found. Ask IT for it."),
        (plugin("", command="/dev/null"), "cannot be started"),
        (plugin("echo lapsed >&2; exit 3"), "status 3, and said: lapsed"),
        (plugin("echo the-credential"), "not JSON"),
        (plugin("echo []"), "no ExecCredential"),
        (plugin(printing(V1 + "beta1", token="the-credential")), f"answered in {V1}beta1"),
        (plugin(printing(token="t"), apiVersion="v1"), 'apiVersion "v1"'),
        (plugin(printing(token="t"), interactiveMode="Always"), "needs a terminal"),
        (plugin(printing()), "neither a token nor a certificate"),
        (plugin(printing(clientKeyData="the-credential")), "not both"),
        (plugin(printing(token="t", expirationTimestamp="soon")), "RFC 3339"),
    ],
)
def test_a_plugin_that_fails_says_how(user, words):
    with pytest.raises(BringupError) as raised:
        credentials(user).current(within(60))
    assert raised.value.reason is Reason.CREDENTIAL_PLUGIN_FAILED
    assert words in raised.value.message
    assert "the-credential" not in raised.value.message


def test_a_plugin_is_killed_at_the_deadline_with_what_it_started(monkeypatch, tmp_path):
    monkeypatch.setattr(budgets, "GRACE_SECONDS", 0)
    os.mkfifo(tmp_path / "alive")
    with open(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb") as alive:
        script = f"exec 3>{tmp_path}/alive; echo Open the login page >&2; sleep 60 & wait"
        with pytest.raises(BringupError, match="did not answer in time, and said: Open the login page"):
            credentials(plugin(script)).current(within(0))
        assert select.select([alive], [], [], 20)[0], "the plugin's child still holds the pipe open"


def test_a_plugin_may_leave_a_program_running():
    # The program runs until we close its output.
    script = f"(while echo >&2; do sleep 0.5; done) & {printing(token='t')}"
    assert credentials(plugin(script)).current(within(20)).header == "Bearer t"


def test_a_token_file_wins_over_a_token_and_is_read_again_once_rejected(tmp_path):
    file, deadline = tmp_path / "token", within(60)
    source = credentials({"token": "inline", "tokenFile": str(file)})
    seen = []
    for content in (None, "first\n", "", "second"):
        if content is not None:
            file.write_text(content)
        credential = source.current(deadline)
        seen.append(credential.header)
        assert source.renew(credential, deadline)
    assert seen == ["Bearer inline", "Bearer first", "Bearer first", "Bearer second"]


def test_requests_that_are_rejected_together_renew_the_credential_once(tmp_path):
    source = credentials(plugin(f"printf x >> {tmp_path}/calls; {printing(token='same')}"))
    deadline = within(60)
    rejected = source.current(deadline)
    for _ in range(3):
        source.renew(rejected, deadline)
        source.current(deadline)
    assert (tmp_path / "calls").read_text() == "xx"
