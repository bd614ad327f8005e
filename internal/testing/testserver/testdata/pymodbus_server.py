"""A pymodbus server, for tests.

It speaks Modbus TCP on loopback; with the argument "rtu", RTU over TCP; and with
"serial PATH", RTU on that port.

It reads four lines (coils, discrete inputs, holding and input registers), each
a count and that many values, with -1 for a missing address. Then it prints its
port and serves until its input closes.
"""

import asyncio
import sys

from pymodbus import FramerType
from pymodbus.datastore import (
    ModbusDeviceContext,
    ModbusServerContext,
    ModbusSparseDataBlock,
)
from pymodbus.server import ModbusSerialServer, ModbusTcpServer


def read_table() -> ModbusSparseDataBlock:
    """Read one line of the image."""
    values = [int(word) for word in sys.stdin.readline().split()[1:]]
    # A device context looks wire address n up under n + 1.
    return ModbusSparseDataBlock(  # type: ignore[no-untyped-call]
        {address + 1: value for address, value in enumerate(values) if value >= 0}
    )


async def serve() -> None:
    """Serve the image as every unit."""
    device = ModbusDeviceContext(
        co=read_table(), di=read_table(), hr=read_table(), ir=read_table()
    )
    context = ModbusServerContext(devices=device, single=True)  # type: ignore[no-untyped-call]
    server: ModbusSerialServer | ModbusTcpServer
    if sys.argv[1:2] == ["serial"]:
        server = ModbusSerialServer(context, port=sys.argv[2], baudrate=115200)
        await server.serve_forever(background=True)
        print(sys.argv[2], flush=True)
    else:
        framer = FramerType.RTU if sys.argv[1:] == ["rtu"] else FramerType.SOCKET
        server = ModbusTcpServer(context, framer=framer, address=("127.0.0.1", 0))
        await server.serve_forever(background=True)
        listener: object = server.transport
        assert isinstance(listener, asyncio.Server)
        print(listener.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await server.shutdown()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    asyncio.run(serve())
