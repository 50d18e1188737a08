"""The TLS of the MQTT listener, on pyOpenSSL.

A device's rights come from its certificate's fingerprint, so the handshake need only prove that it has the
key, whoever the issuer is. The standard library can take only what is in its trust store, and filling that
with a fleet's certificates takes time that grows with the square of their number.
"""

from pathlib import Path

from OpenSSL import SSL

_PROTOCOLS = (b"x-amzn-mqtt-ca", b"mqtt")
_CIPHERS = b"@SECLEVEL=2:ECDH+AESGCM:ECDH+CHACHA20:ECDH+AES:!aNULL:!eNULL:!SHA1:!AESCCM"


class DeviceTls:
    def __init__(self, certificate: Path, key: Path | None) -> None:
        """The files must have been checked: OpenSSL would ask the terminal for a key's password."""
        self._context = context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.set_cipher_list(_CIPHERS)
        context.set_options(SSL.OP_NO_RENEGOTIATION | SSL.OP_NO_COMPRESSION | SSL.OP_CIPHER_SERVER_PREFERENCE)
        context.set_mode(SSL.MODE_RELEASE_BUFFERS)
        context.set_session_cache_mode(SSL.SESS_CACHE_OFF)  # sessions resume by tickets, which clients keep
        context.set_session_id(b"fleetward")
        context.set_verify(SSL.VERIFY_PEER, lambda *_: True)
        context.set_tlsext_servername_callback(lambda _: None)  # or a TLS 1.2 session would forget the name
        context.set_alpn_select_callback(
            lambda _, offered: next(
                (each for each in _PROTOCOLS if each in offered), SSL.NO_OVERLAPPING_PROTOCOLS
            )
        )
        try:
            context.use_certificate_chain_file(certificate)
            context.use_privatekey_file(key or certificate)
            context.check_privatekey()
        except SSL.Error as error:
            raise OSError(str(error)) from None

    def accept(self) -> SSL.Connection:
        """The server's end of a new connection, over buffers in memory."""
        connection = SSL.Connection(self._context)
        connection.set_accept_state()
        return connection
