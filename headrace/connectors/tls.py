"""What a linked service says about TLS."""

import secrets
import tempfile
from base64 import b64decode
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.errors import HeadraceError

if TYPE_CHECKING:
    from ssl import SSLContext


@dataclass(frozen=True, slots=True)
class Tls:
    verify: bool = True
    certificate: str = field(default="", repr=False)
    """The client's own, as PKCS #12 in base64."""
    password: str = field(default="", repr=False)

    def context(self) -> SSLContext:
        import httpx

        context = httpx.create_ssl_context(self.verify)
        if self.certificate:
            # Python loads a key only from a file, so it lies there briefly, and encrypted.
            lock = secrets.token_bytes(32).hex().encode()
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "client.pem")).write_bytes(self._as_pem(lock))
                context.load_cert_chain(file, password=lock)
        return context

    def _as_pem(self, lock: bytes) -> bytes:
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.serialization import pkcs12

        try:
            key, own, chain = pkcs12.load_key_and_certificates(
                b64decode(self.certificate), self.password.encode() or None
            )
        except ValueError:
            key = own = None
        if not (key and own):
            raise HeadraceError(
                "The client certificate can't be opened. Give it with its key as PKCS #12 "
                "in base64, and check its password."
            )
        pem, locked = serialization.Encoding.PEM, serialization.BestAvailableEncryption(lock)
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, locked)
        return private + b"".join(each.public_bytes(pem) for each in (own, *chain))
