"""One SSH connection, through asyncssh. Every thread's requests share it, as servers limit them."""

import asyncio
import re
import threading
from base64 import b64decode
from collections.abc import Awaitable, Callable
from pathlib import Path

import asyncssh

from .sftp import Sftp
from .stores import Forbidden, StoreError

_PATIENCE = 30


class Session:
    def __init__(self, service: Sftp) -> None:
        self._service = service
        self._host = (service.host or "").strip()
        self.url = f"sftp://{self._host}" + ("" if service.port == 22 else f":{service.port}")
        self._keys = [_private_key(service)] if service.authentication_type != "Basic" else None
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client: asyncssh.SFTPClient | None = None
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="sftp", daemon=True)
        self._thread.start()

    def run[T](self, work: Callable[[asyncssh.SFTPClient], Awaitable[T]]) -> T:
        async def connected() -> T:
            return await work(await self._ready())

        return asyncio.run_coroutine_threadsafe(connected(), self._loop).result()

    def close(self) -> None:
        async def hang_up() -> None:
            if self._connection:
                self._connection.close()
                await self._connection.wait_closed()
            await self._loop.shutdown_default_executor()

        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(hang_up(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _ready(self) -> asyncssh.SFTPClient:
        async with self._connecting:
            if not (self._client and self._connection) or self._connection.is_closed():
                self._client = None
                self._connection = await self._connect()
                try:
                    self._client = await self._connection.start_sftp_client(path_errors="replace")
                except asyncssh.Error:
                    self._connection.close()
                    raise
            return self._client

    async def _connect(self) -> asyncssh.SSHClientConnection:
        service, guard = self._service, _HostKeyGuard(self._service)
        try:
            return await asyncssh.connect(
                self._host,
                service.port,
                client_factory=lambda: guard,
                username=service.user_name,
                password=None
                if service.authentication_type == "SshPublicKey"
                else service.password,
                client_keys=self._keys,
                server_host_key_algs=guard.algorithms(),
                # The definition alone decides: nothing of this machine's own SSH set-up is used.
                known_hosts=([], [], []),
                config=None,
                agent_path=None,
                gss_host=None,
                x509_trusted_certs=None,
                compression_algs=["none", "zlib@openssh.com", "zlib"],
                encryption_algs="^aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr",
                connect_timeout=_PATIENCE,
                keepalive_interval=_PATIENCE,
            )
        except asyncssh.HostKeyNotVerifiable:
            raise StoreError(
                f"{self.url} shows the host key '{guard.shown}', which isn't the linked service's "
                "hostKeyFingerprint. If the server's owner confirms that key, set it there.",
                code="HostKeyRefused",
            ) from None
        except asyncssh.PermissionDenied:
            raise Forbidden(
                f"{self.url} refused the user '{service.user_name}'. "
                "Check the linked service's authenticationType, and its password or key."
            ) from None
        except (OSError, asyncssh.Error) as error:
            raise StoreError(f"Can't reach {self.url}: {error or 'it does not answer'}.") from None


class _HostKeyGuard(asyncssh.SSHClient):
    """A fingerprint reads `ssh-rsa 2048 ab:cd:…` (MD5), or ends in a SHA-256 digest in base64."""

    def __init__(self, service: Sftp) -> None:
        self._skips, self._words = (
            service.skip_host_key_validation,
            service.host_key_fingerprint.split(),
        )
        self.shown = ""

    def algorithms(self) -> str:
        """A server has a key of each kind, so ask first for the kind that the fingerprint names."""
        kinds = {"ssh-rsa": "rsa-sha2-512,rsa-sha2-256,ssh-rsa"}
        named = self._words[0].lower() if self._words else ""
        known = re.fullmatch(r"ssh-(rsa|ed25519)|ecdsa-sha2-nistp(256|384|521)", named)
        return f"^{kinds.get(named, named)}" if known else "^ssh-ed25519"

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.shown = f"{key.get_algorithm()} {key.get_fingerprint('sha256')}"
        md5, sha256 = (key.get_fingerprint(kind).partition(":")[2] for kind in ("md5", "sha256"))
        digests = (re.sub(r"(?i)^(md5|sha256):|=+$", "", word) for word in self._words)
        return self._skips or any(each == sha256 or each.lower() == md5 for each in digests)


def _private_key(service: Sftp) -> asyncssh.SSHKey:
    try:
        if not (content := service.private_key_content):
            data = Path(service.private_key_path or "").read_bytes()
        else:
            data = content.encode() if "-----BEGIN" in content else b64decode(content)
        return asyncssh.import_private_key(data, service.pass_phrase or None)
    except (OSError, ValueError) as error:
        raise StoreError(
            f"The private key for {service.host} can't be read: {error}. "
            "Give a key in OpenSSH's or PEM format, with its passPhrase."
        ) from None
