"""stall.py PORT COUNT HEAD... opens sockets that send one of the heads and never read.

Node cannot shrink a receive buffer. On loopback those buffers would be this machine's, and
thousands of them would put the kernel's whole TCP stack under memory pressure.
"""
import resource
import socket
import sys

port, count, heads = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
readers = [socket.socket() for _ in range(count)]
for index, reader in enumerate(readers):
    reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    reader.connect(("127.0.0.1", port))
    reader.sendall(heads[index % len(heads)].encode())
sys.stdin.read()
