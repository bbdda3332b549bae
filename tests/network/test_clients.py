"""Real clients reach what is approved, unchanged."""

import hashlib
import time

import pytest
from command import slow
from world import ECHO, GREETER, HIGH_HTTP, PUBLIC, PUBLIC_V6, SINK

API = "api.example.test"
FETCHES = {
    "urllib": ("python", "import urllib.request as u; print(u.urlopen('URL').read().decode())"),
    "requests": ("python", "import requests; print(requests.get('URL').text)"),
    "fetch": ("javascript", "fetch('URL').then(r => r.text()).then(console.log)"),
    "curl": ("bash", "curl -sS URL; echo"),
}


def assert_prints(result, text):
    assert (result["stdout"], result["network"]) == (text, []), result
    assert result["status"] == "success", result


def await_items(items):
    deadline = time.monotonic() + slow(5)
    while not items and time.monotonic() < deadline:
        time.sleep(0.01)
    return items


@pytest.mark.parametrize("client", FETCHES)
def test_client_fetches_by_name_and_by_address(run, world, client):
    language, code = FETCHES[client]
    urls = [f"https://{API}", f"http://{API}", f"http://{PUBLIC}", f"http://[{PUBLIC_V6}]:8080"]
    joint = ".then(() => " if client == "fetch" else "\n"
    code = joint.join(code.replace("URL", url) for url in urls) + ")" * 3 * (client == "fetch")
    rules = [f"{API}:80,443", "203.0.113.0/28:80", "[2001:db8::/64]:8000-8100"]
    result = run(code, language, allow=rules)
    assert_prints(result, "".join(f"hello {url.split('/')[2]}\n" for url in urls))
    assert world.server_names == [API]
    assert result["usage"]["connections"] == 4


def test_pip_installs(run):
    result = run(
        "python3 -m pip install -q --disable-pip-version-check --no-compile --target lib "
        "--index-url https://pypi.example.test/simple tiny && "
        "PYTHONPATH=lib python3 -c 'import tiny; print(tiny.ANSWER)'",
        "bash",
        allow="*.example.test:443",
    )
    assert_prints(result, "42\n")


def test_node_resolves_with_its_own_resolver(run):
    code = f"require('dns').resolve4('{API}', (error, found) => console.log(error, found.length))"
    assert_prints(run(code, "javascript", allow=f"{API}:80"), "null 1\n")


def test_raw_sockets_carry_any_protocol(run):
    result = run(
        f"""
print(talk("{API.upper()}.", {GREETER}).strip())
for flags in 0, socket.AI_ADDRCONFIG:
    address = socket.getaddrinfo("{API}", {ECHO}, socket.AF_INET, flags=flags)[0][4]
for first in b"no line end", b"GET key\\r\\n", b"\\x16\\0\\0\\0\\3select", b"\\x16", b"\\n":
    link = socket.create_connection(address)
    link.sendall(first)
    print(link.recv(100) == first, link.getpeername() == address)
link = socket.socket(socket.AF_INET6)
link.connect(("::ffff:" + address[0], {ECHO}))
link.send(b"a\\n"); link.send(b"b", socket.MSG_OOB); link.send(b"c")
print(link.makefile("rb").read(4))
link = socket.socket()
link.sendto(b"fast", socket.MSG_FASTOPEN, address)
print(link.recv(4))
print(talk("six.example.test", {ECHO}, b"six"), talk("in-hosts.test", {ECHO}, b"hosts"))
print(talk("partly-dead.example.test", {ECHO}, b"last"))
""",
        allow=[f"*.example.test:{ECHO},{GREETER}", f"in-hosts.test:{ECHO}"],
        monitor="strict",
    )
    lines = ["220 ready", *["True True"] * 5, r"b'a\nbc'", "b'fast'", "six hosts", "last", ""]
    assert_prints(result, "\n".join(lines))


def test_bulk_data_arrives_whole_and_is_counted(run):
    size = 40 << 20
    result = run(
        f"""
data = b"data\\n" + os.urandom({size} - 5)
link = socket.create_connection(("{API}", {ECHO}))
def send():
    link.sendall(data)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=send).start()
time.sleep(0.2)  # so that every buffer on the way fills up
print(link.makefile("rb").read() == data)
""",
        allow=f"{API}:{ECHO}",
    )
    assert_prints(result, "True\n")
    usage = result["usage"]
    assert (usage["connections"], usage["bytes_sent"], usage["bytes_received"]) == (1, size, size)


def test_one_connection_carries_many_requests_with_bodies(run):
    body = b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n" * 20000
    result = run(
        f"""
import http.client
body = {body[:36]!r} * 20000
link = http.client.HTTPConnection("{API}", {HIGH_HTTP})
for form in body, iter([body[:7], body[7:]]), body:
    link.request("POST", "/", form, {{"Cookie": "c" * 20000}})
    print(link.getresponse().read().decode())
""",
        allow=f"{API}:{HIGH_HTTP}",
    )
    assert_prints(result, f"{hashlib.sha256(body).hexdigest()}\n" * 3)
    assert result["usage"]["connections"] == 1


def test_many_connections_at_once(run):
    result = run(
        f"""
import asyncio
async def one(number):
    reader, writer = await asyncio.open_connection(f"n{{number % 20}}.example.test", {ECHO})
    writer.write(b"%d\\n" % number)
    return int(await reader.readline()), writer
async def main():
    print([n for n, _ in await asyncio.gather(*map(one, range(200)))] == list(range(200)))
asyncio.run(main())
""",
        allow=f"*.example.test:{ECHO}",
    )
    assert_prints(result, "True\n")


def test_last_words_are_delivered_after_the_program_ends(run, world):
    code = f"socket.create_connection(('{API}', {SINK})).sendall(bytes(500000)); os._exit(0)"
    result = run(code, allow=f"{API}:{SINK}")
    assert result["usage"]["bytes_sent"] == 500000
    assert await_items(world.sunk) == [500000]


def test_listed_loopback_port_is_the_hosts(run, world):
    result = run(
        f"print(talk('localhost', {ECHO}, b'v4'), talk('::1', {GREETER}).strip(),"
        f" talk('127.0.0.1', {GREETER}), talk('127.0.0.2', {ECHO}))",
        allow=[f"127.0.0.1:{ECHO}", f"[::1]:{GREETER}"],
    )
    assert_prints(result, "v4 220 ready refused refused\n")
    assert world.reached == ["127.0.0.1", "::1"]


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
def test_program_serves_on_a_port_that_rules_name(run, address):
    result = run(
        f"""
print(talk("{API}", {ECHO}, b"before"), talk("127.0.0.1", {ECHO}, b"host"))
server = socket.create_server(("{address}", {ECHO}))
threading.Thread(target=lambda: server.accept()[0].sendall(b"own")).start()
print(talk("{API}", {ECHO}, b"during"), talk("127.0.0.1", {ECHO}))
""",
        allow=[f"{API}:{ECHO}", f"127.0.0.1:{ECHO}"],
    )
    assert_prints(result, "before host\nduring own\n")


def test_failure_outside_is_explained(run, world):
    result = run(
        f"print(talk('missing.example.test', 80), talk('{API}', 81))",
        allow="*.example.test:80-81",
        monitor="strict",
    )
    assert result["stdout"] == "refused refused\n"
    assert result["network"] == [
        "noted missing.example.test:80 (cannot resolve: Name or service not known)",
        f"noted {API}:81 (cannot connect: Connection refused)",
    ]
    assert set(world.asked) == {"missing.example.test", API}, "no search domain may be added"
