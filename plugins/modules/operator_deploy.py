#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_deploy
short_description: Deploy, restart or remove an operator that ships as manifests
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Checks a set of manifests whole, applies it in dependency order, and waits until it has rolled out.
  - A change to a ConfigMap or Secret in the set rolls the workloads that use it. CRDs get the checks of
    M(bringup.operators.crd_install).
options:
  name:
    description: Names this deployment, and the inventory that records its objects.
    type: str
    required: true
  namespace:
    description: The namespace for the inventory and for objects that name none; created if missing.
    type: str
    default: default
  state:
    description: V(restarted) rolls Deployments. V(absent) removes, in reverse order, the objects in the manifests and
      those in the inventory that this collection created.
    type: str
    default: present
    choices: [present, restarted, absent]
  version:
    description: The version that each Deployment's C(version) label and the operator image of each current pod must
      have. It is an image tag, or a digest.
    type: raw
  container:
    description: The operator's container. Left out, it is the pod's default container, else one named C(manager),
      C(operator) or after the Deployment, else any.
    type: str
  deployments:
    description: The Deployments that O(state=restarted) rolls; all in the inventory if left out.
    type: list
    elements: str
  exclude:
    description: Objects of the manifests to leave out. A kind alone picks all of that kind. O(prune) deletes them,
      and O(state=absent) keeps them.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
        type: str
      kind:
        description: The kind.
        type: str
        required: true
      namespace:
        description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
        type: str
      name:
        description: The name.
        type: str
      selector:
        description: A label selector in place of a name, as text or as a mapping of labels.
        type: raw
  create_only:
    description: Objects of the manifests that are created if missing, and otherwise left alone.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
        type: str
      kind:
        description: The kind.
        type: str
        required: true
      namespace:
        description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
        type: str
      name:
        description: The name.
        type: str
      selector:
        description: A label selector in place of a name, as text or as a mapping of labels.
        type: raw
  owners:
    description: Controller references to set, each once its owner exists.
    type: list
    elements: dict
    suboptions:
      owned:
        description: The objects that get the reference.
        type: dict
        required: true
        suboptions:
          api_version:
            description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
            type: str
          kind:
            description: The kind.
            type: str
            required: true
          namespace:
            description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
            type: str
          name:
            description: The name.
            type: str
          selector:
            description: A label selector in place of a name, as text or as a mapping of labels.
            type: raw
      owner:
        description: Their owner.
        type: dict
        required: true
        suboptions:
          api_version:
            description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
            type: str
          kind:
            description: The kind.
            type: str
            required: true
          namespace:
            description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
            type: str
          name:
            description: The name.
            type: str
          selector:
            description: A label selector in place of a name, as text or as a mapping of labels.
            type: raw
  prune:
    description: Once the set is ready, delete what an earlier run created and this one does not list. An empty
      file in O(src) is then an error.
    type: bool
    default: false
  purge:
    description: Let O(prune) and O(state=absent) delete CRDs with their objects, volumes, volume claims, and
      namespaces that this collection created and that hold nothing else.
    type: bool
    default: false
  wait_timeout:
    description: The task's one deadline, in seconds, for all its waits and retries.
    type: int
    default: 600
extends_documentation_fragment:
  - bringup.operators.connection
  - bringup.operators.shared
  - bringup.operators.shared.sources
  - bringup.operators.shared.crd_safety
  - bringup.operators.shared.grace
  - bringup.operators.shared.readiness
"""

EXAMPLES = r"""
- name: Deploy an operator, and remove what its manifests no longer list
  bringup.operators.operator_deploy:
    name: watcher
    namespace: watcher-system
    src: deploy/
    prune: true

- name: Restart it
  bringup.operators.operator_deploy:
    name: watcher
    namespace: watcher-system
    state: restarted

- name: Only label the nodes
  bringup.operators.operator_deploy:
    name: storage-nodes
    patches:
      - kind: Node
        selector: node-role.kubernetes.io/worker
        patch: {metadata: {labels: {example.com/storage: "true"}}}
"""

RETURN = r"""
namespace:
  description: The namespace of the inventory.
  returned: unless restarted
  type: str
version:
  description: The version that was verified; null without O(version).
  returned: when the state is present
  type: str
findings:
  description: Risky changes to existing CRDs, each with C(crd), C(type), C(version), C(field), C(msg) and the number
    of C(objects) that it touches.
  returned: when the state is present
  type: list
  elements: dict
migrated:
  description: The CRDs whose objects were rewritten, each with C(crd), C(version) and the number of C(objects).
  returned: when the state is present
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
from ..module_utils._deploy import kind
from ..module_utils._deploy.options import operator_deploy


def main() -> None:
    run_task(options.OPERATOR_DEPLOY, operator_deploy, in_two_phases(kind.check, kind.run))


if __name__ == "__main__":
    main()
