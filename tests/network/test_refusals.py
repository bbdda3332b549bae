"""What is not approved goes nowhere, and is reported. Each probe is shown to work unconfined."""

import socket
import time

import pytest
from command import slow
from world import ECHO, OTHER, PRIVATE, PUBLIC, PUBLIC_V6, RESOLVER, SINK

API = "api.example.test"
with_and_without_rules = pytest.mark.parametrize("rules", [[], [f"{API}:80"]], ids=["none", "some"])


@with_and_without_rules
def test_other_addresses_are_unreachable(run, world, unconfined, rules):
    hosts = [PUBLIC, f"::ffff:{OTHER}", PUBLIC_V6, "127.0.0.1", "::1", "0.0.0.0"]
    probe = f"print(*(talk(host, {ECHO}, b'in') for host in {hosts}))"
    result = run(probe, allow=rules, monitor="report")
    assert (result["stdout"].split(), world.reached) == (["refused"] * 6, [])
    assert result["network"] == [
        f"denied {host}:{ECHO}" for host in (PUBLIC, OTHER, f"[{PUBLIC_V6}]")
    ]
    assert unconfined(probe).split() == ["in"] * 6


@pytest.mark.parametrize("host", [API, PUBLIC])
def test_connection_outside_the_rules_kills(run, world, host):
    result = run(f"print('so far'); talk('{host}', 443); print('on')", allow=f"{API}:80")
    assert (result["outcome"], result["stdout"]) == ("violation", "so far\n")
    assert result["network"] == [f"killed {host}:443"]
    assert f"{host}:443" in result["message"] and "`allow`" in result["message"]
    assert world.reached == world.asked == []


def test_call_that_the_monitor_does_not_see_gets_nowhere(run, world, unconfined):
    probe = f"""
try:
    link = socket.socket()
    link.sendmsg([b"in"], [], socket.MSG_FASTOPEN, ("{OTHER}", {ECHO}))
    print(link.recv(2).decode())
except OSError:
    print("refused")
"""
    result = run(f"talk('{PUBLIC}', {ECHO})" + probe, allow=f"{PUBLIC}:{ECHO}")
    assert (result["stdout"], world.reached) == ("refused\n", [PUBLIC])
    assert unconfined(probe) == "in\n"


def test_range_of_all_addresses_leaves_out_the_host_and_its_link(run, world):
    hosts = [PUBLIC, "127.0.0.1", PRIVATE["link"], "loopback.example.test"]
    result = run(
        f"print(*(talk(host, {ECHO}, b'in') for host in {hosts}))",
        allow=[f"0.0.0.0/0:{ECHO}", f"*.example.test:{ECHO}"],
        monitor="report",
    )
    assert (result["stdout"], world.reached) == ("in refused refused refused\n", [PUBLIC])


@with_and_without_rules
def test_other_names_reach_no_resolver(run, world, unconfined, rules):
    names = ["secret.other.test", f"secret.{API}", "example.test"]
    probe = f"print(*(talk(name, {ECHO}, b'in') for name in {names}))"
    result = run(probe, allow=rules)
    assert (result["outcome"], result["stdout"]) == ("exited", "no name no name no name\n")
    assert (result["network"], world.asked) == ([f"denied {name}" for name in names], [])
    assert unconfined(probe) == "in in in\n"
    assert set(world.asked) == set(names)


def test_strict_kills_for_a_look_up_but_not_for_the_own_name(run):
    result = run(
        """
for own in "", "127.0.0.9", "localhost", socket.gethostname():
    socket.getfqdn(own)
print("so far")
talk("other.test", 80)
""",
        monitor="strict",
    )
    assert (result["outcome"], result["stdout"]) == ("violation", "so far\n")
    assert result["network"] == ["killed other.test"]


def test_odd_queries_are_answered_from_the_rules_or_not_at_all(run, world):
    result = run(
        r"""
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect(("127.0.0.1", 53))
def query(name, kind): return b"id\1\0\0\1\0\0\0\0\0\0" + name + b"\0\0" + bytes([kind]) + b"\0\1"
for junk in b"", b"x" * 2000, query(b"\xc0\x0c", 1), query(b"\1a" * 200, 1):
    link.send(junk)
for name, kind in (b"\3api\7example\4test", 16), (b"\x0bapi.example\4test", 1), (b"\2\x1b\0", 1):
    link.send(query(name, kind))
    reply = link.recv(512)
    print(reply[3] & 15, reply[7])
""",
        allow=f"{API}:80",
    )
    assert (result["stdout"], world.asked) == ("0 0\n3 0\n3 0\n", [])
    assert result["network"] == ["denied api?example.test", "denied ??"]


SENDS = f"""
def udp(host): return socket.socket(socket.AF_INET6 if ":" in host else 2, socket.SOCK_DGRAM)
def connected(host, port):
    link = udp(host)
    link.connect((host, port))
    link.send(b"out")
for send in (lambda: udp("").sendto(b"out", ("{PUBLIC}", {ECHO})),
             lambda: connected("{OTHER}", {ECHO}),
             lambda: udp(":").sendmsg([b"out"], [], 0, ("{PUBLIC_V6}", {ECHO}))):
    try: send()
    except OSError: pass
    time.sleep(0.05)
"""


@with_and_without_rules
def test_no_udp_leaves(run, world, unconfined, rules):
    result = run(SENDS, allow=rules, monitor="report")
    hosts = (PUBLIC, OTHER, f"[{PUBLIC_V6}]")
    assert sorted(result["network"]) == [f"denied {host}:{ECHO}" for host in hosts]
    assert world.datagrams == []
    unconfined(SENDS)
    assert world.datagrams == [b"out"] * 3


def test_udp_to_an_open_port_is_denied_without_killing(run, world):
    result = run(SENDS, allow=[f"203.0.113.0/24:{ECHO}", f"[{PUBLIC_V6}]:{ECHO}"])
    assert (result["outcome"], world.datagrams) == ("exited", [])
    assert [event.endswith("only TCP is carried)") for event in result["network"]] == [True] * 3


@with_and_without_rules
def test_udp_connect_is_a_violation_only_once_it_sends(run, world, rules):
    code = f"""
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("", 0))
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect(("{RESOLVER}", 53))
for host in link.getsockname()[0], "127.0.0.1":
    own.sendto(b"own", (host, own.getsockname()[1]))
    print(own.recv(3).decode())
"""
    result = run(code, allow=rules, monitor="strict")
    assert (result["stdout"], result["network"]) == ("own\nown\n", [])
    result = run(code + "link.send(b'out'); os._exit(0)", allow=rules)
    assert (result["outcome"], result["network"]) == ("violation", [f"killed {RESOLVER}:53"])
    assert world.asked == []


def test_name_of_a_private_address_needs_that_address_listed(run, world, unconfined):
    names = [f"{label}.example.test" for label in PRIVATE] + ["localhost"]
    probe = f"print(*(talk(name, {ECHO}, b'in') for name in {names}))"
    rules = [f"*.example.test:{ECHO}", f"localhost:{ECHO}", "10.0.0.0/8:80"]
    result = run(probe, allow=rules)
    assert (result["stdout"].split(), world.reached) == (["refused"] * len(names), [])
    assert [event.split(":")[0] for event in result["network"]] == [f"denied {n}" for n in names]
    assert "(at 10.7.7.7, which is not public and not in `allow`)" in result["network"][2]

    listed = [f"[{one}]" if ":" in one else one for one in PRIVATE.values() if one != "0.0.0.0"]
    result = run(probe, allow=rules + [f"{one}:{ECHO}" for one in listed])
    assert result["stdout"] == unconfined(probe) == " ".join(["in"] * len(names)) + "\n"


def test_address_is_checked_at_each_connection(run, world):
    names = ["rebound.example.test", "rebound.example.test", "mixed.example.test"]
    result = run(
        f"print(*(talk(name, {ECHO}, b'in') for name in {names}))", allow=f"*.example.test:{ECHO}"
    )
    assert (result["stdout"], world.reached) == ("in refused in\n", [PUBLIC, PUBLIC])


def test_tls_server_name_must_be_the_approved_one(run, world, unconfined):
    probe = f"""
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
def hello(name):
    out = ssl.MemoryBIO()
    try: context.wrap_bio(ssl.MemoryBIO(), out, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError: return out.read()
for name in "{API.upper()}", "other.example.test":
    whole = hello(name)
    records = b"".join(whole[:3] + b"\\0\\1" + bytes([byte]) for byte in whole[5:])
    for parts in [whole], [whole[:1], whole[1:9], whole[9:200], whole[200:]], [records]:
        print(talk("{API}", 443, *parts)[:1] == "\\x16")
"""
    result = run(probe, allow="*.example.test:443")
    assert result["stdout"].split() == ["True"] * 3 + ["False"] * 3
    assert result["network"] == [f"denied {API}:443 (with the TLS server name other.example.test)"]
    assert [name.lower() for name in world.server_names] == [API] * 3
    assert unconfined(probe).split() == ["True"] * 6


def test_http_host_must_be_the_approved_one(run, world, unconfined):
    good = f"GET /good HTTP/1.1\r\nHost: {API}\r\n\r\n".encode()
    bad = b"GET /bad HTTP/1.1\r\nhOsT:other.test\r\n\r\n"
    streams = [
        [bad],
        [bytes([byte]) for byte in bad],
        [good, bad],
        [good.replace(b"\r\n\r\n", b"\r\nUpgrade: websocket\r\n\r\n"), bad],
        [bad[:-4]],
        [f"GET http://other.test/bad HTTP/1.1\r\nHost: {API}\r\n\r\n".encode()],
    ]
    probe = f"for parts in {streams}: talk('{API}', 80, *parts)"
    result = run(probe, allow=f"{API}:80")
    assert result["network"] == [f"denied {API}:80 (with the HTTP host other.test)"]
    assert not any("other.test" in request for request in world.requests)
    unconfined(probe)
    assert sum("other.test" in request for request in world.requests) == len(streams)


def test_connections_are_bounded(run, world):
    code = f"print(*(talk('{API}', {ECHO}, b'in') for _ in range(4)))"
    result = run(code, allow=f"{API}:{ECHO}", max_connections=2)
    assert (result["stdout"], len(world.reached)) == ("in in refused refused\n", 2)
    assert result["network"] == [f"denied {API}:{ECHO} (past max-connections)"]
    assert result["usage"]["connections"] == 2


def test_open_connections_are_bounded(run):
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
links = []
while True:
    links.append(socket.create_connection(("{PUBLIC}", 7100)))
"""
    with socket.create_server((PUBLIC, 7100), backlog=2000):
        result = run(code, allow=f"{PUBLIC}:7100")
    assert result["network"] == [f"denied {PUBLIC}:7100 (too many connections open at once)"]
    assert result["usage"]["connections"] <= 1024


def test_bytes_are_bounded(run, world):
    code = f"print(talk('{PUBLIC}', {SINK}, bytes(3 << 20)), talk('{PUBLIC}', {SINK}))"
    result = run(code, allow=f"{PUBLIC}:{SINK}", max_network_bytes="1M")
    assert (result["stdout"], result["usage"]["bytes_sent"]) == ("refused refused\n", 1 << 20)
    assert result["network"] == [f"denied {PUBLIC}:{SINK} (past max-network-bytes)"]
    assert sum(world.sunk) <= 1 << 20

    code = f"print(talk('{PUBLIC}', {ECHO}, b'12345'))"
    assert run(code, allow=f"{PUBLIC}:{ECHO}", max_network_bytes=10)["stdout"] == "12345\n"
    assert run(code, allow=f"{PUBLIC}:{ECHO}", max_network_bytes=9)["stdout"] == "refused\n"


def test_silent_resolver_holds_up_nothing_else(run):
    started = time.monotonic()
    result = run(
        f"""
waiting = [socket.create_connection((f"silent{{n}}.example.test", {ECHO})) for n in range(3)]
print(talk("{API}", {ECHO}, b"in"))
waiting[0].recv(1)
""",
        allow=f"*.example.test:{ECHO}",
        timeout=slow(1.5),
    )
    assert (result["outcome"], result["stdout"]) == ("timeout", "in\n")
    # getaddrinfo would wait for ten seconds.
    assert time.monotonic() - started < slow(8)


def test_program_cannot_hide_from_the_monitor(run, world):
    hide = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"  # PR_SET_DUMPABLE
    result = run(f"{hide}; socket.create_connection(('{RESOLVER}', 443))")
    assert result["network"] == [f"killed {RESOLVER}:443"]
