#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: olm_catalog
short_description: Add an OLM catalog, and wait until it serves
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description: Applies a CatalogSource, and waits until it is READY and its packages are listed. If it does not get
  there, the failure has its pod's error.
options:
  name:
    description: The CatalogSource's name.
    type: str
    required: true
  namespace:
    description: Its namespace. Left out, it is the global one, C(openshift-marketplace) or else C(olm).
    type: str
  image:
    description: The catalog's index image.
    type: str
  address:
    description: The C(host:port) of a catalog server that runs already, instead of O(image).
    type: str
  display_name:
    description: The name that consoles show.
    type: str
  publisher:
    description: The publisher that consoles show.
    type: str
  priority:
    description: Among catalogs that offer a dependency, OLM prefers the highest.
    type: int
  poll_interval:
    description: How often OLM looks for a newer image, such as V(30m).
    type: str
  secrets:
    description: Pull secrets in the catalog's namespace.
    type: list
    elements: str
  pod_config:
    description: The CatalogSource's C(grpcPodConfig).
    type: dict
  state:
    description: V(absent) deletes the CatalogSource. Operators that came from it keep running.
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
- name: Add a mirrored catalog
  bringup.operators.olm_catalog:
    name: mirror
    image: registry.example.com/olm/index:v4.20
    poll_interval: 30m

- name: Remove a catalog
  bringup.operators.olm_catalog:
    name: mirror
    state: absent
"""

RETURN = r"""
namespace:
  description: The catalog's namespace.
  returned: success
  type: str
packages:
  description: The packages that it offers; empty without waiting, and on a cluster with no package server.
  returned: success
  type: list
  elements: str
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
from ..module_utils._olm.options import olm_catalog
from ..module_utils._olm.v0 import catalog


def main() -> None:
    run_task(options.OLM_CATALOG, olm_catalog, in_two_phases(catalog.check, catalog.run))


if __name__ == "__main__":
    main()
