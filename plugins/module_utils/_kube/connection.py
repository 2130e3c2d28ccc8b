"""Where to connect and as whom: a kubeconfig, overridden by the task's options as kubectl's flags override it."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.errors import BringupError, Reason
from .._base.objects import Object, dig, merged
from .._base.options import flag, mapping, number, raw, text, texts
from .._base.text import is_or_are, listing

SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"
DEFAULT_KUBECONFIG = "~/.kube/config"
CONNECT_TIMEOUT = 3  # An address that has never answered is more likely wrong than restarting.
VAULT_HEADER = b"$ANSIBLE_VAULT;"
PEM_FILES = ("ca_cert", "client_cert", "client_key")  # The options that name one.
PEM_FIELDS = ("certificate-authority", "client-certificate", "client-key")
PATH_FIELDS = (*PEM_FIELDS, "tokenFile")

ParseYaml = Callable[[bytes, str], Any]


@dataclass(frozen=True, repr=False)
class ProxyHeaders:
    proxy_basic_auth: str = text("C(user:password) for the Proxy-Authorization header.", no_log=True)
    basic_auth: str = text("C(user:password) for the Authorization header.", no_log=True)
    user_agent: str = text("The User-Agent header.")


@dataclass(frozen=True, repr=False)
class Connection:
    """The connection options, named as in kubernetes.core."""

    kubeconfig: Sequence[str] | Object | None = raw(
        [
            "The path of a kubeconfig where the module runs, a list of paths, or the kubeconfig itself.",
            "On a local connection, a relative path is also looked for in C(files/), and the file may be encrypted "
            "with Ansible Vault. The same goes for O(ca_cert), O(client_cert) and O(client_key).",
            "Without it or O(host), the module uses C(KUBECONFIG), then a pod's own identity, then C(~/.kube/config).",
        ]
    )
    context: str = text("The kubeconfig's context to use.")
    host: str = text("The API server's URL. Together with a credential it replaces any kubeconfig.")
    api_key: str = text("A bearer token.", no_log=True)
    validate_certs: bool | None = flag(
        "Whether to verify the API server's certificate. Left out, it is verified unless the kubeconfig says "
        "C(insecure-skip-tls-verify) and O(ca_cert) is not set.",
        nullable=True,
        aliases=["verify_ssl"],
    )
    ca_cert: str = text(
        "The path of the certificate authority that signed the API server's certificate.",
        type="path",
        aliases=["ssl_ca_cert"],
    )
    client_cert: str = text("The path of a client certificate.", type="path", aliases=["cert_file"])
    client_key: str = text("The path of the client certificate's key.", type="path", aliases=["key_file"])
    proxy: str = text(
        "The URL of an HTTP or SOCKS proxy. Left out, the kubeconfig's C(proxy-url) or C(HTTPS_PROXY) applies."
    )
    no_proxy: str | None = text(
        "Hosts, domains and CIDR ranges, separated by commas, that are reached without the proxy.", nullable=True
    )
    proxy_headers: Mapping[str, str] = mapping(
        "Headers for the proxy.", suboptions=ProxyHeaders, apply_defaults=True, parse=lambda given, _name: vars(given)
    )
    username: str = text("A user name for basic authentication.")
    password: str = text("The password for O(username).", no_log=True)
    persist_config: bool | None = flag(
        "Whether to write a token that an OIDC auth provider has refreshed back to the kubeconfig. A Vault file"
        " is never written.",
        nullable=True,
    )
    impersonate_user: str = text("The user to act as.")
    impersonate_groups: Sequence[str] = texts("The groups to act as.")
    connect_timeout: float = number(
        [
            "For how many seconds to keep trying an API server that has not answered this task yet, for example "
            "because it is restarting. A 5xx, as from a load balancer, is retried for this long or for 60 s, "
            "whichever is longer.",
            "The time counts towards C(wait_timeout), or towards 300 s in a module without that option.",
        ],
        default=CONNECT_TIMEOUT,
    )
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)  # The task's environment variables.
    decrypted: Mapping[str, bytes] = field(default_factory=dict)  # The contents of Vault files, by path.
    launch_folder: str = ""  # Where the user ran Ansible, which starts a local module in the playbook's folder.

    @property
    def credential(self) -> Object:
        """The credential among the options, in a kubeconfig's terms."""
        user: Object = {}
        if self.api_key:
            user["token"] = self.api_key.strip().removeprefix("Bearer ")
        elif self.username and self.password:
            user.update(username=self.username, password=self.password)
        if self.client_cert:
            user.update({"client-certificate": self.client_cert, "client-key": self.client_key or self.client_cert})
        return user


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A kubeconfig's `cluster` and `user`, with absolute paths."""

    cluster: Object = field(default_factory=dict)
    user: Object = field(default_factory=dict)
    files: Sequence[str] = ()  # Empty unless the whole kubeconfig can be read from files.
    context: str = ""


def is_kubeconfig_text(value: str) -> bool:
    """Whether the option `kubeconfig` holds YAML or JSON, and not paths."""
    return "\n" in value.strip() or value.lstrip().startswith("{")


def split_paths(value: str) -> list[str]:
    """Paths separated by colons, as in KUBECONFIG."""
    return [path for path in value.split(os.pathsep) if path]


def resolve(options: Connection, parse: ParseYaml) -> Endpoint:
    loaded = _load(options, parse)
    cluster = {
        "server": options.host,
        "certificate-authority": options.ca_cert,
        "insecure-skip-tls-verify": None if options.validate_certs is None else not options.validate_certs,
    }
    cluster = {**loaded.cluster, **{key: value for key, value in cluster.items() if value not in (None, "")}}
    if options.ca_cert:
        cluster.pop("certificate-authority-data", None)
        if options.validate_certs is None:
            cluster.pop("insecure-skip-tls-verify", None)
    if not cluster.get("server"):
        raise _invalid_kubeconfig(f'The cluster of context "{loaded.context}" has no server. Add it, or set `host`.')
    # A credential among the options replaces the loaded one whole, or a client certificate would win over a token.
    impersonation = {key: value for key, value in loaded.user.items() if key.startswith("as")}
    user = {**impersonation, **options.credential} if options.credential else dict(loaded.user)
    for key, value in (("as", options.impersonate_user), ("as-groups", options.impersonate_groups)):
        if value:
            user[key] = value
    files = () if any(file in options.decrypted for file in loaded.files) else loaded.files
    return Endpoint(_with_decrypted(cluster, options), _with_decrypted(user, options), files, loaded.context)


def _with_decrypted(entry: Object, options: Connection) -> Object:
    paths = {key: entry[key] for key in PEM_FIELDS if entry.get(key) in options.decrypted}
    return {**entry, **{f"{key}-data": base64.b64encode(options.decrypted[path]) for key, path in paths.items()}}


def _load(options: Connection, parse: ParseYaml) -> Endpoint:
    if options.host and options.credential:
        return Endpoint()
    if isinstance(options.kubeconfig, dict):
        return _select({"": options.kubeconfig}, options.context)
    if options.kubeconfig:
        paths = list(options.kubeconfig)
    elif options.env.get("KUBECONFIG"):
        paths = split_paths(options.env["KUBECONFIG"])
    elif (
        not options.context
        and options.env.get("KUBERNETES_SERVICE_HOST")
        and os.path.exists(f"{SERVICE_ACCOUNT_DIR}/token")
    ):
        return _in_cluster(options)
    elif options.host and not options.context and not os.path.exists(_expand_home(DEFAULT_KUBECONFIG, options)):
        return Endpoint()
    else:
        paths = [DEFAULT_KUBECONFIG]
    files = [_absolute_path(_expand_home(path, options), options.launch_folder) for path in paths]
    configs = {file: _read(file, options, parse) for file in files if os.path.exists(file)}
    if not configs:
        raise _invalid_kubeconfig(
            f"There is no kubeconfig at {listing(files)}. Set `kubeconfig`, or `host` and `api_key`."
        )
    return _select(configs, options.context)


def _expand_home(path: str, options: Connection) -> str:
    if path.startswith("~/") and options.env.get("HOME"):
        return os.path.join(options.env["HOME"], path[2:])
    return os.path.expanduser(path)


def _absolute_path(path: str, launch_folder: str) -> str:
    return os.path.abspath(path if os.path.exists(path) else os.path.join(launch_folder, path))


def _read(file: str, options: Connection, parse: ParseYaml) -> Object:
    try:
        data = options.decrypted[file] if file in options.decrypted else Path(file).read_bytes()
    except OSError as error:
        raise _invalid_kubeconfig(f"Cannot read the kubeconfig {file}: {error.strerror}.") from None
    if data.startswith(VAULT_HEADER):
        raise _invalid_kubeconfig(
            f"The kubeconfig {file} is a Vault file, which is decrypted only if the option `kubeconfig` names it and "
            "the connection is local. Otherwise set `kubeconfig` to the `file` lookup of a file on the controller."
        )
    try:
        config = parse(data, file) or {}
    except BringupError as error:
        # The parser's message can quote the text.
        cause = f"{file}: once decrypted, it is not valid YAML." if file in options.decrypted else error.message
        raise _invalid_kubeconfig(f"Cannot read the kubeconfig {cause}") from None
    if not isinstance(config, dict):
        raise _invalid_kubeconfig(f"{file} is no kubeconfig: it holds no mapping.")
    return config


def _select(configs: Mapping[str, Object], context: str | None) -> Endpoint:
    """As in kubectl, the first file to define a name or a current context wins."""
    where = listing(file or "the inline kubeconfig" for file in configs)

    def entries(kind: str) -> dict[str, Object]:
        found: dict[str, Object] = {}
        for file, config in configs.items():
            for entry in config.get(f"{kind}s") or []:
                found.setdefault(
                    str(dig(entry, "name")), _with_absolute_paths(dig(entry, kind, default={}), os.path.dirname(file))
                )
        return found

    def named(kind: str, name: object) -> Object:
        known = entries(kind)
        if str(name) not in known:
            raise _invalid_kubeconfig(f'There is no {kind} "{name}" in {where}. Its {is_or_are(kind, sorted(known))}.')
        return known[str(name)]

    name = context or next((c["current-context"] for c in configs.values() if c.get("current-context")), None)
    if not name:
        raise _invalid_kubeconfig(
            f"There is no current context in {where}. Set `context` to one of: {listing(entries('context'))}."
        )
    chosen = named("context", name)
    user = named("user", chosen["user"]) if chosen.get("user") else {}
    return Endpoint(named("cluster", chosen.get("cluster")), user, [file for file in configs if file], str(name))


def _with_absolute_paths(entry: Object, folder: str) -> Object:
    """Paths in a kubeconfig are relative to its own folder."""
    patch: Object = {key: os.path.join(folder, entry[key]) for key in PATH_FIELDS if entry.get(key)}
    if os.sep in dig(entry, "exec", "command", default=""):
        patch["exec"] = {"command": os.path.join(folder, entry["exec"]["command"])}
    return dict(merged(entry, patch))


def _in_cluster(options: Connection) -> Endpoint:
    host, port = options.env["KUBERNETES_SERVICE_HOST"], options.env.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": f"{SERVICE_ACCOUNT_DIR}/ca.crt"}
    return Endpoint(cluster, {"tokenFile": f"{SERVICE_ACCOUNT_DIR}/token"})


def _invalid_kubeconfig(message: str) -> BringupError:
    return BringupError(Reason.INVALID_KUBECONFIG, message)
