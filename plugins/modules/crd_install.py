#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: crd_install
short_description: Install CRDs, and upgrade them without losing data
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Applies all CRDs at once and waits until they are established. Other objects in the same files follow, webhook
    configurations last.
  - Before the first write it checks the whole set, and refuses an upgrade that would make live objects lose a field
    or become invalid. CRDs in C(apiextensions.k8s.io/v1beta1) are converted.
options:
  crds:
    description: CRDs in a compact form, instead of or besides O(src) and O(definition).
    type: list
    elements: dict
    suboptions:
      group:
        description: The API group.
        type: str
        required: true
      kind:
        description: The kind.
        type: str
        required: true
      plural:
        description: The plural, where English rules get it wrong.
        type: str
      versions:
        description:
          - Names of versions; V(v1alpha1) if left out. The first is the storage version, unless one says otherwise.
          - An entry may be a mapping with C(name), and its own C(served), C(storage), C(deprecated), C(schema),
            C(columns), C(status) or C(scale).
        type: list
        elements: raw
      scope:
        description: Whether the objects live in namespaces.
        type: str
        default: Namespaced
        choices: [Namespaced, Cluster]
      short_names:
        description: Short names for kubectl.
        type: list
        elements: str
      categories:
        description: Categories for kubectl.
        type: list
        elements: str
      schema:
        description: The OpenAPI schema of the whole resource. Left out, any fields are kept.
        type: dict
      columns:
        description: Printer columns, each with C(name), C(json_path) and C(type) (string if left out).
        type: list
        elements: dict
      status:
        description: Whether there is a status subresource.
        type: bool
        default: true
      scale:
        description: V(true) for a scale subresource on C(.spec.replicas) and C(.status.replicas), or a mapping with
          C(spec_replicas_path), C(status_replicas_path) and C(label_selector_path).
        type: raw
      validating_webhooks:
        description: Webhooks for this type, installed once it is served. Each has a C(url) or a C(service), and
          optionally C(name), C(ca_bundle), C(operations) (CREATE and UPDATE) and any other field of a Kubernetes
          webhook.
        type: list
        elements: dict
  namespace:
    description: The namespace for other objects in the files that name none.
    type: str
    default: default
  state:
    description:
      - V(absent) removes the webhooks, then the other objects, then the CRDs. It refuses while a CRD has objects.
      - For V(absent), O(definition) may be entries of an earlier run's RV(changes).
    type: str
    default: present
    choices: [present, absent]
  purge:
    description: With O(state=absent), also delete the CRDs' objects, volume claims, and namespaces that this
      collection created and that hold nothing else.
    type: bool
    default: false
  wait_timeout:
    description: The task's one deadline, in seconds, for all its waits and retries.
    type: int
    default: 300
extends_documentation_fragment:
  - bringup.operators.connection
  - bringup.operators.shared
  - bringup.operators.shared.sources
  - bringup.operators.shared.crd_safety
"""

EXAMPLES = r"""
- name: Install or upgrade all CRDs in a folder
  bringup.operators.crd_install:
    src: crds/

- name: Define a type in a few lines
  bringup.operators.crd_install:
    crds:
      - group: shop.example.com
        kind: Basket
        versions: [v1]
        short_names: [bsk]
  register: installed

- name: Clean up what that task created
  bringup.operators.crd_install:
    definition: "{{ installed.changes | selectattr('action', '==', 'created') }}"
    state: absent
"""

RETURN = r"""
crds:
  description: The names of the CRDs in the input.
  returned: success
  type: list
  elements: str
findings:
  description: Risky changes to existing CRDs, each with C(crd), C(type), C(version), C(field), C(msg) and the number
    of C(objects) that it touches.
  returned: success
  type: list
  elements: dict
migrated:
  description: The CRDs whose objects were rewritten, each with C(crd), C(version) and the number of C(objects).
  returned: success
  type: list
  elements: dict
leftovers:
  description: What was kept, each with C(api_version), C(kind), C(namespace), C(name) and C(why).
  returned: when something is removed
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
from ..module_utils._crd import install
from ..module_utils._crd.options import crd_install


def main() -> None:
    run_task(options.CRD_INSTALL, crd_install, in_two_phases(install.check, install.run))


if __name__ == "__main__":
    main()
