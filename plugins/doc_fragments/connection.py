# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig where the module runs, a list of paths, or the kubeconfig itself.
      - On a local connection, a relative path is also looked for in C(files/), and the file may be encrypted with
        Ansible Vault. The same goes for O(ca_cert), O(client_cert) and O(client_key).
      - Without it or O(host), the module uses C(KUBECONFIG), then a pod's own identity, then C(~/.kube/config).
    type: raw
  context:
    description: The kubeconfig's context to use.
    type: str
  host:
    description: The API server's URL. Together with a credential it replaces any kubeconfig.
    type: str
  api_key:
    description: A bearer token.
    type: str
  validate_certs:
    description: Whether to verify the API server's certificate. Left out, it is verified unless the kubeconfig says
      C(insecure-skip-tls-verify) and O(ca_cert) is not set.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: The path of the certificate authority that signed the API server's certificate.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: The path of a client certificate.
    type: path
    aliases: [cert_file]
  client_key:
    description: The path of the client certificate's key.
    type: path
    aliases: [key_file]
  proxy:
    description: The URL of an HTTP or SOCKS proxy. Left out, the kubeconfig's C(proxy-url) or C(HTTPS_PROXY) applies.
    type: str
  no_proxy:
    description: Hosts, domains and CIDR ranges, separated by commas, that are reached without the proxy.
    type: str
  proxy_headers:
    description: Headers for the proxy.
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the Proxy-Authorization header.
        type: str
      basic_auth:
        description: C(user:password) for the Authorization header.
        type: str
      user_agent:
        description: The User-Agent header.
        type: str
  username:
    description: A user name for basic authentication.
    type: str
  password:
    description: The password for O(username).
    type: str
  persist_config:
    description: Whether to write a token that an OIDC auth provider has refreshed back to the kubeconfig. A Vault
      file is never written.
    type: bool
  impersonate_user:
    description: The user to act as.
    type: str
  impersonate_groups:
    description: The groups to act as.
    type: list
    elements: str
  connect_timeout:
    description:
      - For how many seconds to keep trying an API server that has not answered this task yet, for example because
        it is restarting. A 5xx, as from a load balancer, is retried for this long or for 60 s, whichever is longer.
      - The time counts towards C(wait_timeout), or towards 300 s in a module without that option.
    type: int
    default: 3
  expect_cluster_uid:
    description: Fail before anything else unless this is the UID of the cluster's namespace C(kube-system).
    type: str
  _parcel:
    description: Internal. The action plugin passes the task's files in it.
    type: str
attributes:
  check_mode:
    description: Predicts the changes, and makes none.
    support: full
  diff_mode:
    description: Shows what changes, with secret values hidden.
    support: full
requirements:
  - Python 3.9 or later
  - urllib3 1.26 or 2
  - PyYAML
  - kubernetes 29 to 37, only for a kubeconfig with an C(auth-provider)
notes:
  - Each connection option falls back to the environment variable C(K8S_AUTH_<OPTION>), as in kubernetes.core.
  - The module is in the action group C(group/bringup.operators.all).
"""
