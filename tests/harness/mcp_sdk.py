"""An MCP server with OAuth, on the protocol's official Python SDK, which checks each step of a sign-in.

Its arguments: `sse` for the older transport, `brief` for tokens that last a second, and a port for a service that
registers nobody and has one client, whose sign-in ends at that port. It notes each grant in the file `grants`.
"""

import os
import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
url = origin + ("/sse" if "sse" in sys.argv else "/mcp")
callback_port = next((word for word in sys.argv if word.isdigit()), None)
clients, codes, access, refresh = {}, {}, {}, {}
if callback_port:
    clients["fixed"] = OAuthClientInformationFull(
        client_id="fixed",
        client_secret="the-clients-secret",
        token_endpoint_auth_method="client_secret_basic",
        redirect_uris=[f"http://localhost:{callback_port}/callback"],
        scope="notes",
    )


def note(grant):
    with open("grants", "a") as grants:
        print(grant, file=grants)


def issue(grant, earlier):
    note(grant)
    claims = {"client_id": earlier.client_id, "scopes": earlier.scopes, "resource": earlier.resource}
    token, next_token = "access-" + secrets.token_hex(16), "refresh-" + secrets.token_hex(16)
    access[token] = AccessToken(token=token, **claims)
    refresh[next_token] = RefreshToken(token=next_token, **claims)
    return OAuthToken(access_token=token, refresh_token=next_token, expires_in=1 if "brief" in sys.argv else 3600)


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client):
        clients[client.client_id] = client

    async def authorize(self, client, params):
        if os.path.exists("unwilling"):
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        given = params.model_dump(exclude={"state"})
        codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=time.time() + 600, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=origin)

    async def load_authorization_code(self, client, code):
        return codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return issue("code", codes.pop(code.code))

    async def load_refresh_token(self, client, token):
        return refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return issue("refresh", refresh.pop(token.token))

    async def load_access_token(self, token):
        return access.get(token)

    async def revoke_token(self, token):
        note("revoked")


settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=url,
    validate_token_resource=True,
    required_scopes=["notes"],
    client_registration_options=ClientRegistrationOptions(enabled=not callback_port),
    revocation_options=RevocationOptions(enabled=True),
)
server = MCPServer("notes", auth_server_provider=Provider(), auth=settings, log_level="WARNING")


@server.tool()
def show_token() -> str:
    return f"you sent {get_access_token().token}"


@server.tool()
def expire(for_good: bool = False) -> str:
    access.clear()
    if for_good:
        refresh.clear()
    return "expired"


print(f"at {url} listening", flush=True)
app = server.sse_app() if "sse" in sys.argv else server.streamable_http_app()
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
