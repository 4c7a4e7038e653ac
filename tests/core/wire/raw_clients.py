"""Clients that no gate wraps. Each posts to a host and port, and gives the answer's status."""

import asyncio
import http.client
import socket

import httpcore

from tests.core.wire.clients import chat

PATH = "/v1/chat/completions"
REQUEST = b"POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (
    PATH.encode(),
    len(chat()),
    chat(),
)


def _status(reply):
    return int(reply.split()[1])


async def http_client(host, port):
    connection = http.client.HTTPConnection(host, port)
    connection.request("POST", PATH, chat())
    with connection.sock:
        return connection.getresponse().status


async def socket_by_name(host, port):
    with socket.socket() as client:
        client.connect((host, port))
        client.sendall(REQUEST)
        return _status(client.recv(4096))


async def socket_by_number(host, port):
    return await socket_by_name(*socket.getaddrinfo(host, port, socket.AF_INET)[0][4])


async def socket_that_does_not_block(host, port):
    loop = asyncio.get_running_loop()
    with socket.socket() as client:
        client.setblocking(False)
        client.connect_ex((socket.gethostbyname(host), port))
        await loop.sock_sendall(client, REQUEST)
        return _status(await loop.sock_recv(client, 4096))


async def socket_on_the_loop(host, port):
    loop = asyncio.get_running_loop()
    with socket.socket() as client:
        client.setblocking(False)
        await loop.sock_connect(client, (await loop.getaddrinfo(host, port, family=socket.AF_INET))[0][4])
        await loop.sock_sendall(client, REQUEST)
        return _status(await loop.sock_recv(client, 4096))


async def asyncio_streams(host, port):
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(REQUEST)
    try:
        return _status(await reader.readline())
    finally:
        writer.close()


async def bare_httpcore(host, port):
    return httpcore.request("POST", f"http://{host}:{port}{PATH}", content=chat()).status


async def bare_httpcore_async(host, port):
    async with httpcore.AsyncConnectionPool() as pool:
        return (await pool.request("POST", f"http://{host}:{port}{PATH}", content=chat())).status


RAW_CLIENTS = [
    http_client,
    socket_by_name,
    socket_by_number,
    socket_that_does_not_block,
    socket_on_the_loop,
    asyncio_streams,
    bare_httpcore,
    bare_httpcore_async,
]
