#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: olm_operator_info
short_description: Report on OLM operators and on what the catalogs offer
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description: Reads the version, health and pending upgrade of one or all operators, with the same diagnosis as
  M(bringup.operators.olm_operator). It neither writes nor waits.
options:
  name:
    description: A package. Left out, all operators are reported, and no offers.
    type: str
  namespace:
    description: Look only in this namespace.
    type: str
extends_documentation_fragment:
  - bringup.operators.connection
"""

EXAMPLES = r"""
- name: Look at all operators
  bringup.operators.olm_operator_info:
  register: everything

- name: See which versions of a package there are
  bringup.operators.olm_operator_info:
    name: greeter
  register: greeter
"""

RETURN = r"""
olm_installed:
  description: Whether the cluster has OLM.
  returned: success
  type: bool
operators:
  description: Each with C(name), C(namespace), C(subscription), C(channel), C(source), C(source_namespace),
    C(approval), C(csv), C(version), C(phase), C(pending_upgrade), C(healthy), C(health), C(reason) and C(msg).
    C(health) is healthy, blocked (it runs, but OLM could not upgrade it), progressing or failed, as of this moment.
  returned: success
  type: list
  elements: dict
packages:
  description: An entry for each catalog that offers O(name), with C(source), C(source_namespace), C(default_channel)
    and C(channels). A channel has C(name), C(head), C(csv), C(install_modes) and C(versions), the oldest first.
  returned: success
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
"""

# Mitogen runs this file as a Python module only if it has the words "from ansible.module_utils." in it.
from ..module_utils._ansible import options
from ..module_utils._ansible.execute import run_task
from ..module_utils._olm.options import olm_operator_info
from ..module_utils._olm.v0 import info


def main() -> None:
    run_task(options.OLM_OPERATOR_INFO, olm_operator_info, info.run)


if __name__ == "__main__":
    main()
