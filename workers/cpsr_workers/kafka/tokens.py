"""Tokens for SASL/OAUTHBEARER: from an OAuth server, or signed for Amazon MSK.

aiokafka never logs in again on an open connection. A broker that expires sessions hangs up
instead, the client connects anew, and it then asks for a token that is still good.
"""

import asyncio
import logging
import ssl
import threading
import time
from collections.abc import Callable
from urllib.parse import quote_plus

import httpx
import msgspec
from aiokafka.abc import AbstractTokenProvider

from cpsr.errors import needing_extra
from cpsr_workers.kafka.secrets import tls_refusal

# A session ends when its token does, so a token is not used for the last part of its life.
_USED_SHARE = 0.75
_REQUEST_SECONDS = 5
_BUSY_STATUSES = (408, 429)

# Gives a new token, and the seconds for which it is good.
TokenSource = Callable[[], tuple[str, float]]

_log = logging.getLogger(__name__)


class NoTokenError(OSError):
    """No token can be had now. It is an OSError, which aiokafka takes for a failed connection."""


class TokenRefusedError(NoTokenError):
    """No token can be had with these options, however long one waits."""


class RenewedToken(AbstractTokenProvider):  # type: ignore[misc]
    """One token for all of a process's connections, replaced before it expires."""

    def __init__(self, source: TokenSource, extensions: dict[str, str]) -> None:
        self._source, self._extensions = source, extensions
        self._lock = threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0
        self.problem: str | None = None  # why the last try gave no token

    async def token(self) -> str:
        """A token that has not expired. Raises NoTokenError."""
        return await asyncio.to_thread(self._current)

    def extensions(self) -> dict[str, str]:
        """What the broker is sent beside the token."""
        return self._extensions

    def _current(self) -> str:
        with self._lock:
            # The wall clock, since tokens also age while a machine is suspended.
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token, seconds = self._source()
                    self._renew_at, self._expires_at = now + _USED_SHARE * seconds, now + seconds
                    self.problem = None
                except NoTokenError as error:
                    if time.time() >= self._expires_at:
                        self.problem = str(error)
                        raise
                    _log.warning("%s; using the last token until it expires", error)
            return self._token


class _TokenResponse(msgspec.Struct):
    access_token: str
    expires_in: float = 0  # a token of unknown life is used once


def client_credentials(
    url: str, client_id: str, secret: str, scope: str | None, tls: ssl.SSLContext
) -> TokenSource:
    """Tokens from OAuth 2's client credentials grant (RFC 6749, section 4.4)."""
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    login, server = (quote_plus(client_id), quote_plus(secret)), f"the token endpoint {url}"

    def fetch() -> tuple[str, float]:
        try:
            response = httpx.post(url, data=form, auth=login, verify=tls, timeout=_REQUEST_SECONDS)
        except httpx.HTTPError as error:
            if refusal := tls_refusal(error):
                raise TokenRefusedError(f"{server} {refusal}; see --oauth-ca") from None
            raise NoTokenError(f"{server} gave no answer ({type(error).__name__})") from None
        if response.is_server_error or response.status_code in _BUSY_STATUSES:
            raise NoTokenError(f"{server} answered with status {response.status_code}")
        try:
            granted = msgspec.json.decode(response.content, type=_TokenResponse, strict=False)
        except msgspec.DecodeError:
            raise TokenRefusedError(
                f"{server} gave no token (status {response.status_code}); check the URL,"
                " --oauth-client-id, its secret and --oauth-scope"
            ) from None
        return granted.access_token, granted.expires_in

    return fetch


def msk_signer(region: str) -> TokenSource:
    """Tokens that AWS's signer makes from the credentials that any AWS tool would find."""
    with needing_extra("msk", "AWS_MSK_IAM"):
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    def sign() -> tuple[str, float]:
        try:
            token, _ = MSKAuthTokenProvider.generate_auth_token(region)
        except AttributeError:  # the signer does not check that it has found any
            raise NoTokenError("no AWS credentials were found") from None
        except Exception as error:  # each source of credentials has its own error classes
            raise NoTokenError(f"cannot get AWS credentials ({type(error).__name__})") from None
        # A role's credentials can expire before the token does, so each token is used once.
        return token, 0

    return sign
