"""Appends each task's result to the file that RESULTS_LOG names, beside Ansible's ordinary output."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "results_log"

    def _log(self, outcome, status):
        if os.environ.get("RESULTS_LOG"):
            result = {**outcome._result, "failed": status == "failed"}
            entry = {"host": outcome._host.get_name(), "status": status, "result": result}
            with open(os.environ["RESULTS_LOG"], "a") as log:
                log.write(json.dumps(entry, default=str) + "\n")

    def v2_runner_on_ok(self, result):
        self._log(result, "ok")

    def v2_runner_on_skipped(self, result):
        self._log(result, "skipped")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._log(result, "failed")
