#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_deploy_info
short_description: Report whether an operator is ready and runs the wanted version
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Looks at the Deployments of an operator that M(bringup.operators.operator_deploy) or another tool installed. It
    neither writes nor waits.
  - With no option it returns only the cluster's versions and UID.
options:
  name:
    description: The name given to M(bringup.operators.operator_deploy). Its inventory says which Deployments to look
      at.
    type: str
  namespace:
    description: The namespace. Without O(name) and O(deployments), all its Deployments are looked at.
    type: str
  deployments:
    description: The Deployments to look at.
    type: list
    elements: str
  version:
    description: The version that each Deployment's C(version) label and the operator image of each current pod must
      have. It is an image tag, or a digest.
    type: raw
  container:
    description: The operator's container. Left out, it is the pod's default container, else one named C(manager),
      C(operator) or after the Deployment, else any.
    type: str
extends_documentation_fragment:
  - bringup.operators.connection
"""

EXAMPLES = r"""
- name: Is the operator ready, and on this version?
  bringup.operators.operator_deploy_info:
    name: watcher
    namespace: watcher-system
    version: "1.4.0"
  register: watcher

- name: Read the cluster's versions for templates
  bringup.operators.operator_deploy_info:
  register: cluster
"""

RETURN = r"""
installed:
  description: Whether any of the Deployments exists.
  returned: success
  type: bool
ready:
  description: Whether there are Deployments, and all have rolled out.
  returned: success
  type: bool
version_matches:
  description: Whether all of them run O(version); null without it.
  returned: success
  type: bool
deployments:
  description: Each with C(name), C(namespace), C(exists), C(ready), C(reason), C(msg), its C(version) label, its
    pods' C(images), and C(mismatches).
  returned: success
  type: list
  elements: dict
kubernetes_version:
  description: The API server's version, such as C(1.34.3).
  returned: success
  type: str
openshift:
  description: Whether the cluster is OpenShift.
  returned: success
  type: bool
openshift_version:
  description: The last version that OpenShift has fully rolled out; null elsewhere.
  returned: success
  type: str
cluster_uid:
  description: The value for O(expect_cluster_uid).
  returned: success
  type: str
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
from ..module_utils._deploy import info
from ..module_utils._deploy.options import operator_deploy_info


def main() -> None:
    run_task(options.OPERATOR_DEPLOY_INFO, operator_deploy_info, info.run_info)


if __name__ == "__main__":
    main()
