"""A bug must say where it is, and nothing of the data that it met."""

import json
import subprocess
import sys

import pytest

from tests.support.runner import ROOT

MODULE = """
import threading
from plugins.module_utils._ansible.ending import result_of
from plugins.module_utils._ansible.module import Module
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._base.errors import BringupError, Problems, Reason, unexpected

module = Module({"text": {}})

def faulty():
    return {}[module.params["text"]]

def in_an_item():
    problems = Problems()
    problems.add(BringupError(Reason.TIMEOUT, "Another item failed."))
    try:
        faulty()
    except KeyError as error:
        problems.add(unexpected(error), "item: ")
    problems.raise_any()

def in_a_thread():
    thread = threading.Thread(target=faulty)
    thread.start()
    thread.join()
    raise BringupError(Reason.TIMEOUT, "Gave up.")

module.finish(lambda: result_of(%s, Secrets()))
"""


@pytest.mark.parametrize("arguments", ["faulty, dict", "in_an_item, dict", "in_a_thread, dict", "dict, faulty"])
def test_an_unexpected_error_returns_its_traceback_without_its_text(arguments):
    given = json.dumps({"ANSIBLE_MODULE_ARGS": {"text": "xq7-planted"}})
    command = [sys.executable, "-c", MODULE % arguments]
    done = subprocess.run(command, input=given, cwd=ROOT, capture_output=True, text=True, check=False)
    assert json.loads(done.stdout)["exception"].endswith("in faulty\nKeyError")
    assert "xq7" not in done.stdout + done.stderr
