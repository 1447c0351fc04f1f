"""slow_reader.py PORT BUFFER_BYTES BYTES_A_SECOND HEAD sends a request, and copies the answer to
standard output at that pace. Each piece is a line of JSON: the time of its reading in milliseconds,
and its bytes as Latin-1. Node cannot set a TCP socket's receive buffer."""
import json
import socket
import sys
import time

port, buffer_bytes, pace = map(int, sys.argv[1:4])
reader = socket.socket()
reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
reader.connect(("127.0.0.1", port))
reader.sendall(sys.argv[4].encode())
while piece := reader.recv(pace // 20):
    print(json.dumps([time.time() * 1000, piece.decode("latin-1")]), flush=True)
    time.sleep(len(piece) / pace)
