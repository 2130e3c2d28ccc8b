"""Builds the TLS context from a kubeconfig's certificate authority and client certificate."""

from __future__ import annotations

import base64
import ssl
import tempfile

from .._base.errors import BringupError, Reason
from .._base.objects import Object
from .process import folder_in_memory


def context_for(cluster: Object, user: Object, from_plugin: bytes = b"") -> ssl.SSLContext:
    """`from_plugin` is a client certificate with its key, which takes the place of the user's own."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As kubectl does, trust an intermediate that is given as the authority.
    context.verify_flags |= getattr(ssl, "VERIFY_X509_PARTIAL_CHAIN", 0)
    # urllib3 then matches the name itself. Release 1.26 cannot leave that to OpenSSL for an IP address.
    context.check_hostname = False
    if cluster.get("insecure-skip-tls-verify"):
        context.verify_mode = ssl.CERT_NONE
    elif authority := pem(cluster, "certificate-authority"):
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise _certificate_error("The certificate authority (`ca_cert`) holds no PEM certificate.") from None
    else:
        context.load_default_certs()
    if from_plugin:
        _load_client_certificate(context, from_plugin)
    elif certificate := pem(user, "client-certificate"):
        _load_client_certificate(context, certificate + b"\n" + pem(user, "client-key"))
    return context


def context_with(authority: bytes) -> ssl.SSLContext:
    """Trusts the system's authorities, and this one if it is not empty."""
    context = context_for({"certificate-authority-data": base64.b64encode(authority)}, {})
    if authority:
        context.load_default_certs()
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate_and_key: bytes) -> None:
    """Use a client certificate. OpenSSL takes one only from a file, which is gone again before we return."""
    with tempfile.NamedTemporaryFile(dir=folder_in_memory()) as file:
        file.write(certificate_and_key + b"\n")
        file.flush()
        try:
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            raise _certificate_error(
                "The client certificate and key are not an unencrypted PEM pair that matches."
            ) from None


def pem(entry: Object, name: str) -> bytes:
    """What a kubeconfig's entry holds as `NAME-data`, or else in the file that `NAME` points to."""
    try:
        if entry.get(f"{name}-data"):
            return base64.b64decode(entry[f"{name}-data"])
        if not entry.get(name):
            return b""
        with open(entry[name], "rb") as file:
            return file.read()
    except OSError as error:
        path = "the PEM text given in place of a path" if "-----" in entry[name] else entry[name]
        raise _certificate_error(f"Cannot read the {name.replace('-', ' ')} from {path}: {error.strerror}.") from None
    except ValueError:
        raise _certificate_error(f"The kubeconfig's {name}-data is not base64.") from None


def _certificate_error(message: str) -> BringupError:
    return BringupError(Reason.CERTIFICATE_ERROR, message)
