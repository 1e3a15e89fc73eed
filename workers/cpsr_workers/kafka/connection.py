"""How to connect to Kafka: the options of every command that does, and the secrets behind them."""

import os
import re
import ssl
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cpsr import CpsrError

_ADDRESS = re.compile(r"([\w.-]+|\[[\w:.%]+\])(:(?P<port>\d{1,5}))?")


class Mechanism(StrEnum):
    """The SASL mechanisms that a client can log in with."""

    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"


def _option(variable: str, meaning: str, *names: str, **more: Any) -> Any:
    return Option(*names, envvar=variable, help=meaning, rich_help_panel="Connection", **more)


@dataclass(frozen=True, kw_only=True)
class Connection:
    """Where the broker is and how to log in. Raises CpsrError if the options do not fit."""

    broker: Annotated[str, _option("CPSR_BROKER", "HOST:PORT, or several with commas.")] = (
        "localhost:9092"
    )
    broker_timeout: Annotated[
        float, _option("CPSR_BROKER_TIMEOUT", "Seconds to wait before exiting.", min=1)
    ] = 60
    tls: Annotated[
        bool, _option("CPSR_TLS", "Encrypt. The other TLS and SASL options imply it.", "--tls")
    ] = False
    tls_ca: Annotated[
        Path | None, _option("CPSR_TLS_CA", "PEM file of the CAs to trust, not the system's.")
    ] = None
    tls_cert: Annotated[
        Path | None, _option("CPSR_TLS_CERT", "PEM file of this client's certificate.")
    ] = None
    tls_key: Annotated[
        Path | None, _option("CPSR_TLS_KEY", "PEM file of its key, if that is apart.")
    ] = None
    tls_key_password_file: Annotated[
        Path | None, _option("CPSR_TLS_KEY_PASSWORD_FILE", "Or set CPSR_TLS_KEY_PASSWORD.")
    ] = None
    sasl_mechanism: Annotated[
        Mechanism | None, _option("CPSR_SASL_MECHANISM", "Log in.", case_sensitive=False)
    ] = None
    sasl_username: Annotated[str | None, _option("CPSR_SASL_USERNAME", "As this user.")] = None
    sasl_password_file: Annotated[
        Path | None, _option("CPSR_SASL_PASSWORD_FILE", "Or set CPSR_SASL_PASSWORD.")
    ] = None
    unencrypted_credentials: Annotated[
        bool,
        _option("CPSR_UNENCRYPTED_CREDENTIALS", "Log in without TLS.", "--unencrypted-credentials"),
    ] = False

    def __post_init__(self) -> None:
        self.client_settings  # noqa: B018 (a wrong option is reported before any slow work)

    @cached_property
    def client_settings(self) -> dict[str, Any]:
        """What every aiokafka client is given."""
        addresses = [address.strip() for address in self.broker.split(",")]
        for address in addresses:
            if not (parts := _ADDRESS.fullmatch(address)) or int(parts["port"] or 0) > 65535:
                # Not quoted, since a URL may hold a password.
                raise CpsrError("--broker takes HOST:PORT, or several with commas")
        return {
            "bootstrap_servers": addresses,
            "client_id": "cpsr",
            # Added partitions are seen only when the metadata is read again.
            "metadata_max_age_ms": 10_000,
            **self.security,
        }

    @cached_property
    def security(self) -> dict[str, Any]:
        """aiokafka's settings for TLS and SASL."""
        login = self._login()
        is_tls = any(
            (self.tls, self.tls_ca, self.tls_cert, self.tls_key, self.tls_key_password_file)
        )
        is_tls |= bool(login) and not self.unencrypted_credentials
        return {
            "security_protocol": ("SASL_" if login else "") + ("SSL" if is_tls else "PLAINTEXT"),
            "ssl_context": self._tls_context() if is_tls else None,
            **login,
        }

    def _login(self) -> dict[str, str]:
        password = _secret("CPSR_SASL_PASSWORD", self.sasl_password_file)
        if self.sasl_mechanism and self.sasl_username and password:
            return {
                "sasl_mechanism": self.sasl_mechanism.value,
                "sasl_plain_username": self.sasl_username,
                "sasl_plain_password": password,
            }
        if self.sasl_mechanism or self.sasl_username or password:
            raise CpsrError(
                "SASL needs --sasl-mechanism, --sasl-username,"
                " and a password in --sasl-password-file or CPSR_SASL_PASSWORD"
            )
        return {}

    def _tls_context(self) -> ssl.SSLContext:
        # No path is quoted, since a variable may have been given the secret in its place.
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
        except OSError as error:
            raise CpsrError(f"cannot read --tls-ca: {error.strerror}") from None
        if self.tls_key and not self.tls_cert:
            raise CpsrError("--tls-key needs --tls-cert")
        if self.tls_cert:
            # Given no password at all, OpenSSL would wait for one at the terminal.
            password = _secret("CPSR_TLS_KEY_PASSWORD", self.tls_key_password_file)
            try:
                context.load_cert_chain(self.tls_cert, self.tls_key, password)
            except OSError as error:
                raise CpsrError(
                    f"cannot load --tls-cert and its key: {error.strerror}; they must be"
                    " a pair of PEM files, and an encrypted key needs its password"
                ) from None
        return context


def _secret(variable: str, file: Path | None) -> str:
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
