"""Usage: own_network.py ADDRESS PORT COMMAND...

In a new network namespace: gives loopback a second address, listens there, and runs the command.
"""

import fcntl
import socket
import struct
import subprocess
import sys

SIOCGIFFLAGS, SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8913, 0x8914, 0x8916, 1

address, port, *command = sys.argv[1:]
if fcntl.ioctl(socket.socket(), SIOCGIFFLAGS, struct.pack("40s", b"lo"))[16] & IFF_UP:
    sys.exit("own_network.py: this network namespace is not a new one")
with socket.socket() as server:
    fcntl.ioctl(server, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    alias = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(address))
    fcntl.ioctl(server, SIOCSIFADDR, alias)
    server.bind((address, int(port)))
    server.listen()
    sys.exit(subprocess.call(command))
