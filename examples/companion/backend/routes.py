"""The site's own routes. Each learns who the user is from the session cookie, and nothing else."""

import asyncio
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from .accounts import SESSION_SECONDS, Accounts, User, session_id_of
from .characters import CHARACTERS
from .errors import RequestError
from .live_calls import LiveCalls
from .memory import Memory
from .voice import API_KEY, VoiceServer

PAGE = Path(__file__).parent.parent / "page"
COOKIE = "companion_session"
TIMEOUT_SECONDS = 10

ACCOUNTS = web.AppKey("accounts", Accounts)
MEMORY = web.AppKey("memory", Memory)
LIVE_CALLS = web.AppKey("live_calls", LiveCalls)

routes = web.RouteTableDef()


def create_site(accounts: Accounts, memory: Memory, api_key: str) -> web.Application:
    app = web.Application(middlewares=[guard], client_max_size=128 * 1024)
    app[ACCOUNTS], app[MEMORY], app[API_KEY] = accounts, memory, api_key
    app[LIVE_CALLS] = LiveCalls(accounts)
    app.add_routes([*routes, web.static("/page", PAGE)])
    app.on_response_prepare.append(add_headers)
    return app


@routes.get("/")
async def page(request: web.Request) -> web.FileResponse:
    return web.FileResponse(PAGE / "index.html")


@routes.get("/api/characters")
async def characters(request: web.Request) -> web.Response:
    return web.json_response(
        [{"id": key, "name": one.name, "tagline": one.tagline} for key, one in CHARACTERS.items()]
    )


@routes.post("/api/users")
async def sign_up(request: web.Request) -> web.Response:
    return with_cookie(request, await request.app[ACCOUNTS].sign_up(*await credentials_of(request)))


@routes.post("/api/session")
async def sign_in(request: web.Request) -> web.Response:
    return with_cookie(request, await request.app[ACCOUNTS].sign_in(*await credentials_of(request)))


@routes.get("/api/session")
async def session(request: web.Request) -> web.Response:
    user = await request.app[ACCOUNTS].user_of(request.cookies.get(COOKIE, ""))
    return web.json_response({"name": user and user.name})


@routes.delete("/api/session")
async def sign_out(request: web.Request) -> web.Response:
    voice, token = VoiceServer(request), request.cookies.get(COOKIE, "")
    await request.app[ACCOUNTS].sign_out(token)
    calls = request.app[LIVE_CALLS].find(session_id=session_id_of(token))
    await voice.end_calls(calls)
    response = web.json_response({})
    response.del_cookie(COOKIE)
    return response


@routes.get("/api/characters/{character}/memory")
async def recall(request: web.Request) -> web.Response:
    user = await user_of(request)
    return web.json_response(await request.app[MEMORY].recall(user.id, character_of(request)))


@routes.delete("/api/characters/{character}/memory")
async def forget(request: web.Request) -> web.Response:
    """Erase the memory, and then end each call that may have read it."""
    voice, user, character = VoiceServer(request), await user_of(request), character_of(request)
    await request.app[MEMORY].forget(user.id, character)
    calls = request.app[LIVE_CALLS].find(user_id=user.id, character=character)
    for call in calls:
        call.send({"forgotten": True})
    await voice.end_calls(calls)
    return web.json_response({})


@routes.post("/api/characters/{character}/calls")
async def new_call(request: web.Request) -> web.Response:
    """Get the page a client secret, whose metadata tells the agent who is calling whom."""
    voice, user = VoiceServer(request), await user_of(request)
    metadata = {
        "user_id": user.id,
        "user_name": user.name,
        "character": character_of(request),
        "session_id": session_id_of(request.cookies[COOKIE]),
    }
    return web.json_response({"key": await voice.client_secret(metadata)})


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse requests that another site's page makes, and turn a RequestError into JSON."""
    # A browser lets another site send JSON or a DELETE only if we allow it, and we never do.
    is_api_post = request.method == "POST" and request.path.startswith("/api/")
    if is_api_post and request.content_type != "application/json":
        return error(415, "Send JSON.")
    try:
        return await handler(request)
    except RequestError as refusal:
        return error(refusal.status, str(refusal))


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
    response.headers.setdefault("Cache-Control", "no-store")


async def user_of(request: web.Request) -> User:
    if not (user := await request.app[ACCOUNTS].user_of(request.cookies.get(COOKIE, ""))):
        raise RequestError(401, "Please sign in first.")
    return user


def character_of(request: web.Request) -> str:
    if (character := request.match_info["character"]) not in CHARACTERS:
        raise RequestError(404, "There is no such character.")
    return character


async def credentials_of(request: web.Request) -> tuple[str, str]:
    try:
        body = await asyncio.wait_for(request.json(), TIMEOUT_SECONDS)
    except (ValueError, LookupError, RecursionError, TimeoutError):
        body = None
    match body:
        case {"name": str(name), "password": str(password)}:
            return name, password
    raise RequestError(400, "Send a name and a password.")


def with_cookie(request: web.Request, token: str) -> web.Response:
    response = web.json_response({})
    # Behind a proxy, only the page's origin shows that the browser is using HTTPS.
    is_https = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, token, max_age=SESSION_SECONDS, httponly=True, samesite="Strict", secure=is_https
    )
    return response


def error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)
