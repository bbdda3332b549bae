"""These tests run only inside cluster.py, where no cluster but its own can be reached."""

import os
import socket

if "SBX_TEST_CLUSTER" not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"]:
    collect_ignore_glob = ["test_*.py"]
