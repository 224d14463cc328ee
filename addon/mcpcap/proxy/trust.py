"""Which certificate authorities are trusted: by the proxy, and by a client under `mcpcap run`."""

import hashlib
import logging
import os
import re
import ssl
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import certifi  # Comes with mitmproxy, and holds the only roots that it trusts by itself.
from mitmproxy import ctx

from mcpcap.proxy.folders import CA_FILE, ca_folder, writable_confdir

logger = logging.getLogger("mcpcap")

# Each names a bundle for some runtime: OpenSSL and Go, Node, Codex, requests, curl, git.
BUNDLE_VARIABLES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
)
# A Python from conda or uv has its own OpenSSL, which doesn't know where the system keeps them.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
# Only these blocks are copied: a user's file may also hold a private key.
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")


def trust_inherited_roots() -> None:
    """Makes a server behind a private CA, which worked for the client directly, work through the proxy."""
    chosen = ctx.options.ssl_verify_upstream_trusted_ca
    # mitmweb saves options, so a bundle of ours may come back as if the user had chosen it.
    is_users_choice = bool(chosen) and Path(chosen).parent != _folder()
    if is_users_choice or ctx.options.ssl_verify_upstream_trusted_confdir:
        return
    try:
        ctx.options.ssl_verify_upstream_trusted_ca = str(save_bundle(roots(os.environ)))
    except OSError as error:
        logger.warning("mcpcap: only public CAs are trusted, since the bundle can't be written: %s", error)


def client_bundle() -> Path:
    """All that the proxy trusts, and the proxy's own CA."""
    own = ca_folder() / CA_FILE
    return save_bundle(roots(os.environ) + _certificates(own))


def roots(environ: Mapping[str, str]) -> list[bytes]:
    """The system's roots, and those that the environment names, each once, in PEM."""
    found = dict.fromkeys(_certificates(Path(certifi.where())))
    if sys.platform == "win32":
        for der in ssl.create_default_context().get_ca_certs(binary_form=True):
            found[ssl.DER_cert_to_PEM_cert(der).strip().encode()] = None
    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path, source in dict(_bundles(environ)).items():
        try:
            certificates = _certificates(path)
            is_known = bool(certificates) and all(certificate in found for certificate in certificates)
            if not is_known:
                # This raises for a bad file. One broken certificate would make OpenSSL refuse our whole bundle.
                checker.load_verify_locations(path)
        except OSError as error:
            cause = "not a bundle of PEM certificates" if isinstance(error, ssl.SSLError) else error.strerror
            logger.warning("mcpcap: skipped %s, from %s: %s", path, source, cause)
        else:
            found.update(dict.fromkeys(certificates))
    return list(found)


def save_bundle(certificates: list[bytes]) -> Path:
    """Named by its content, so that processes with different environments can share the folder."""
    content = b"\n".join(certificates) + b"\n"
    path = _folder() / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(path)
    return path


def _folder() -> Path:
    return writable_confdir() / "mcpcap" / "trust"


def _bundles(environ: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    """Each file that may hold roots, and who names it."""
    default = ssl.get_default_verify_paths()
    for name in (default.openssl_cafile, *_SYSTEM_BUNDLES):
        if os.path.isfile(name):
            yield Path(name), "the system"
    for folder in filter(None, environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        # OpenSSL reads only the files that are named by a hash.
        for path in sorted(Path(folder).glob("????????.[0-9]")):
            yield path, "SSL_CERT_DIR"
    for variable in BUNDLE_VARIABLES:
        if environ.get(variable):
            yield Path(os.path.expanduser(environ[variable])), variable


def _certificates(path: Path) -> list[bytes]:
    return [match[0].replace(b"\r", b"") for match in _CERTIFICATE.finditer(path.read_bytes())]
