"""An OAuth token endpoint on loopback, and Apache Kafka set up to check its tokens and MSK's."""

import base64
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus

import trustme
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.helpers.kafka import PASSWORD, Broker, fetch_jars

# With these, nothing looks for real credentials, in a file or at a metadata address.
FAKE_AWS = {
    "AWS_ACCESS_KEY_ID": "AKIAFAKE",
    "AWS_SECRET_ACCESS_KEY": "hunter2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
}
SESSION_MS = 1_500
# MSK's token is a presigned URL. This checks its action, key and region, and not its signature.
_MSK_CHECK = """
import java.util.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;
public class MskCheck implements AuthenticateCallbackHandler {
    public void handle(Callback[] callbacks) {
        if (!(callbacks[0] instanceof OAuthBearerValidatorCallback check)) return;
        String url = new String(Base64.getUrlDecoder().decode(check.tokenValue()));
        long now = System.currentTimeMillis();
        if (url.startsWith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
                && url.contains("X-Amz-Credential=AKIAFAKE") && url.contains("X-Amz-Signature="))
            check.token(new BasicOAuthBearerToken(url, Set.of(), now + 900_000, "admin", now));
        else check.error("invalid_token", null, null);
    }
    public void configure(Map<String, ?> configs, String name, List<AppConfigurationEntry> jaas) {}
    public void close() {}
}
"""


class LoopbackServer:
    """HTTPS on loopback, under a CA of its own. `answer(request, body)` gives a status and body."""

    def __init__(self, folder, answer):
        class Answering(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, body = answer(self, sent)
                self.send_response(status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        ca, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("127.0.0.1").configure_cert(tls)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Answering)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        self.ca_file = folder / f"ca-{self._server.server_port}.pem"
        ca.cert_pem.write_to_path(self.ca_file)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def basic_login(request):
    encoded = request.headers.get("Authorization", "").removeprefix("Basic ")
    return base64.b64decode(encoded).decode().split(":", 1)


class TokenEndpoint(LoopbackServer):
    """Gives the client `admin` signed tokens, whose audience is the scope that it asks for."""

    def __init__(self, folder):
        self.key = RSAKey.generate_key(2048, {"kid": "one", "alg": "RS256", "use": "sig"})
        self.seconds, self.issued, self.is_down = 4, 0, False
        super().__init__(folder, self._answer)

    def _answer(self, request, body):
        form = dict(parse_qsl(body.decode()))
        if self.is_down:
            return 503, b""
        login = list(map(unquote_plus, basic_login(request)))
        if login != ["admin", PASSWORD] or form["grant_type"] != "client_credentials":
            return 401, b'{"error": "invalid_client"}'
        self.issued += 1
        now = int(time.time())
        claims = {"sub": "admin", "aud": form["scope"], "iat": now, "exp": now + 1 + self.seconds}
        token = jwt.encode({"alg": "RS256", "kid": "one"}, claims | {"n": self.issued}, self.key)
        return 200, json.dumps({"access_token": token, "expires_in": self.seconds}).encode()


def token_broker(folder, endpoint):
    """Its listener `SASL` takes the endpoint's tokens and `CLEAR` MSK's. Sessions are short."""
    (folder / "MskCheck.java").write_text(_MSK_CHECK)
    subprocess.run(["javac", "-cp", fetch_jars(), folder / "MskCheck.java"], check=True)
    keys = folder / "keys.json"
    keys.write_text(json.dumps({"keys": [endpoint.key.as_dict(private=False)]}))
    package = "org.apache.kafka.common.security.oauthbearer"
    settings = {
        "connections.max.reauth.ms": SESSION_MS,
        "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
    checks = {"sasl": f"{package}.OAuthBearerValidatorCallbackHandler", "clear": "MskCheck"}
    for listener, check in checks.items():
        own = f"listener.name.{listener}"
        settings[f"{own}.sasl.enabled.mechanisms"] = "OAUTHBEARER"
        settings[f"{own}.oauthbearer.sasl.server.callback.handler.class"] = check
        settings[f"{own}.oauthbearer.sasl.jaas.config"] = (
            f'{package}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="unused";'
        )
    allowed = f"JAVA_TOOL_OPTIONS=-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}"
    return Broker(folder, ["env", allowed], **settings)
