"""Secrets, certificates and service URLs, read so that no error message can quote a secret."""

import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from cpsr import CpsrError


def read_secret(variable: str, file: Path | None) -> str:
    """The secret in `file`, or else in the environment variable; empty if there is none."""
    if file is None:
        return os.environ.get(variable, "").rstrip("\r\n")
    option = f"--{variable.removeprefix('CPSR_').lower().replace('_', '-')}-file"
    if os.environ.get(variable):
        raise CpsrError(f"give {variable} or {option}, not both")
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\n")
    except OSError as error:
        raise CpsrError(f"cannot read {option}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CpsrError(f"cannot read {option}: it is not UTF-8") from None


def tls_context(
    prefix: str,
    ca: Path | None,
    cert: Path | None = None,
    key: Path | None = None,
    password: str = "",
) -> ssl.SSLContext:
    """A client's TLS settings, from the options `PREFIX-ca`, `PREFIX-cert` and `PREFIX-key`."""
    # No path is quoted, since a variable may have been given the secret in its place.
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise CpsrError(f"cannot read {prefix}-ca: {error.strerror}") from None
    if key and not cert:
        raise CpsrError(f"{prefix}-key needs {prefix}-cert")
    if cert:
        try:
            # Given no password at all, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(cert, key, password)
        except OSError as error:
            raise CpsrError(
                f"cannot load {prefix}-cert and its key: {error.strerror}; they must be"
                " a pair of PEM files, and an encrypted key needs its password"
            ) from None
    return context


def check_url(option: str, url: str, must_encrypt: bool) -> None:
    """Raises CpsrError unless `url` is safe to log, and is HTTPS if it `must_encrypt` a login."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in parts.netloc:
        raise CpsrError(f"{option} takes an http:// or https:// URL, with no login in it")
    if must_encrypt and parts.scheme == "http":
        raise CpsrError(
            f"{option} is not https://, and a login without TLS needs --unencrypted-credentials"
        )


def tls_refusal(error: BaseException | None) -> str | None:
    """Why TLS failed, if that is what lies behind an HTTP client's error. Waiting cannot help."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that cannot be trusted ({error.verify_message.rstrip('.')})"
    # Its other subclasses stand for a connection that was cut.
    return f"failed the TLS handshake ({error.reason})" if type(error) is ssl.SSLError else None
