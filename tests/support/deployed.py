"""The files in deploy/, run by the real programs."""

import contextlib
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import sfus
import yaml
from internet import PUBLIC, SERVER
from namespace import NO_LINK_LOCAL, new_host

from support.process import missing

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRET = "a shared secret"
VALUES = {
    "OWN_IP": SERVER,
    "PUBLIC_IP": PUBLIC,
    "VOXLINE_TURN_SECRET": SECRET,
    "VOXLINE_API_KEY": "key",
}
CONTAINER, GATEWAY = "172.18.0.2", "172.18.0.1"


def services(**more_values):
    """Compose's services, with their variables filled in."""
    values, text = VALUES | more_values, (DEPLOY / "compose.yaml").read_text()
    text = re.sub(r"\$\{(\w+)(?::[?-](\w*))?\}", lambda name: values.get(name[1], name[2]), text)
    return yaml.safe_load(text)["services"]


SERVICES = services()


def program(name):
    return sfus.find(name) or missing(name)


def shipped(*names):
    """By name, with the paths of their containers made relative."""
    texts = {name: (DEPLOY / name).read_text() for name in names}
    return {
        n: t.replace("/etc/voxline/tls/", "").replace("/run/secrets/", "") for n, t in texts.items()
    }


def command_of(service, name):
    return [
        program(name),
        *(part.replace("/etc/voxline/", "") for part in SERVICES[service]["command"]),
    ]


@contextlib.contextmanager
def coturn(host, **more_values):
    """Debian's coturn, started as in Compose's container on `host`."""
    service = services(**more_values)["coturn"]
    path = os.pathsep.join(str(Path(program(name)).parent) for name in ("turnserver", "nft"))
    with contextlib.ExitStack() as stack:
        shutil.chown(own := stack.enter_context(tempfile.TemporaryDirectory()), "nobody")
        variables = service["environment"] | {"TMPDIR": own, "PATH": f"{path}:{os.defpath}"}
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), "sh"]
        command += [DEPLOY / "coturn/start.sh", f"--pidfile={own}/pid", f"--db={own}/db", "-m1"]
        with stack.enter_context(bridged(host, service["ports"])).entered():
            turn = stack.enter_context(sfus.Program(command, shipped("turnserver.conf"), [3478]))
        yield turn


@contextlib.contextmanager
def bridged(host, ports):
    """A container's own network, whose `ports` are published on `host` as Docker does it."""
    published = [re.fullmatch(r"(\d+):(\d+)/(\w+)", one).groups() for one in ports]
    rules = [
        f"{kind} dport {outer} dnat to {CONTAINER}:{inner};" for outer, inner, kind in published
    ]
    chain = f"type nat hook prerouting priority -100; {' '.join(rules)}"
    with new_host() as container:
        peer = f"peer name eth netns /proc/{os.getpid()}/fd/{container.fd}"
        host.ip(f"link add docker type veth {peer}")
        for side, link, address in (host, "docker", GATEWAY), (container, "eth", CONTAINER):
            side.ip(f"link set {link} {NO_LINK_LOCAL}", f"address add {address}/24 dev {link}")
            side.ip(f"link set {link} up")
        container.ip(f"route add default via {GATEWAY}")
        host.run(["sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"])
        host.run(["nft", "-f", "-"], f"table ip docker {{ chain published {{ {chain} }}; }}")
        yield container


def certificate(folder, address):
    """Its two files, and a context that trusts it."""
    cert, key = folder / "fullchain.pem", folder / "privkey.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    names = ["-addext", f"subjectAltName=IP:{address}", "-out", cert, "-keyout", key]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    return cert, key, ssl.create_default_context(cafile=cert)
