"""`acs-harness serve`: serves a policy as a Guardian."""

from __future__ import annotations

import argparse
import copy
import ipaddress
import json
import logging
import os
import socket
import ssl
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.config import LOGGING_CONFIG

from acs_harness.errors import ConfigError
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.server.app import OPTIONS_VARIABLE, POLICY_VARIABLE, open_log
from acs_harness_guardian.server.metrics import SHARED_FOLDER_VARIABLE
from acs_harness_guardian.state import STATE_VARIABLE, open_store

logger = logging.getLogger("acs_harness.guardian")

# Longer than a harness keeps an idle connection, so that it never writes to one that is closing.
_KEEP_ALIVE_SECONDS = 75


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", required=True, metavar="FILE", help="the policy; it is reloaded when it changes")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=8787, help="the port (default: %(default)s)")
    add(
        "--state",
        metavar="FILE|URL",
        help=f"a SQLite file or Redis URL (default: {STATE_VARIABLE}, or memory)",
    )
    add("--workers", type=int, default=1, metavar="N", help="processes; more than one needs --state")
    add("--keys", metavar="FILE", help="a key for each service, with its rights; it is reloaded too")
    add("--log", metavar="FILE", help="append each decision to this file")
    add("--no-metrics", action="store_true", help="do not answer at /metrics")
    add("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate chain")
    add("--tls-key", metavar="FILE", help="its private key, unless the certificate's file holds it")
    add("--tls-client-ca", metavar="FILE", help="accept only clients with a certificate from this CA")


def main(args: argparse.Namespace) -> int:
    state = args.state or os.environ.get(STATE_VARIABLE, "")
    tls_options = _tls_options(args)
    _check_settings(args, state)
    # Workers are new processes, which find their settings here.
    options = {"keys": args.keys, "log": args.log, "metrics": not args.no_metrics, "workers": args.workers}
    os.environ.update(
        {POLICY_VARIABLE: args.policy, STATE_VARIABLE: state, OPTIONS_VARIABLE: json.dumps(options)}
    )
    logging_config = copy.deepcopy(LOGGING_CONFIG)
    logging_config["loggers"]["acs_harness"] = {"handlers": ["default"], "level": "INFO", "propagate": False}
    if not args.tls_cert and not _is_loopback(args.host):
        logger.warning("Without --tls-cert, what harnesses send to %s is signed but readable.", args.host)
    with ExitStack() as cleanup:
        if args.workers > 1 and not args.no_metrics:
            folder = cleanup.enter_context(TemporaryDirectory(prefix="acs-metrics-"))
            os.environ[SHARED_FOLDER_VARIABLE] = folder
        _run(args, logging_config, tls_options)
    return 0


def _run(args: argparse.Namespace, logging_config: dict[str, Any], tls_options: dict[str, Any]) -> None:
    uvicorn.run(
        "acs_harness_guardian.server.app:app_from_env",
        factory=True,
        host=args.host,
        port=args.port,
        workers=args.workers,
        lifespan="on",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        log_config=logging_config,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=10,
        **tls_options,
    )


def _check_settings(args: argparse.Namespace, state: str) -> None:
    """A mistake is one clear message here, where in a worker it would be a traceback."""
    if args.workers < 1:
        raise ConfigError("--workers must be 1 or more.")
    if args.workers > 1 and not state:
        raise ConfigError(
            "Workers cannot share state in memory. Add --state with a SQLite file or Redis URL."
        )
    if not 0 <= args.port <= 65535:
        raise ConfigError("--port must be from 0 to 65535.")
    load_policy(args.policy)
    if "" in (args.keys, args.log):
        raise ConfigError("--keys and --log each need the name of a file, and one is empty.")
    keyring = Keyring.from_env(args.keys)
    if args.log:
        open_log(args.log, keyring).close()
    open_store(state, "--state" if args.state else STATE_VARIABLE, sessions=1).close()
    try:
        # It only binds: a client that waits for the port must not connect to this socket.
        with socket.socket(socket.AF_INET6 if ":" in args.host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((args.host, args.port))
    except OSError as error:
        raise ConfigError(f"The server cannot listen: {error.strerror}. Change --host or --port.") from None


def _tls_options(args: argparse.Namespace) -> dict[str, Any]:
    if not args.tls_cert:
        if args.tls_key or args.tls_client_ca:
            raise ConfigError("--tls-key and --tls-client-ca need --tls-cert.")
        return {}
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(args.tls_cert, args.tls_key, password="")
        if args.tls_client_ca:
            context.load_verify_locations(args.tls_client_ca)
    except OSError as error:
        raise ConfigError(
            f"The TLS files cannot be loaded: {error.strerror}. --tls-cert, --tls-key and --tls-client-ca "
            "must be PEM files, and the key must be the certificate's own, with no password."
        ) from None
    return {
        "ssl_certfile": args.tls_cert,
        "ssl_keyfile": args.tls_key,
        "ssl_ca_certs": args.tls_client_ca,
        "ssl_cert_reqs": ssl.CERT_REQUIRED if args.tls_client_ca else ssl.CERT_NONE,
    }


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
