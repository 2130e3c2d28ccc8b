#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_condition_env
short_description: Give an operator its OperatorCondition
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Ensures an OperatorCondition, a Role and RoleBinding that let the operator update it, and
    C(OPERATOR_CONDITION_NAME) in every container of its Deployments.
  - It needs only the OperatorCondition CRD. On an operator that OLM manages, it changes nothing but O(overrides).
options:
  name:
    description: The condition's name, which under OLM is the CSV's.
    type: str
    required: true
  namespace:
    description: The operator's namespace.
    type: str
    required: true
  service_accounts:
    description: The service accounts that may update the condition. Left out, the present ones stay.
    type: list
    elements: str
  deployments:
    description: The Deployments that get the variable. Left out, the present ones stay.
    type: list
    elements: str
  require_csv_owner:
    description: Touch only Deployments that are owned by the CSV of the condition's name. V(false) also takes those
      that no CSV owns.
    type: bool
    default: true
  overrides:
    description: Conditions that outrank the operator's own, each with C(status) and optionally C(type) (Upgradeable),
      C(reason) and C(message). V([]) clears them, and left out they stay.
    type: list
    elements: dict
  state:
    description: V(absent) removes the variable, the Role, the RoleBinding and the condition, unless OLM manages them.
    type: str
    default: present
    choices: [present, absent]
  wait_timeout:
    description: The task's one deadline, in seconds, for all its waits and retries.
    type: int
    default: 600
extends_documentation_fragment:
  - bringup.operators.connection
  - bringup.operators.shared
  - bringup.operators.shared.grace
"""

EXAMPLES = r"""
- name: Give an operator outside OLM a condition
  bringup.operators.operator_condition_env:
    name: watcher.v1.4.0
    namespace: watcher-system
    service_accounts: [watcher]
    deployments: [watcher]
    require_csv_owner: false

- name: Release an upgrade that the running operator holds back
  bringup.operators.operator_condition_env:
    name: greeter.v1.1.0
    namespace: greetings
    overrides:
      - {type: Upgradeable, status: "True", reason: ApprovedByAdmin}
"""

RETURN = r"""
namespace:
  description: The namespace.
  returned: success
  type: str
deployments:
  description: The Deployments that have the variable.
  returned: success
  type: list
  elements: str
skipped:
  description:
    - The Deployments that were left alone, each with C(name) and C(cause). Each is also a warning.
    - While this is not empty, Ansible shows the task as skipped and notifies no handler, even if C(changed) is true.
  returned: success
  type: list
  elements: dict
changes:
  description: What was done, each with C(action) (created, updated or deleted), C(api_version), C(kind), C(namespace)
    and C(name).
  returned: always
  type: list
  elements: dict
timeline:
  description: The progress lines, each with C(elapsed), C(msg) and, in a stack, C(item).
  returned: always
  type: list
  elements: dict
server:
  description: The API server's URL.
  returned: always
  type: str
elapsed:
  description: How many seconds the module ran.
  returned: always
  type: float
unverified:
  description: What could not be checked.
  returned: always
  type: list
  elements: str
reason:
  description: A stable code for the cause. The troubleshooting page lists them all.
  returned: failure
  type: str
problems:
  description: Every problem that was found, each with C(reason) and C(msg).
  returned: failure
  type: list
  elements: dict
"""

# Mitogen runs this file as a Python module only if it has the words "from ansible.module_utils." in it.
from ..module_utils._ansible import options
from ..module_utils._ansible.execute import in_two_phases, run_task
from ..module_utils._condition import kind
from ..module_utils._olm.options import operator_condition_env


def main() -> None:
    run_task(options.OPERATOR_CONDITION_ENV, operator_condition_env, in_two_phases(kind.check, kind.run))


if __name__ == "__main__":
    main()
