"""PTP/IP on loopback, so that the real libgphoto2 can talk to the emulated camera."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress
from typing import Self

from drivers.emulators.nikon import EmulatedNikon

_INIT_COMMAND, _INIT_COMMAND_ACK, _INIT_EVENT, _INIT_EVENT_ACK = 1, 2, 3, 4
_REQUEST, _RESPONSE, _START_DATA, _DATA, _END_DATA = 6, 7, 9, 10, 12
_SET_PROPERTY = 0x1016  # the only operation here that brings data
_LARGEST_PACKET_BYTES = 2**20


class PtpIpResponder(socketserver.ThreadingTCPServer):
    """Serves a camera on a free port while used as a context manager. Give libgphoto2 `port`."""

    daemon_threads = True

    def __init__(self, camera: EmulatedNikon) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.camera = camera
        self.plugged = True
        self.connections: set[socket.socket] = set()
        self.port = "ptpip:127.0.0.1:{0}:{0}".format(self.server_address[1])

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        self.shutdown()
        self.server_close()

    def unplug(self) -> None:
        self.plugged = False
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def plug(self) -> None:
        self.plugged = True


class _Connection(socketserver.StreamRequestHandler):
    server: PtpIpResponder
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError, struct.error):  # the other end has gone
            while self.server.plugged:
                kind, payload = self._receive()
                if kind == _INIT_COMMAND:
                    name = "D5000\0".encode("utf-16-le")
                    self._send(_INIT_COMMAND_ACK, struct.pack("<I16x", 1) + name + struct.pack("<HH", 0, 1))
                elif kind == _INIT_EVENT:
                    self._send(_INIT_EVENT_ACK, b"")
                elif kind == _REQUEST:
                    self._transact(payload)
        self.server.connections.discard(self.connection)

    def _transact(self, request: bytes) -> None:
        operation, transaction, parameter = struct.unpack_from("<4xH4sI", request + bytes(4))
        received, kind = b"", None
        while operation == _SET_PROPERTY and kind != _END_DATA:
            kind, payload = self._receive()
            received += payload[4:] if kind in (_DATA, _END_DATA) else b""
        code, data = self.server.camera.answer(operation, parameter, received)
        if data is not None:
            self._send(_START_DATA, transaction + struct.pack("<Q", len(data)))
            self._send(_END_DATA, transaction + data)
        self._send(_RESPONSE, struct.pack("<H", code) + transaction)

    def _receive(self) -> tuple[int, bytes]:
        length, kind = struct.unpack("<II", self.rfile.read(8))
        if not 8 <= length <= _LARGEST_PACKET_BYTES:
            raise ConnectionError
        return kind, self.rfile.read(length - 8)

    def _send(self, kind: int, payload: bytes) -> None:
        self.wfile.write(struct.pack("<II", len(payload) + 8, kind) + payload)
