#!/usr/bin/python3
"""Asks the engine that engine.py started. As a command, lists the library's containers."""

import http.client
import json
import os
import socket


def ask(method, path, body=None, headers=()):
    connection = http.client.HTTPConnection("engine")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(os.environ["SBX_TEST_ENGINE_SOCKET"])
        connection.request(method, path, body, dict(headers))
        answer = connection.getresponse()
        text = answer.read()
    assert answer.status < 300, text
    return text


def attach_and_leave(name):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["SBX_TEST_ENGINE_SOCKET"])
        connection.sendall(
            f"POST /containers/{name}/attach?stream=1&stdout=1 HTTP/1.1\r\nHost: engine\r\n"
            "Connection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
        )
        answer = connection.recv(4096)
    assert answer.split()[1] in (b"101", b"200"), answer


def containers():
    listed = json.loads(ask("GET", "/containers/json?all=1"))
    return [each["Id"] for each in listed if "libsandbox" in each["Labels"]]


if __name__ == "__main__":
    for each in containers():
        print(each)
