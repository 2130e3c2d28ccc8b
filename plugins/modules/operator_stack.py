#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_stack
short_description: Bring up catalogs, CRDs and operators as one dependency graph
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Runs the other modules' flows as items of a graph. Each item starts the moment that its own needs are ready, and a
    failed item stops only its dependants.
  - One preflight reports all problems together before any write. An item with needs has its cluster checks when its
    turn comes.
options:
  items:
    description:
      - Each item has a C(name), optionally C(needs) (names of items), and exactly one of C(olm_catalog),
        C(crd_install), C(olm_operator), C(operator_deploy) and C(operator_condition_env), with that module's options
        less those for the connection.
      - An operator that could come from a catalog in the stack needs it without saying so.
    type: list
    elements: dict
    required: true
  state:
    description:
      - V(absent) removes all items in reverse order. Each item's own C(purge) decides about its data.
      - V(inspected) changes nothing and fails for no item. It reports each item's drift, health and pending upgrade.
    type: str
    default: present
    choices: [present, inspected, absent]
  parallelism:
    description: How many items run at once.
    type: int
    default: 10
  wait_timeout:
    description: The deadline, in seconds from its own start, for each item that has no C(wait_timeout).
    type: int
extends_documentation_fragment:
  - bringup.operators.connection
"""

EXAMPLES = r"""
- name: Bring up a graph
  bringup.operators.operator_stack:
    items:
      - name: types
        crd_install: {src: crds/}
      - name: ledger
        olm_operator: {name: ledger}
      - name: watcher
        needs: [types, ledger]
        operator_deploy: {name: watcher, namespace: watcher-system, src: deploy/}
"""

RETURN = r"""
report:
  description: A row for each item, with C(name), C(status) (ok, changed, failed or skipped), C(version), C(elapsed),
    C(reason), C(msg), C(module), C(needs), C(started), C(healthy) and C(pending_upgrade).
  returned: always
  type: list
  elements: dict
critical_path:
  description: The chain of items that decided how long the run took.
  returned: always
  type: list
  elements: str
item_results:
  description: By item name, the values that the item's module returns of its own, and its C(changes).
  returned: always
  type: dict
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
from ..module_utils._ansible.execute import run_task
from ..module_utils._stack import stack
from ..module_utils._stack.options import operator_stack


def main() -> None:
    run_task(options.OPERATOR_STACK, operator_stack, stack.run)


if __name__ == "__main__":
    main()
